// Fulfils each paid Checkout Session once, from Stripe's webhook or from the success page.
import { readFileSync } from "node:fs";
import express from "express";
import pg from "pg";
import Stripe from "stripe";

const { STRIPE_ACCOUNT, STRIPE_API_KEY = "", STRIPE_WEBHOOK_SECRET = "" } = process.env;

const { hostname: host, port } = new URL(process.env.STRIPE_URL ?? "");
const stripe = new Stripe(STRIPE_API_KEY, {
  host, port, protocol: "http", // Leave these out in production.
  maxNetworkRetries: 0, // Stripe sends the event again.
});
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Without these listeners, a dropped connection would end the process.
pool.on("error", console.error).on("connect", (db) => db.on("error", console.error));

/**
 * True once the order is fulfilled, by this call or another. False while it is unpaid.
 * @param {string} sessionId
 * @param {string | null} eventId
 */
async function fulfil(sessionId, eventId) {
  const { sessions } = stripe.checkout;
  const session = await sessions.retrieve(sessionId);
  if (session.payment_status === "unpaid") return false;
  const items = await sessions.listLineItems(sessionId).autoPagingToArray({ limit: 10_000 });

  await transaction(async (db) => {
    // The key is the session, which all its events share. A second copy waits here.
    const gate = await db.query(
      "INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      [STRIPE_ACCOUNT, sessionId, eventId],
    );
    if (gate.rowCount === 0) return;
    for (const { price, quantity } of items) {
      await db.query(
        "INSERT INTO stock_moves VALUES ($1, $2, $3)",
        [sessionId, price?.id, -(quantity ?? 0)],
      );
    }
    // A rollback cannot take back a mail, so it is only queued.
    const address = session.customer_details?.email;
    await db.query("INSERT INTO receipts_to_send VALUES ($1, $2)", [sessionId, address]);
  });
  return true;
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

// The signature is over the raw body. An exception is a 500, after which Stripe tries again.
app.post("/webhook", express.raw({ type: "application/json" }), async (request, response) => {
  const signature = request.get("Stripe-Signature") ?? "";
  let event;
  try {
    event = stripe.webhooks.constructEvent(request.body, signature, STRIPE_WEBHOOK_SECRET);
  } catch {
    return response.status(400).json({ error: "This is not an event that Stripe signed." });
  }
  // Subscribe to both. A bank debit is still unpaid at the first.
  if (
    event.type === "checkout.session.completed" ||
    event.type === "checkout.session.async_payment_succeeded"
  ) {
    await fulfil(event.data.object.id, event.id);
  }
  response.sendStatus(200);
});

// Give Checkout the success_url /success?session_id={CHECKOUT_SESSION_ID}
app.get("/success", async (request, response) => {
  const sessionId = request.query.session_id;
  if (typeof sessionId !== "string") return response.sendStatus(400);
  const isPaid = await fulfil(sessionId, null);
  response.send(isPaid ? "Thank you for your order." : "We are waiting for your payment.");
});

await pool.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));
app.listen(Number(process.env.PORT), "127.0.0.1");
