import { describe, test } from "node:test";
import * as msgtape from "msgtape";

const { default: suite } = await import(`./${process.env.SUITE}.cjs`);

describe("the agent", { concurrency: true }, () =>
  suite(msgtape, { test, concurrent: test, skip: test.skip }),
);
