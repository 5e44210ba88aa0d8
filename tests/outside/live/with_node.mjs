// Handlers on node-postgres's pool and ioredis, which shares one connection with a poller.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Redis from "ioredis";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const cache = new Redis(process.env.REDIS_URL);
setInterval(() => cache.get("settings").catch(console.error), 100);

async function charge(order, key) {
  const request = { method: "POST", body: order, headers: { "Idempotency-Key": key } };
  const response = await fetch(`${process.env.PAYMENTS_URL}/charges`, request);
  if (!response.ok) throw new Error(await response.text());
}

const handlers = {
  // A dropped connection is an unhandled error here, which ends the process.
  async inbox(order) {
    const db = await pool.connect();
    await db.query("BEGIN");
    const claim = await db.query("INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING", [order]);
    if (claim.rowCount) await db.query("INSERT INTO shipments VALUES ($1)", [order]);
    await db.query("COMMIT");
    db.release();
  },
  async marker_first(order) {
    if (await cache.set(`seen:${order}`, 1, "EX", 86400, "NX")) await charge(order, order);
  },
  async marker_last(order) {
    if (await cache.exists(`seen:${order}`)) return;
    await charge(order, order);
    await cache.multi().set(`seen:${order}`, 1).expire(`seen:${order}`, 86400).exec();
  },
  async key_per_attempt(order) {
    if (await cache.exists(`seen:${order}`)) return;
    await charge(order, randomUUID());
    await cache.set(`seen:${order}`, 1);
  },
};

createServer(async (request, response) => {
  try {
    await handlers[request.url.slice(1)](await text(request));
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
}).listen(process.argv[2], "127.0.0.1");
