// Credits an account once for each message, however often the queue pushes it.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import express from "express";
import pg from "pg";

const CONSUMER = "credits";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/**
 * Acknowledge the message if this returns. If it throws, leave the message to come again.
 * @param {string} messageId
 * @param {string} account
 * @param {number} cents
 */
async function handle(messageId, account, cents) {
  // Only what the work uses: a delivery's time or count would make every repeat differ.
  const payload = JSON.stringify({ account, cents });
  const payloadHash = createHash("sha256").update(payload).digest("hex");

  const isFirst = await transaction(async (db) => {
    // A second copy waits here until the first has committed or rolled back.
    const gate = await db.query(
      "INSERT INTO inbox VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      [CONSUMER, messageId, payloadHash],
    );
    if (gate.rowCount === 0) return false;
    await db.query("INSERT INTO credits VALUES ($1, $2)", [account, cents]);
    return true;
  });
  if (isFirst) return;

  const { rows: [first] } = await pool.query(
    "SELECT payload_hash FROM inbox WHERE consumer = $1 AND message_id = $2",
    [CONSUMER, messageId],
  );
  if (!first) throw new Error(`${messageId} has just been purged`);
  if (first.payload_hash !== payloadHash) {
    // One id for two messages. No retry can mend that, so keep it for a person.
    await pool.query(
      "INSERT INTO dead_letters VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      [CONSUMER, messageId, payload],
    );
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

// Let only your queue reach this route. A 2xx acknowledges, and an exception is a 500.
app.post("/messages", express.json(), async (request, response) => {
  const { id, account, cents } = request.body ?? {};
  if (typeof id !== "string" || typeof account !== "string" || !Number.isSafeInteger(cents)) {
    return response.status(400).json({ error: "Send id, account and cents." });
  }
  await handle(id, account, cents);
  response.sendStatus(204);
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
app.listen(Number(process.env.PORT), "127.0.0.1");
