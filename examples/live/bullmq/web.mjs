// A small web front that queues a receipt for each order.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Queue } from "bullmq";
import { Redis } from "ioredis";

const queue = new Queue("receipts", { connection: new Redis(process.env.REDIS_URL ?? "") });

/**
 * A job gets one attempt by default, so one error from the mail service ends it.
 * The failed job keeps its id, so queueing the order again does nothing.
 * @param {string} order
 */
function faulty(order) {
  return queue.add("receipt", { order }, { jobId: `order-${order}` });
}

/**
 * The job is tried again after an error.
 * @param {string} order
 */
function mended(order) {
  const retries = { attempts: 20, backoff: { type: "exponential", delay: 200 } };
  return queue.add("receipt", { order }, { jobId: `order-${order}`, ...retries });
}

createServer(async (request, response) => {
  try {
    await (request.url === "/mended" ? mended : faulty)(await text(request));
    response.statusCode = 202;
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
}).listen(Number(process.argv[2]), "127.0.0.1");
