// Handlers on node-postgres's pool and ioredis, which shares one connection with a poller.
import { randomUUID } from "node:crypto";
import Redis from "ioredis";
import pg from "pg";
import { charge, serve } from "./support.mjs";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const cache = new Redis(process.env.REDIS_URL);
setInterval(() => cache.get("settings").catch(console.error), 100);

async function shipOnce(db, order) {
  await db.query("BEGIN");
  const claim = await db.query("INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING", [order]);
  if (claim.rowCount) await db.query("INSERT INTO shipments VALUES ($1)", [order]);
  await db.query("COMMIT");
}

serve({
  // A dropped connection is an unhandled error here, which ends the process.
  async inbox(order) {
    const db = await pool.connect();
    try {
      await shipOnce(db, order);
    } catch (error) {
      db.release(error);
      throw error;
    }
    db.release();
  },
  // It too dies of a dropped connection, so only an error from the server reaches its `catch`.
  async swallows_sql_errors(order) {
    const db = await pool.connect();
    try {
      await shipOnce(db, order);
    } catch (error) {
      console.error(error);
      await db.query("ROLLBACK");
    }
    db.release();
  },
  async swallows_429(order) {
    try {
      await charge(order, order);
    } catch (error) {
      if (error.status !== 429) throw error;
    }
  },
  // The marker can land, and the process die, while the charge is still on its way.
  async marks_while_charging(order) {
    if (await cache.exists(`seen:${order}`)) return;
    const charged = charge(order, order);
    const marked = new Promise((go) => setTimeout(go, 10)).then(() => cache.set(`seen:${order}`, 1));
    const results = await Promise.allSettled([charged, marked]);
    if (results.some((result) => result.status === "rejected")) {
      await cache.del(`seen:${order}`);
      throw new Error("try again");
    }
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
});
