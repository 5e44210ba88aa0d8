// A Cloudflare Queues consumer. Each message is a signed envelope, {record, signer, signature},
// so the worker holds no key. It keeps no table of what it has seen either: a message that is
// delivered again gets its first receipt back.
//
// A message holds about 127,900 bytes, which is less than the largest envelope. For one that is
// larger, put it in the bucket and send {stored: KEY}. For a private commons, give the worker the
// secret CAIRN_TOKEN.

/** @typedef {{CAIRN_SERVER: string, CAIRN_TOKEN?: string, DEAD_LETTER_QUEUE: string, ENVELOPES: R2Bucket}} Env */
/** @typedef {{status: number, problem?: {detail: string, retry_after?: number}}} Result */

// With max_retries at its highest, 100, this goes on for 3.7 days. A queue keeps a message for 4.
const LONGEST_BACKOFF_SECONDS = 3600;

/**
 * @param {Message} message
 * @param {Env} env
 * @returns {Promise<unknown>}
 */
async function envelopeOf({ body }, env) {
  const key = /** @type {{stored?: unknown} | null} */ (body)?.stored;
  if (typeof key !== "string") return body;
  // What is missing or is not JSON goes on as it is, so that only this message is refused.
  return (await (await env.ENVELOPES.get(key))?.json().catch(() => body)) ?? body;
}

/**
 * One result for each message, or none if the commons gave no answer.
 * @param {readonly Message[]} messages
 * @param {Env} env
 * @returns {Promise<Result[]>}
 */
async function forward(messages, env) {
  try {
    const items = await Promise.all(messages.map((message) => envelopeOf(message, env)));
    const headers = new Headers({ "Content-Type": "application/json" });
    if (env.CAIRN_TOKEN) headers.set("Authorization", `Bearer ${env.CAIRN_TOKEN}`);
    const reply = await fetch(new URL("/api/batch", env.CAIRN_SERVER), {
      method: "POST",
      headers,
      body: JSON.stringify({ items }),
      signal: AbortSignal.timeout(60_000),
    });
    if (!reply.ok) throw new Error(`${reply.status} ${await reply.text()}`);
    return /** @type {{results: Result[]}} */ (await reply.json()).results;
  } catch (error) {
    console.warn(`the batch will be sent again: ${error}`);
    return [];
  }
}

/**
 * A dead-letter queue drops its messages after 4 days, and a bucket never does.
 * @param {readonly Message[]} messages
 * @param {Env} env
 * @returns {Promise<void>}
 */
async function keep(messages, env) {
  for (const { id, body } of messages) {
    await env.ENVELOPES.put(`refused/${id}`, JSON.stringify(body));
  }
}

/** @type {ExportedHandler<Env>} */
export default {
  async queue({ queue, messages }, env) {
    if (queue === env.DEAD_LETTER_QUEUE) return keep(messages, env);
    const results = await forward(messages, env);
    messages.forEach((message, position) => {
      const { status, problem } = results[position] ?? {};
      if (status === 201) return message.ack();
      // Refusals are retried too, since a record can overtake its signer's profile. What is still
      // refused after max_retries goes to the dead-letter queue.
      if (problem) console.warn(`message ${message.id} was refused: ${problem.detail}`);
      const backoff = Math.min(2 ** (message.attempts - 1), LONGEST_BACKOFF_SECONDS);
      message.retry({ delaySeconds: Math.max(backoff, problem?.retry_after ?? 0) });
    });
  },
};
