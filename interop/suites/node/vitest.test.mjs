import * as msgtape from "msgtape";
import { describe, test } from "vitest";

const { default: suite } = await import(`./${process.env.SUITE}.cjs`);

describe("the agent", () => suite(msgtape, { test, concurrent: test.concurrent, skip: test.skip }));
