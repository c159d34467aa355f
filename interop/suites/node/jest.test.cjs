const msgtape = require("msgtape");

const suite = require(`./${process.env.SUITE}.cjs`);

describe("the agent", () => suite(msgtape, { test, concurrent: test.concurrent, skip: test.skip }));
