// Runs a test unharmed, and then under each fault.

/** @import { SweepOptions } from "../types/index.cjs" */
/** @import { TestId } from "./identify.cjs" */
/** @import { Server } from "./server.cjs" */

// A test's fake timers leave these alone.
const { setTimeout, clearTimeout } = require("node:timers");
const { call } = require("./server.cjs");

/** How vitest, Jest and node:assert begin to say that the code threw where it should not have. */
const THREW =
  /^(promise rejected|expected .* to not throw|Got unwanted)|rejected instead of resolved|not\S*\.\S*toThrow/;

exports.isSweepAsked = () => {
  const value = (process.env.MSGTAPE_SWEEP ?? "").trim().toLowerCase();
  if (["1", "true", "yes", "on"].includes(value)) return true;
  if (["", "0", "false", "no", "off"].includes(value)) return false;
  throw new Error(`MSGTAPE_SWEEP is ${JSON.stringify(value)}, and must be 1 or 0`);
};

/**
 * Gives the unharmed run's result, or throws its error or the sweep's report.
 * @template Result
 * @param {Server} server
 * @param {TestId | undefined} test
 * @param {SweepOptions} options
 * @param {(sweep: string, deadline: Promise<never>) => Promise<Result>} run
 */
exports.sweep = async (server, test, { knownFailures = [], ...settings }, run) => {
  const opening = {
    settings: { ...settings, known_failures: knownFailures },
    repeat: 'the test, with the option { sweep: { only: ["FAULT"] } }',
  };
  const { id } = await call("POST", `${server.url}/_msgtape/sweeps`, opening);
  /** @param {object} end */
  const advance = (end) => call("POST", `${server.url}/_msgtape/sweeps/${id}`, end);

  const result = await run(id, new Promise(() => {})).catch(async (thrown) => {
    await advance({ exit: "failure" });
    throw thrown;
  });
  let step = await advance({ exit: "success" });
  while (step.fault) {
    let timer;
    let exit = "success";
    let output = "";
    /** @type {Promise<never>} */
    const deadline = new Promise((_, reject) => {
      const seconds = step.timeout;
      timer = setTimeout(() => {
        exit = "hung";
        reject(new Error(`the test had not ended after ${Math.round(seconds)} seconds`));
      }, seconds * 1000);
    });
    deadline.catch(() => {});
    /** @param {unknown} thrown */
    const note = (thrown) => {
      if (exit === "success") exit = isAssertion(thrown) ? "assertion" : "failure";
      output = String(thrown);
    };
    await run(id, deadline).catch(note);
    clearTimeout(timer);
    step = await advance({ exit, output });
  }
  if (!step.ok) throw new Error(`the sweep failed\n\n${step.report}`);
  const name = test && ("node" in test ? test.node.name : test.parts.join("/"));
  process.stderr.write(`msgtape sweep: ${name ?? "a test"}: ${step.report.split("\n").at(-1)}\n`);
  return result;
};

/**
 * Whether a check failed on what the code under test returned.
 * @param {unknown} thrown
 */
function isAssertion(thrown) {
  const error = Object(thrown);
  const isCheck = error.name === "AssertionError" || "matcherResult" in error;
  return isCheck && !THREW.test(error.message);
}
