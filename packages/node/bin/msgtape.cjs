#!/usr/bin/env node

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { program } = require("../lib/program.cjs");

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });
// A terminal gives Ctrl-C to the binary as well, and a second one would cut its clean-up short.
process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
process.on("SIGTERM", () => child.kill("SIGTERM"));
process.on("SIGHUP", () => child.kill("SIGHUP"));
child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
});
