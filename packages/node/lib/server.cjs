// Starts the `msgtape` server, and speaks its control API.

const childProcess = require("node:child_process");
const fs = require("node:fs");
const net = require("node:net");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { program } = require("./program.cjs");

/**
 * @typedef {Record<string, string | null>} Variables
 * @typedef {{ url: string, lane: string, variables: Variables }} Server
 */

const START_ATTEMPTS = 30_000;

// Jest loads this module afresh for each test file, and only Node's own modules outlive one.
const KEPT = Symbol.for("msgtape.server");

/**
 * Gets this process a lane: on the server that it runs under, or else on one of its own.
 * @returns {Server}
 */
exports.attach = () => {
  /** @type {Server} */
  const server = Reflect.get(childProcess, KEPT) ?? start();
  Reflect.set(childProcess, KEPT, server);
  exports.setVariables(server.variables);
  return server;
};

/** @returns {Server} */
function start() {
  const command = ["replay", process.env.MSGTAPE_DIR || "tapes", "--attach=node"];
  const lane = JSON.parse(process.env.MSGTAPE_URL ? outputOf(command) : firstLineOf(command));
  if (lane.error) throw new Error(`msgtape: ${lane.error}`);
  return { url: new URL(lane.base_url).origin, lane: lane.id, variables: lane.env };
}

/** @param {string[]} command */
function outputOf(command) {
  const { stdout, error } = childProcess.spawnSync(program(), command, { env: process.env });
  if (error) throw error;
  return stdout.toString();
}

/**
 * The server ends when its standard input does, which is when this process ends. Its line goes
 * through a file, since Node cannot wait for a pipe while a module loads.
 * @param {string[]} command
 */
function firstLineOf(command) {
  const folder = fs.mkdtempSync(join(tmpdir(), "msgtape-"));
  const file = join(folder, "lane.json");
  const output = fs.openSync(file, "w", 0o600);
  try {
    const child = childProcess.spawn(program(), command, {
      stdio: ["pipe", output, "inherit"],
      env: process.env,
      windowsHide: true,
    });
    child.on("error", () => {}).unref();
    if (!child.pid) throw new Error(`cannot run ${program()}`);
    const pause = new Int32Array(new SharedArrayBuffer(4));
    for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
      const line = fs.readFileSync(file, "utf8");
      if (line.endsWith("\n")) return line;
      Atomics.wait(pause, 0, 0, 1);
    }
    throw new Error(`${program()} did not start`);
  } finally {
    fs.closeSync(output);
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * Sets and removes environment variables, and gives what undoes that.
 * @param {Variables} variables
 * @returns {Variables}
 */
exports.setVariables = (variables) => {
  const before = Object.keys(variables).map((name) => [name, process.env[name] ?? null]);
  for (const [name, value] of Object.entries(variables)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
  // Node ignores HTTPS_PROXY, and reads NODE_OPTIONS only when it starts.
  if (variables.MSGTAPE_INTERCEPT) require(JSON.parse(variables.MSGTAPE_INTERCEPT).preload);
  return Object.fromEntries(before);
};

/**
 * Uses a bare socket, which nock, MSW and mocks of `fetch` leave alone.
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 */
exports.call = async (method, url, body) => {
  const { host, hostname, port, pathname, search } = new URL(url);
  const content = body ? JSON.stringify(body) : "";
  const headers = `host: ${host}\r\ncontent-length: ${Buffer.byteLength(content)}`;
  /** @type {string} */
  const response = await new Promise((resolve, reject) => {
    let received = "";
    net
      .connect(Number(port), hostname.replace(/^\[|]$/g, ""))
      .setEncoding("utf8")
      .on("data", (text) => {
        received += text;
      })
      .on("end", () => resolve(received))
      .on("error", reject)
      .write(`${method} ${pathname}${search} HTTP/1.0\r\n${headers}\r\n\r\n${content}`);
  });
  const answer = JSON.parse(response.slice(response.indexOf("\r\n\r\n")));
  if (!/^\S+ 2/.test(response)) throw new Error(answer.error.message);
  return answer;
};
