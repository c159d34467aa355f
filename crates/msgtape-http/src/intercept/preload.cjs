// @ts-check
// Node ignores HTTPS_PROXY, so this leads its TLS connections for the intercepted hosts to the
// proxy. It reads MSGTAPE_INTERCEPT at each connection, since a test may have a proxy of its own.
const fs = require("node:fs");
const tls = require("node:tls");

const connect = tls.connect;

/** @param {any[]} args */
function redirected(...args) {
  const [options, ...rest] = args;
  const setting = process.env.MSGTAPE_INTERCEPT;
  // A connection with a socket of its own is already inside a proxy's tunnel.
  if (!setting || typeof options !== "object" || options.socket) return args;
  /** @type {{ port: number, hosts: string[], certificate: string }} */
  const { port, hosts, certificate } = JSON.parse(setting);
  const host = String(options.host ?? options.servername).toLowerCase();
  if (!hosts.includes(host) && !hosts.includes(host.replace(/^[^.]+/, "*"))) return args;
  // The proxy learns the host from the handshake, and the port from the Host header.
  const proxy = { host: "127.0.0.1", port, servername: host, lookup: undefined, family: undefined };
  const trust = { ca: fs.readFileSync(certificate), secureContext: undefined };
  return [{ ...options, ...proxy, ...trust }, ...rest];
}

tls.connect = (/** @type {any[]} */ ...args) => Reflect.apply(connect, tls, redirected(...args));
require("node:module").syncBuiltinESMExports();
