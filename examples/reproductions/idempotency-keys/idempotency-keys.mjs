// An API whose callers can retry: a repeated Idempotency-Key gets the first response.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import express from "express";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/** @type {(status: number, body: object) => { status: number, body: string }} */
const reply = (status, body) => ({ status, body: JSON.stringify(body) });

/**
 * Runs `work` once for this request's key. It may change only the database that it is given.
 * @param {express.Request} request
 * @param {string} account
 * @param {(db: pg.PoolClient) => Promise<ReturnType<typeof reply>>} work
 */
async function once(request, account, work) {
  const key = request.get("Idempotency-Key");
  if (!key || key.length > 255) {
    return reply(400, { error: "Send an Idempotency-Key of at most 255 characters." });
  }
  const asked = JSON.stringify([request.method, request.originalUrl, request.body]);
  const requestHash = createHash("sha256").update(asked).digest("hex");

  const fresh = await transaction(async (db) => {
    // A second copy waits here until the first has committed or rolled back.
    const gate = await db.query(
      "INSERT INTO idempotency_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      [account, key, requestHash],
    );
    if (gate.rowCount === 0) return null;
    const { status, body } = await work(db);
    await db.query(
      `UPDATE idempotency_keys SET status = $1, response = $2
       WHERE account = $3 AND request_key = $4`,
      [status, body, account, key],
    );
    return { status, body };
  });
  if (fresh) return fresh;

  const { rows: [first] } = await pool.query(
    `SELECT request_hash, status, response FROM idempotency_keys
     WHERE account = $1 AND request_key = $2`,
    [account, key],
  );
  if (!first) return reply(503, { error: "The key has just expired. Try again." });
  if (first.request_hash !== requestHash) {
    return reply(422, { error: "This Idempotency-Key was used for another request." });
  }
  return { status: first.status, body: first.response };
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
  // This header stands for your login. Never let a caller choose its account.
  const account = request.get("X-Account");
  const item = request.body?.item;
  if (!account || typeof item !== "string") {
    return response.status(400).json({ error: "Send an account and an item." });
  }
  const { status, body } = await once(request, account, async (db) => {
    const id = randomUUID();
    await db.query("INSERT INTO orders VALUES ($1, $2, $3)", [id, account, item]);
    return reply(201, { id });
  });
  response.status(status).type("json").send(body);
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
app.listen(Number(process.env.PORT), "127.0.0.1");
