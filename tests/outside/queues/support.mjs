// What the Node programs share: the variant, a mail client and a web front that enqueues.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export const SOUND = { faulty: false, sound: true }[process.env.VARIANT];
if (SOUND === undefined) throw new Error("set VARIANT to faulty or sound");

export async function mail(order, key) {
  const request = { method: "POST", body: order, headers: key ? { "Idempotency-Key": key } : {} };
  const response = await fetch(`${process.env.MAIL_URL}/send`, request);
  await response.text();
  if (!response.ok) throw new Error(`the mail service answered ${response.status}`);
}

// Gives each request's body to `enqueue`, and answers 202, or 500 if that throws.
export function serve(port, enqueue) {
  createServer(async (request, response) => {
    try {
      await enqueue(await text(request));
      response.statusCode = 202;
    } catch (error) {
      console.error(error);
      response.statusCode = 500;
    }
    response.end();
  }).listen(port, "127.0.0.1");
}
