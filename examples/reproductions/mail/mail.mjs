// A job that sends one recipient one email, through a provider that takes an idempotency key.
import { readFileSync } from "node:fs";
import express from "express";
import pg from "pg";

const { MAIL_URL } = process.env;
const SENDER = "billing@example.com";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/**
 * True once the mail is sent. After false or an exception, run it again in five minutes.
 * @param {string} mailing
 * @param {string} recipient
 */
async function sendOnce(mailing, recipient) {
  const ids = [mailing, recipient];
  // The claim commits before the mail is sent, and lapses if this worker dies.
  const claim = await pool.query(
    `INSERT INTO deliveries VALUES ($1, $2, now() + interval '5 minutes')
     ON CONFLICT (mailing, recipient) DO UPDATE SET claimed_until = excluded.claimed_until
     WHERE deliveries.sent_at IS NULL AND deliveries.claimed_until < now()`,
    ids,
  );
  if (claim.rowCount === 0) {
    // Either it is sent, or another worker holds the claim and may yet die.
    const { rows: [delivery] } = await pool.query(
      "SELECT sent_at FROM deliveries WHERE mailing = $1 AND recipient = $2",
      ids,
    );
    return delivery.sent_at !== null;
  }
  const { rows: [{ address, subject, body }] } = await pool.query(
    "SELECT address, subject, body FROM letters WHERE mailing = $1 AND recipient = $2",
    ids,
  );

  // The key covers a worker that dies, or stalls, between this call and the update.
  const answer = await fetch(`${MAIL_URL}/emails`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": `${mailing}/${recipient}` },
    body: JSON.stringify({ from: SENDER, to: address, subject, text: body }),
    signal: AbortSignal.timeout(30_000),
  });
  const text = await answer.text();
  if (!answer.ok) throw new Error(`the provider answered ${answer.status}: ${text}`);

  await pool.query(
    "UPDATE deliveries SET sent_at = now() WHERE mailing = $1 AND recipient = $2 AND sent_at IS NULL",
    ids,
  );
  return true;
}

const app = express();

// Let only your queue reach this route. It retries all but a 2xx, and dead-letters after 12 hours.
// In BullMQ or the like, call `sendOnce` from the job, and retry the job unless it gives true.
app.post("/jobs/mail", express.json(), async (request, response) => {
  const { mailing, recipient } = request.body ?? {};
  if (typeof mailing !== "string" || typeof recipient !== "string") {
    return response.status(400).json({ error: "Send mailing and recipient." });
  }
  if (await sendOnce(mailing, recipient)) return response.sendStatus(204);
  response.status(503).set("Retry-After", "300").json({ error: "Another worker is sending it." });
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
app.listen(Number(process.env.PORT), "127.0.0.1");
