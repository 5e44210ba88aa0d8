// Faulty handlers after public bug reports, each with a sound twin. cases.toml has the sources.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { charge, serve } from "./support.mjs";

const UNIQUE_VIOLATION = "23505";
const DAY = 86400;

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on("error", console.error);
const cache = process.env.STORE === "redis" ? await connectToRedis() : undefined;

// Unlike ioredis, node-redis does not resend a command whose reply was lost.
async function connectToRedis() {
  const { createClient } = await import("@redis/client");
  return createClient({ url: process.env.REDIS_URL }).on("error", console.error).connect();
}

async function record(order) {
  return (await db.query("INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING", [order])).rowCount;
}

async function bookRevenue(order, isRepeat) {
  try {
    await db.query("INSERT INTO revenue VALUES ($1)", [order]);
  } catch (error) {
    if (!isRepeat(error)) throw error;
  }
}

async function withCachedStatus(order, isKept) {
  const cached = await cache.get(`status:${order}`);
  if (cached) return Number(cached);
  const status = await charge(order, order).then(() => 200, () => 502);
  if (isKept(status)) await cache.setEx(`status:${order}`, DAY, String(status));
  return status;
}

// The request has no key, as an email has none, so the best that can be had is at least once.
async function withRequestRecord(order, options) {
  const state = await cache.get(`request:${order}`);
  if (state) return state === "complete" ? 200 : 409;
  const lease = { expiration: { type: "EX", value: 60 }, ...options };
  if (!(await cache.set(`request:${order}`, "processing", lease))) return 409;
  await charge(order);
  await cache.setEx(`request:${order}`, DAY, "complete");
}

async function chargeWithRetries(order, retries = 2) {
  try {
    await charge(order, order);
  } catch (error) {
    if (!retries) throw error;
    await sleep(20);
    await chargeWithRetries(order, retries - 1);
  }
}

serve({
  // The marker commits in one store before the job is pushed to another.
  async marker_then_push(order) {
    if (await record(order)) await cache.lPush(`jobs:${order}`, order);
  },
  async marker_then_push_mended(order) {
    if ((await db.query("SELECT FROM inbox WHERE id = $1", [order])).rowCount) return;
    const pushOnce = "if redis.call('SETNX', KEYS[1], 1) == 1 then redis.call('LPUSH', KEYS[2], ARGV[1]) end";
    await cache.eval(pushOnce, { keys: [`pushed:${order}`, `jobs:${order}`], arguments: [order] });
    await record(order);
  },

  // Any failure of the insert is taken for the constraint refusing a repeat.
  any_error_is_a_repeat: (order) => bookRevenue(order, () => true),
  any_error_is_a_repeat_mended: (order) => bookRevenue(order, ({ code }) => code === UNIQUE_VIOLATION),

  // A failure is stored as the key's response, and given to every retry for a day.
  cached_failure: (order) => withCachedStatus(order, () => true),
  cached_failure_mended: (order) => withCachedStatus(order, (status) => status === 200),

  // The second request's "processing" record overwrites the first's, so both go on.
  overwritten_record: (order) => withRequestRecord(order, {}),
  overwritten_record_mended: (order) => withRequestRecord(order, { condition: "NX" }),

  // The answer goes out while the work, with its retries, is only in memory.
  work_in_memory(order) {
    setImmediate(() => chargeWithRetries(order).catch(console.error));
  },
  work_in_memory_mended: (order) => chargeWithRetries(order),
});
