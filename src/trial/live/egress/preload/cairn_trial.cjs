// Loaded into each Node process of a live trial. It leads connections to other machines to the
// trial's gateway, and trusts the trial's authority.
"use strict";

const dns = require("node:dns");
const fs = require("node:fs");
const net = require("node:net");
const os = require("node:os");
const tls = require("node:tls");

const gateway = Number(process.env.CAIRN_TRIAL_GATEWAY);
const local = ["", "0.0.0.0", "::", ...(process.env.CAIRN_TRIAL_LOCAL ?? "").split(",")];

/**
 * Some clients look a name up first, and dial its address. Each is given one on loopback.
 * @type {Map<string, string>}
 */
const names = new Map();

/** @param {string} host */
function isLocal(host) {
  const isLoopback = net.isIP(host) && /^(::ffff:)?127\./.test(host);
  return isLoopback || local.includes(host) || host.endsWith(".localhost");
}

/** @param {unknown} given */
function addressFor(given) {
  const host = String(given ?? "").toLowerCase();
  if (isLocal(host) || net.isIP(host) || host === os.hostname().toLowerCase()) return undefined;
  const known = [...names].find(([, name]) => name === host)?.[0];
  const address = known ?? `127.203.${((names.size + 1) >> 8) & 255}.${(names.size + 1) & 255}`;
  names.set(address, host);
  return address;
}

/**
 * Puts `change` in a method's place. It gets the method, bound, and the call's arguments and `this`.
 * @param {any} owner
 * @param {string} name
 * @param {(original: (...args: any[]) => any, args: any[], self: any) => any} change
 */
function replace(owner, name, change) {
  const original = owner[name];
  /** @this {any} @param {any[]} args */
  function replaced(...args) {
    return change(original.bind(this), args, this);
  }
  // `util.promisify` reads a hidden property.
  owner[name] = Object.defineProperties(replaced, Object.getOwnPropertyDescriptors(original));
}

function redirectLookups() {
  for (const owner of [dns, dns.promises]) {
    replace(owner, "lookup", (lookup, [host, ...rest]) => lookup(addressFor(host) ?? host, ...rest));
  }
  for (const owner of [dns, dns.Resolver.prototype]) {
    for (const family of [4, 6]) {
      replace(owner, `resolve${family}`, (resolve, args) => {
        const address = addressFor(args[0]);
        if (!address) return resolve(...args);
        const found = args[1]?.ttl ? { address, ttl: 60 } : address;
        process.nextTick(args[args.length - 1], null, family === 4 ? [found] : []);
      });
    }
  }
}

function redirectConnections() {
  replace(net.Socket.prototype, "connect", (connect, given, socket) => {
    // `net.connect` passes its arguments as one array.
    const args = Array.isArray(given[0]) ? given[0] : given;
    const options = typeof args[0] === "object" ? args[0] : { port: args[0], host: args[1] };
    const dialled = typeof options?.host === "string" ? options.host.toLowerCase() : "";
    const host = names.get(dialled) ?? dialled;
    if (options?.path || isLocal(host)) return connect(...given);

    // Straight to the descriptor, since this must come before a TLS socket's handshake.
    const opening = `\0${host} ${options.port}\n`;
    socket.prependOnceListener("connect", () => fs.writeSync(socket._handle.fd, opening));
    const redirected = { ...options, host: "127.0.0.1", port: gateway, localAddress: undefined };
    connect(redirected, ...args.filter((it) => typeof it === "function"));
    // After STARTTLS, the certificate is checked against this.
    socket._host = host;
    return socket;
  });
}

/** `NODE_EXTRA_CA_CERTS` does not reach a client that brings its own roots. */
function trustAuthority() {
  const authority = fs.readFileSync(`${__dirname}/authority.pem`, "utf8");
  replace(tls, "createSecureContext", (create, [options, ...rest]) =>
    create(options?.ca ? { ...options, ca: [options.ca, authority].flat() } : options, ...rest),
  );
}

if (gateway) {
  redirectLookups();
  redirectConnections();
  trustAuthority();
}
