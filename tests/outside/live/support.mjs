// What the Node handlers share.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

// A refusal throws an error that has the response's `status`.
export async function charge(order, key) {
  const request = { method: "POST", body: order, headers: key ? { "Idempotency-Key": key } : {} };
  const response = await fetch(`${process.env.PAYMENTS_URL}/charges`, request);
  const body = await response.text();
  if (!response.ok) throw Object.assign(new Error(body), { status: response.status });
}

// The path names a handler, which gets the body and gives a status. An error answers 500.
export function serve(handlers) {
  createServer(async (request, response) => {
    try {
      response.statusCode = (await handlers[request.url.slice(1)](await text(request))) ?? 200;
    } catch (error) {
      console.error(error);
      response.statusCode = 500;
    }
    response.end();
  }).listen(process.argv[2], "127.0.0.1");
}
