// Loading this module points the environment at a server, so that a client which an app makes at
// import reaches the current test's run.

/** @import * as Api from "../types/index.cjs" */

const { attach } = require("./server.cjs");
const { identify } = require("./identify.cjs");
const { run } = require("./run.cjs");

const server = attach();

/** @type {typeof Api.taped} */
exports.taped = (body, options) =>
  // With a named parameter, Jest would take this for a test with a callback.
  askingForFixturesOf(body, async (...rest) => {
    await run(server, identify(rest.at(-1)), (tape) => body(tape, ...rest), options);
  });

/**
 * vitest learns which fixtures a test wants from its source, which must not show the tape.
 * @template {object} Test
 * @param {object} body
 * @param {Test} test
 * @returns {Test}
 */
function askingForFixturesOf(body, test) {
  const source = String(body);
  const first = /^[^(=]*\(\s*(\{[^}]*\}|[\w$]+)\s*,\s*/.exec(source);
  test.toString = () => (first ? `(${source.slice(first[0].length)}` : "() => {}");
  return test;
}

/** @type {typeof Api.withTape} */
exports.withTape = (test, body, options) =>
  run(
    server,
    typeof test === "string" ? { parts: test.split("/") } : identify(test),
    body,
    options,
  );

/** @type {typeof Api.toolUse} */
exports.toolUse = (name, input = {}) => ({ tool: name, input });

/** @type {typeof Api.thinking} */
exports.thinking = (text) => ({ thinking: text });

/** @type {typeof Api.advisor} */
exports.advisor = (advice) => ({ advisor: advice });

/** @type {typeof Api.advisorError} */
exports.advisorError = (code) => ({ advisor_error: code });
