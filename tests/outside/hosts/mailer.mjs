// Sends a receipt for an order. The faulty handler records it only afterwards.
import fs from "node:fs";
import http from "node:http";

import nodemailer from "nodemailer";

const transport = nodemailer.createTransport({
  host: process.env.MAIL_HOST,
  port: Number(process.env.MAIL_PORT),
  requireTLS: true,
  auth: { user: "shop", pass: "hunter2" },
});

async function handle(handler, order) {
  if (fs.existsSync(order)) return;
  if (handler === "sound") fs.mkdirSync(order);
  const text = "Your code is swordfish";
  await transport.sendMail({ from: "shop@shop.test", to: "ada@shop.test", subject: `Reçu n° ${order}`, text });
  fs.mkdirSync(order, { recursive: true });
}

http
  .createServer(async (request, response) => {
    const handled = handle(...request.url.split("/").slice(1));
    response.writeHead(await handled.then(() => 204).catch(() => 503)).end();
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
