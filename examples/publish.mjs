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
 * @param {import("node:crypto").KeyObject} key
 * @param {{kind: string}} draft
 * @returns {Promise<object>} the receipt
 */
async function publish(key, draft) {
  const { canonical } = await post("/api/preview", draft);
  const record = JSON.parse(canonical);
  // The server tidies the draft. It must not get a statement of its own choosing signed.
  if (record.kind !== draft.kind.trim().toLowerCase().replace(/[_ ]/g, "-")) {
    throw new Error(`the draft is a ${draft.kind}, the preview a ${record.kind}`);
  }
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
