// A BullMQ worker that mails a receipt for each job.
import { Worker } from "bullmq";
import { Redis } from "ioredis";

/**
 * A job may run twice. Every run sends the same key, so the mail service drops the repeats.
 * @param {import("bullmq").Job<{ order: string }>} job
 */
async function sendReceipt({ data: { order } }) {
  const headers = { "Idempotency-Key": `receipt-${order}` };
  const request = { method: "POST", headers, body: order };
  const response = await fetch(`${process.env.MAIL_URL}/send`, request);
  if (!response.ok) throw new Error(`the mail service answered ${response.status}`);
}

const connection = new Redis(process.env.REDIS_URL ?? "", { maxRetriesPerRequest: null });
new Worker("receipts", sendReceipt, { connection }).on("error", console.error);
