// Gives a test a tape of its own. Run: msgtape replay tapes -- node --test

import { createHash } from "node:crypto";
import { relative, sep } from "node:path";

const server = process.env.ANTHROPIC_BASE_URL;

/**
 * Calls `body` with the base URL of the test's run, and throws if the run's verdict is bad.
 * @param {import("node:test").TestContext | string} test The test, or a name for its tape.
 * @param {(baseURL: string) => Promise<unknown>} body
 * @param {Record<string, unknown>} [options] Faults, vars and more for the run.
 */
export async function withTape(test, body, options = {}) {
  if (!server) throw new Error("this test needs msgtape: msgtape replay tapes -- node --test");
  const tape = tapeName(typeof test === "string" ? test.split("/") : placeOf(test));
  const run = await call("POST", `${server}/_msgtape/runs`, { tape, ...options });
  try {
    await body(run.base_url);
  } catch (cause) {
    const verdict = await call("DELETE", `${run.base_url}?failed=true`);
    throw verdict.ok || verdict.requests === 0 ? cause : new Error(verdict.report, { cause });
  }
  const verdict = await call("DELETE", run.base_url);
  if (!verdict.ok) throw new Error(verdict.report);
}

/** @param {import("node:test").TestContext} test */
function placeOf(test) {
  const file = relative(".", test.filePath ?? process.argv[1]).replace(/(\.test)?\.\w+$/, "");
  return [...file.split(sep), test.fullName];
}

/**
 * A name that is safe on every system. A hash tells apart the names that had to change.
 * @param {string[]} parts
 */
function tapeName(parts) {
  const unsafe = /[^\w-]+|^(?=(con|prn|aux|nul|com\d|lpt\d)$)/gi;
  const name = parts.map((part) => part.replace(unsafe, "_").slice(0, 80)).join("/");
  const digest = createHash("sha256").update(parts.join("/")).digest("hex").slice(0, 8);
  return name === parts.join("/") ? name : `${name}-${digest}`;
}

/**
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 */
async function call(method, url, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  const answer = JSON.parse(await response.text());
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}
