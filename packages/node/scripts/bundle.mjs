// Runs before `npm pack`. It builds the binary, or takes the one in MSGTAPE_BINARY, and makes it
// the package for this system, or for the one in MSGTAPE_SYSTEM, such as win32-x64.

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

const system = process.env.MSGTAPE_SYSTEM ?? `${process.platform}-${process.arch}`;
const [os, cpu] = system.split("-");
const file = os === "win32" ? "msgtape.exe" : "msgtape";
const name = `@msgtape/${system}`;
const { version, license } = JSON.parse(readFileSync("package.json", "utf8"));

function build() {
  const command = "build --release --locked --bin msgtape --message-format json-render-diagnostics";
  const messages = execFileSync("cargo", command.split(" "), {
    cwd: "../..",
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const lines = messages.trim().split("\n");
  return lines.map((line) => JSON.parse(line).executable).findLast(Boolean);
}

const folder = `node_modules/${name}`;
mkdirSync(folder, { recursive: true });
copyFileSync(process.env.MSGTAPE_BINARY ?? build(), `${folder}/${file}`);
chmodSync(`${folder}/${file}`, 0o755);
const manifest = { name, version, license, os: [os], cpu: [cpu], preferUnplugged: true };
writeFileSync(`${folder}/package.json`, JSON.stringify(manifest, null, 2));
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${licence}`, licence);
