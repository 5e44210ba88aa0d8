// Charges a card once for each payment, by sending the provider the same key with every attempt.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import express from "express";
import pg from "pg";

const { MERCHANT, PROVIDER_URL } = process.env;

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/**
 * Every answer is final. If this throws, call it again with the same payment.
 * @param {string} paymentId
 * @param {{ card: string, cents: number, currency: string }} payment
 * @returns {Promise<{ state: string, charge?: string, error?: string }>}
 */
async function pay(paymentId, { card, cents, currency }) {
  const charge = JSON.stringify({ source: card, amount: cents, currency });
  const requestHash = createHash("sha256").update(charge).digest("hex");

  // The intent commits before the call, so no charge is ever without a row.
  await pool.query(
    "INSERT INTO payments VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    [MERCHANT, paymentId, requestHash],
  );
  // The gate and the replay, in one read.
  const { rows: [first] } = await pool.query(
    `SELECT request_hash, outcome, started_at > now() - interval '23 hours' AS key_is_remembered
     FROM payments WHERE merchant = $1 AND payment_id = $2`,
    [MERCHANT, paymentId],
  );
  if (first.request_hash !== requestHash) {
    return { state: "refused", error: "This id belongs to another payment." };
  }
  if (first.outcome) return first.outcome;
  if (!first.key_is_remembered) {
    return { state: "unknown", error: "It may have been charged. Ask the provider." };
  }

  // Two workers can both get here. The provider charges for only one.
  const outcome = await callProvider(`${MERCHANT}/${paymentId}`, charge);
  await pool.query(
    "UPDATE payments SET outcome = $1 WHERE merchant = $2 AND payment_id = $3 AND outcome IS NULL",
    [outcome, MERCHANT, paymentId],
  );
  return outcome;
}

/**
 * @param {string} key
 * @param {string} charge
 */
async function callProvider(key, charge) {
  const answer = await fetch(`${PROVIDER_URL}/v1/charges`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": key },
    body: charge,
    signal: AbortSignal.timeout(30_000),
  });
  const text = await answer.text();
  if (answer.ok) return { state: "paid", charge: JSON.parse(text).id };
  if (answer.status === 402) return { state: "declined" };
  // A conflict, a 429 or a 5xx does not say whether the card was charged.
  throw new Error(`the provider answered ${answer.status}`);
}

const app = express();

// Let only your own services reach this route. They retry a 500, for at most 12 hours.
app.post("/payments", express.json(), async (request, response) => {
  const { id, card, cents, currency } = request.body ?? {};
  if ([id, card, currency].some((it) => typeof it !== "string") || !Number.isSafeInteger(cents)) {
    return response.status(400).json({ error: "Send id, card, cents and currency." });
  }
  const { state, charge, error } = await pay(id, { card, cents, currency });
  response.status({ paid: 200, declined: 402 }[state] ?? 422).json({ state, charge, error });
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
app.listen(Number(process.env.PORT), "127.0.0.1");
