// Prints the median seconds of a test's body with a tape, and of one that calls a running server.
// A runner would add the same to both.

const assert = require("node:assert");
const { readFileSync } = require("node:fs");
const { withTape } = require(`${process.env.PACKAGES}/node`);

const body = readFileSync("request.json", "utf8");
const reply = readFileSync("reply.sse", "utf8");
const headers = { "anthropic-version": "2023-06-01", "x-api-key": "sk-ant-dummy-benchmark" };

/** @param {string} variable */
async function call(variable) {
  const url = `${process.env[variable]}/v1/messages`;
  const response = await fetch(url, { method: "POST", headers, body });
  assert.equal(await response.text(), reply);
}

async function main() {
  const tests = [
    () => withTape("call", () => call("ANTHROPIC_BASE_URL")),
    () => call("RUNNING_URL"),
  ];
  /** @type {number[][]} */
  const times = [[], []];
  for (let round = 0; round < 300; round++) {
    for (const [nth, test] of tests.entries()) {
      const begun = performance.now();
      await test();
      times[nth].push((performance.now() - begun) / 1000);
    }
  }
  console.log(...times.map((all) => all.sort((a, b) => a - b)[all.length / 2]));
}

main();
