// Calls each provider once for an order, with its own client and at its default host.
import assert from "node:assert";
import https from "node:https";
import { rootCertificates } from "node:tls";

import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import sendgrid from "@sendgrid/mail";
import { WebClient } from "@slack/web-api";
import nodemailer from "nodemailer";
import Stripe from "stripe";
import twilio from "twilio";

const order = process.argv[2];
const url = (client) => `https://api.shop.test/${client}/${order}`;
const mail = { from: "a@shop.test", to: "b@shop.test", subject: "Receipt", text: order };

assert.match((await new Stripe("sk_test_none").charges.create({ description: order })).id, /^ch_/);
const QueueUrl = "https://sqs.eu-west-1.amazonaws.com/1/jobs";
await new SQSClient().send(new SendMessageCommand({ QueueUrl, MessageBody: order }));
await new S3Client().send(new PutObjectCommand({ Bucket: "invoices", Key: order, Body: "paid" }));
await twilio("AC1", "none").messages.create({ to: "+15550100", from: "+15550101", body: order });
sendgrid.setApiKey("SG.none");
await sendgrid.send(mail);
await new WebClient("none").chat.postMessage({ channel: "orders", text: order });

assert((await fetch(url("fetch"), { method: "POST" })).ok);
assert((await fetch(url("plain").replace("https", "http"), { method: "POST" })).ok);
await new Promise((resolve) => {
  const options = { method: "POST", ca: rootCertificates.slice(0, 1) };
  https.request(url("own-roots"), options, (reply) => reply.resume().on("end", resolve)).end();
});

for (const port of [587, 465]) {
  const server = { host: "smtp.sendgrid.net", port, auth: { user: "apikey", pass: "hunter2" } };
  const transport = nodemailer.createTransport({ ...server, requireTLS: true });
  await transport.sendMail({ ...mail, to: `${port}@shop.test` });
}
