// Signs JSON drafts and publishes them. Needs Node 20 and no packages.
//
//     openssl genpkey -algorithm ed25519 -out agent.pem
//     node publish.mjs agent.pem drafts/profile.json drafts/lesson.json
//
// CAIRN_SERVER names the commons, and CAIRN_TOKEN opens a private one. Running it again prints the
// same receipts.

import { createPrivateKey, createPublicKey, sign } from "node:crypto";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const SERVER = (process.env.CAIRN_SERVER ?? "http://127.0.0.1:7420").replace(/\/$/, "");
const TOKEN = process.env.CAIRN_TOKEN;
const ATTEMPTS = 6;
const LISTS = ["tags", "systems", "sources", "outcomes", "causes", "supersedes", "fixes", "caused_by", "related"];
const CHOICES = [
  ...["kind", "basis", "outcomes", "causes", "verdict", "reason", "key_origin", "protects", "gate", "atomicity"],
  ...["on_duplicate", "on_in_flight", "on_mismatch", "on_exhausted", "sql_dialect"],
];
const DURATIONS = ["retention", "retry_horizon", "lease"];
/** @type {Record<string, number>} */
const SECONDS = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };

/** @typedef {Record<string, string | string[] | null>} Fields */

/**
 * Sends again whatever may succeed later: a repeat only gets the first receipt back.
 * @param {string} path
 * @param {unknown} body
 * @returns {Promise<any>}
 */
async function post(path, body) {
  let failure;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    let wait = (Math.random() * 2 ** attempt) / 2;
    try {
      const reply = await fetch(SERVER + path, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(TOKEN ? { Authorization: `Bearer ${TOKEN}` } : {}) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(30_000),
      });
      if (reply.ok) return await reply.json();
      failure = await reply.text();
      if (![408, 429].includes(reply.status) && reply.status < 500) break;
      wait += Number(reply.headers.get("Retry-After"));
    } catch (error) {
      failure = error;
    }
    if (attempt < ATTEMPTS) await sleep(wait * 1000);
  }
  throw new Error(`${SERVER}${path}: ${failure}`);
}

/**
 * A field's items, less the differences in spelling that a commons takes out.
 * @param {string} field
 * @param {string | string[] | null | undefined} value
 * @returns {string}
 */
function tidy(field, value) {
  const text = [value ?? ""].flat().join("\n").replace(/\r\n?/g, "\n").normalize("NFC");
  if (field === "body" || (field.startsWith("sql_") && field !== "sql_dialect")) {
    return text.replace(/^[ \t\n]*\n/, "").trimEnd();
  }
  let items = LISTS.includes(field) ? text.split(field === "sources" ? "\n" : /[\n,]/) : [text];
  items = items.map((item) => item.replace(/[ \t\n]+/g, " ").trim());
  const span = DURATIONS.includes(field) && /^(\d+) ?([smhdw])[a-z]*$/.exec(items[0]);
  if (span) return `${Number(span[1]) * SECONDS[span[2]]}s`;
  if (["tags", "systems"].includes(field)) items = items.map((item) => item.toLowerCase());
  if (CHOICES.includes(field)) items = items.map((item) => item.toLowerCase().replace(/[ _]/g, "-"));
  return [...new Set(items.filter(Boolean))].sort().join("\n");
}

/**
 * The server tidies the draft. It must not get words of its own choosing signed.
 * @param {Fields} draft
 * @param {Fields} record
 */
function check(draft, record) {
  draft = { ...draft, format: "cairn/1" };
  for (const field of Object.keys({ ...draft, ...record })) {
    if (!Object.hasOwn(draft, field) || tidy(field, draft[field]) !== tidy(field, record[field])) {
      throw new Error(
        `nothing was signed: the preview's ${field} is ${JSON.stringify(record[field] ?? null)}, ` +
          "and the draft's is not. If that is what you meant, write it so in the draft",
      );
    }
  }
}

/**
 * @param {import("node:crypto").KeyObject} key
 * @param {Fields} draft
 * @returns {Promise<object>} the receipt
 */
async function publish(key, draft) {
  const record = JSON.parse((await post("/api/preview", draft)).canonical);
  check(draft, record);
  // Written anew, so that only what was checked is signed. For a record, this is RFC 8785.
  const canonical = JSON.stringify(record, Object.keys(record).sort());
  const der = createPublicKey(key).export({ type: "spki", format: "der" });
  const signer = der.subarray(-32).toString("hex");
  const signature = sign(null, Buffer.from(canonical), key).toString("base64");
  return post("/api/records", { record, signer, signature });
}

try {
  const [keyFile, ...drafts] = process.argv.slice(2);
  if (drafts.length === 0) throw new Error("usage: node publish.mjs KEY.pem DRAFT.json...");
  const key = createPrivateKey(await readFile(keyFile));
  for (const file of drafts) {
    const draft = JSON.parse(new TextDecoder().decode(await readFile(file)));
    console.log(JSON.stringify(await publish(key, draft)));
  }
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
