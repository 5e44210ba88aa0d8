// Runs examples/queue-consumer under miniflare. Usage: node queue.mjs URL MESSAGES.json
//
// The first two replies from the commons are lost after it has committed, which forces the queue
// to deliver those messages again. Prints what happened once every message is settled.

import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Miniflare, Response } from "miniflare";

const LOST_REPLIES = 2;
const LARGEST_MESSAGE = 127_900;

const [server, file] = process.argv.slice(2);
const messages = JSON.parse(await readFile(file, "utf8"));
const example = new URL("../../../examples/queue-consumer/", import.meta.url);
const config = JSON.parse(await readFile(new URL("wrangler.json", example), "utf8"));
const [consumer] = config.queues.consumers;

const seen = { batches: 0, replays: 0, answered: [], dead: [] };

async function lossyLink(request) {
  const reply = await fetch(request.url, { method: request.method, body: await request.text() });
  const body = await reply.json();
  if (++seen.batches <= LOST_REPLIES) return new Response("lost on the way", { status: 502 });
  seen.replays += body.results.filter((result) => result.replayed).length;
  seen.answered.push(...body.results.flatMap((result) => result.receipt?.name ?? []));
  return Response.json(body, { status: reply.status });
}

/** Sends a message as the example says to. */
async function messageFor(envelope, position, bucket) {
  const text = JSON.stringify(envelope);
  if (Buffer.byteLength(text) <= LARGEST_MESSAGE) return { body: envelope };
  await bucket.put(`large/${position}`, text);
  return { body: { stored: `large/${position}` } };
}

async function refusedIn(bucket) {
  const { objects } = await bucket.list({ prefix: "refused/" });
  return Promise.all(objects.map(async ({ key }) => (await bucket.get(key)).json()));
}

const miniflare = new Miniflare({
  cf: false,
  // The worker's own warnings must not mix with the report.
  handleRuntimeStdio: (...streams) => streams.forEach((stream) => stream.pipe(process.stderr)),
  workers: [
    {
      modules: true,
      compatibilityDate: config.compatibility_date,
      name: config.name,
      modulesRoot: fileURLToPath(example),
      scriptPath: fileURLToPath(new URL(config.main, example)),
      bindings: { ...config.vars, CAIRN_SERVER: server },
      r2Buckets: config.r2_buckets.map(({ binding }) => binding),
      outboundService: lossyLink,
      queueProducers: { QUEUE: consumer.queue },
      queueConsumers: {
        [consumer.queue]: {
          maxBatchSize: 10,
          maxBatchTimeout: 0.2,
          maxRetries: 4,
          deadLetterQueue: consumer.dead_letter_queue,
        },
        [consumer.dead_letter_queue]: { maxBatchTimeout: 0.2 },
      },
    },
  ],
});

try {
  const queue = await miniflare.getQueueProducer("QUEUE");
  const bucket = await miniflare.getR2Bucket("ENVELOPES");
  const sent = messages.map((envelope, position) => messageFor(envelope, position, bucket));
  await queue.sendBatch(await Promise.all(sent));
  const deadline = Date.now() + 120_000;
  while (seen.answered.length + seen.dead.length < messages.length && Date.now() < deadline) {
    await sleep(100);
    seen.dead = await refusedIn(bucket);
  }
  console.log(JSON.stringify(seen));
} finally {
  await miniflare.dispose();
}
