// A Cloudflare Queues consumer. Each message is a signed envelope, {record, signer, signature},
// so the worker holds no key. It keeps no table of what it has seen either: a message that is
// delivered again gets its first receipt back.

/** @typedef {{CAIRN_SERVER: string}} Env */
/** @typedef {{status: number, problem?: {detail: string, retry_after?: number}}} Result */

const LONGEST_BACKOFF_SECONDS = 3600;

/**
 * One result for each message, or none if the commons gave no answer.
 * @param {readonly Message[]} messages
 * @param {Env} env
 * @returns {Promise<Result[]>}
 */
async function forward(messages, env) {
  try {
    const reply = await fetch(new URL("/api/batch", env.CAIRN_SERVER), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ items: messages.map((message) => message.body) }),
      signal: AbortSignal.timeout(60_000),
    });
    if (!reply.ok) throw new Error(`${reply.status} ${await reply.text()}`);
    return /** @type {{results: Result[]}} */ (await reply.json()).results;
  } catch (error) {
    console.warn(`the batch will be sent again: ${error}`);
    return [];
  }
}

/** @type {ExportedHandler<Env>} */
export default {
  async queue({ messages }, env) {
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
