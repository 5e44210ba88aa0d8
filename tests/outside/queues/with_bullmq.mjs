// BullMQ.
//
// Faulty: the job has the default of one attempt, and its id then turns every repeat away.
// Sound: it has more attempts.
//
// A crashed job stays in the active list. One sweep marks it, and the next requeues it if its lock
// has expired. A worker sweeps when it starts, unless another did in the last 30 seconds.
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import { SOUND, mail, serve } from "./support.mjs";

const [role, port] = process.argv.slice(2);
const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });

if (role === "consume") {
  const receipt = ({ data }) => mail(data.order, data.order);
  // By default a job that stalls twice fails for good.
  new Worker("receipts", receipt, { connection, maxStalledCount: 100 }).on("error", console.error);
} else {
  const queue = new Queue("receipts", { connection }).on("error", console.error);
  const retries = SOUND ? { attempts: 100, backoff: { type: "fixed", delay: 200 } } : {};
  await queue.waitUntilReady();
  serve(port, (order) => queue.add("receipt", { order }, { jobId: `order-${order}`, ...retries }));
}
