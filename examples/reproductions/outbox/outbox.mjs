// Saves an order and its message in one transaction. `outbox.mjs relay` publishes the messages.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import pg from "pg";

const { BROKER_URL } = process.env;
const SERVICE = "shop";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/**
 * True once the order is saved, and false if its id belongs to another order.
 * @param {string} orderId
 * @param {string} item
 */
async function placeOrder(orderId, item) {
  const payload = JSON.stringify({ type: "order.placed", order: orderId, item });
  const requestHash = createHash("sha256").update(item).digest("hex");

  const isFirst = await transaction(async (db) => {
    const order = await db.query(
      "INSERT INTO orders VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
      [SERVICE, orderId, requestHash, item],
    );
    // Only the attempt that made the order announces it.
    if (order.rowCount === 0) return false;
    await db.query("INSERT INTO outbox VALUES ($1, $2, $3)", [SERVICE, orderId, payload]);
    return true;
  });
  if (isFirst) return true;

  const { rows: [first] } = await pool.query(
    "SELECT request_hash FROM orders WHERE service = $1 AND order_id = $2",
    [SERVICE, orderId],
  );
  return first.request_hash === requestHash;
}

/** Publishes the rows that remain, and says how many went. Several relays may run at once. */
async function relayRound() {
  let sent = 0;
  // Rows that keep failing go last, so that they hold up no others.
  const waiting = await pool.query(
    "SELECT service, message_id, payload FROM outbox ORDER BY failures, created_at LIMIT 100",
  );
  for (const { service, message_id: messageId, payload } of waiting.rows) {
    const ids = [service, messageId];
    try {
      await publish(`${service}/${messageId}`, payload);
    } catch (error) {
      console.error("could not publish", messageId, error);
      await pool.query(
        "UPDATE outbox SET failures = failures + 1 WHERE service = $1 AND message_id = $2",
        ids,
      );
      continue;
    }
    // Only after the broker has confirmed. A crash just here publishes the same id again.
    await pool.query("DELETE FROM outbox WHERE service = $1 AND message_id = $2", ids);
    sent += 1;
  }
  return sent;
}

/**
 * Put your broker's client here. It must wait for the confirmation, or throw.
 * @param {string} messageId
 * @param {string} payload
 */
async function publish(messageId, payload) {
  const answer = await fetch(`${BROKER_URL}/messages`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": messageId },
    body: payload,
    signal: AbortSignal.timeout(30_000),
  });
  const text = await answer.text();
  if (!answer.ok) throw new Error(`the broker answered ${answer.status}: ${text}`);
}

async function relay() {
  for (;;) {
    const sent = await relayRound().catch(console.error);
    if (!sent) await sleep(100);
  }
}

/**
 * @template T
 * @param {(db: pg.PoolClient) => Promise<T>} work
 */
async function transaction(work) {
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    const result = await work(db);
    await db.query("COMMIT");
    db.release();
    return result;
  } catch (error) {
    db.release(true); // Closing the connection rolls back.
    throw error;
  }
}

const app = express();

app.post("/orders", express.json(), async (request, response) => {
  const { id, item } = request.body ?? {};
  if (typeof id !== "string" || typeof item !== "string") {
    return response.status(400).json({ error: "Send id and item." });
  }
  if (await placeOrder(id, item)) return response.status(201).json({ id });
  response.status(422).json({ error: "This id belongs to another order." });
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
if (process.argv[2] === "relay") await relay();
else app.listen(Number(process.env.PORT), "127.0.0.1");
