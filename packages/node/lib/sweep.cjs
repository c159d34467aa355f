// Runs a test unharmed, and then under each fault.

/** @import { SweepOptions } from "../types/index.cjs" */
/** @import { Server } from "./server.cjs" */

// A test's fake timers leave these alone.
const { setTimeout, clearTimeout } = require("node:timers");
const { call } = require("./server.cjs");

/**
 * Gives the unharmed run's result, or throws its error or the sweep's report.
 * @template Result
 * @param {Server} server
 * @param {SweepOptions} options
 * @param {(sweep: string, deadline: Promise<never>) => Promise<Result>} run
 */
exports.sweep = async (server, { knownFailures = [], ...settings }, run) => {
  const opening = {
    settings: { ...settings, known_failures: knownFailures },
    repeat: 'the test, with the options { faults: ["FAULT"], sweep: false }',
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
      if (exit === "success") exit = "failure";
      output = String(thrown);
    };
    await run(id, deadline).catch(note);
    clearTimeout(timer);
    step = await advance({ exit, output });
  }
  if (!step.ok) throw new Error(`the sweep failed\n\n${step.report}`);
  return result;
};
