// One test's run, from its opening to its verdict.

/** @import { SentRequest, Tape, TapeOptions } from "../types/index.cjs" */
/** @import { TestId } from "./identify.cjs" */
/** @import { Server } from "./server.cjs" */

const { AsyncLocalStorage } = require("node:async_hooks");
const { subscribe, unsubscribe } = require("node:diagnostics_channel");
const { call, setVariables } = require("./server.cjs");
const { isSweepAsked, sweep } = require("./sweep.cjs");

/** Node's `fetch` reports each request here, in the asynchronous context of its caller. */
const FETCH_CHANNEL = "undici:request:create";

/** @type {AsyncLocalStorage<string>} */
const currentRun = new AsyncLocalStorage();

/**
 * @template Result
 * @param {Server} server
 * @param {TestId | undefined} test
 * @param {(tape: Tape) => Result} body
 * @param {TapeOptions} [options]
 * @returns {Promise<Awaited<Result>>}
 */
exports.run = (server, test, body, { sweep: asked, ...options } = {}) => {
  const settings = asked ?? isSweepAsked();
  if (!settings) return runOnce(server, test, body, options);
  return sweep(server, test, settings === true ? {} : settings, (id, deadline) =>
    runOnce(server, test, (tape) => Promise.race([body(tape), deadline]), {
      ...options,
      sweep: id,
    }),
  );
};

/**
 * @template Result
 * @param {Server} server
 * @param {TestId | undefined} test
 * @param {(tape: Tape) => Result} body
 * @param {Omit<TapeOptions, "sweep"> & { sweep?: string }} options
 * @returns {Promise<Awaited<Result>>}
 */
async function runOnce(server, test, body, options) {
  const opening = { lane: server.lane, test, cwd: process.cwd(), ...options };
  const { id, base_url: baseURL, env } = await call("POST", `${server.url}/_msgtape/runs`, opening);
  const instructions = new Instructions(baseURL);
  const before = setVariables(env);

  // Tests that run at the same time share one environment, so each marks its own requests.
  /** @param {unknown} message */
  const mark = (message) => {
    const { request } = Object(message);
    if (currentRun.getStore() === id && isOurs(String(request.origin), server)) {
      request.addHeader("x-msgtape-run", `${id}/${instructions.count}`);
    }
  };
  subscribe(FETCH_CHANNEL, mark);

  let result;
  try {
    result = await currentRun.run(id, body, tapeOf(baseURL, instructions));
    await instructions.sent;
  } catch (thrown) {
    const cause = await instructions.sent.then(
      () => thrown,
      (refusal) => refusal,
    );
    const { ok, report } = await call("GET", baseURL);
    await call("DELETE", `${baseURL}?failed=true`);
    throw ok || cause !== thrown ? cause : new Error(report, { cause });
  } finally {
    unsubscribe(FETCH_CHANNEL, mark);
    if (options.intercept) setVariables(before);
  }
  const { ok, report } = await call("DELETE", baseURL);
  if (!ok) throw new Error(report);
  return result;
}

/**
 * @param {string} origin
 * @param {Server} server
 */
function isOurs(origin, server) {
  const { hosts = [] } = JSON.parse(process.env.MSGTAPE_INTERCEPT ?? "{}");
  return origin === server.url || hosts.includes(new URL(origin).hostname);
}

/** A run's steps and expectations. They are sent in order, whether or not the test awaits them. */
class Instructions {
  count = 0;
  /** Rejects with the first that the server refused. */
  sent = Promise.resolve();
  #last = Promise.resolve();

  /** @param {string} baseURL */
  constructor(baseURL) {
    this.baseURL = baseURL;
  }

  /**
   * @param {"steps" | "expect"} kind
   * @param {object} body
   */
  send(kind, body) {
    this.count++;
    const sending = this.#last.then(() => call("POST", `${this.baseURL}/${kind}`, body));
    this.#last = sending.catch(() => {});
    this.sent = Promise.all([this.sent, sending]).then(() => {});
    // The run's end reports a refusal, so it must not also count as unhandled.
    this.sent.catch(() => {});
    return this.sent;
  }
}

/**
 * @param {string} baseURL
 * @param {Instructions} instructions
 * @returns {Tape}
 */
function tapeOf(baseURL, instructions) {
  return {
    baseURL,
    reply(blocks, step) {
      const all = [blocks]
        .flat()
        .map((block) => (typeof block === "string" ? { text: block } : block));
      return instructions.send("steps", {
        steps: [{ ...step, reply: all.length ? all : undefined }],
      });
    },
    expectRefusal: (rule = "") => instructions.send("expect", { refusals: [rule] }),
    expectNoRequest: () => instructions.send("expect", { no_request: true }),
    async requests() {
      /** @type {Omit<SentRequest, "json">[]} */
      const requests = await call("GET", `${baseURL}/requests`);
      return requests.map((request) => ({
        ...request,
        get json() {
          return JSON.parse(request.body);
        },
      }));
    },
  };
}
