// A private commons, with the token as the password: read, attested, and closed to another site.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { base, heading, join, press, rest, sign, visit } from "./visitor.js";

const [token] = rest;

// With a password that is wrong, the browser gives up and shows the refusal.
await visit({ httpCredentials: { username: "grace", password: "wrong" } }, async (page) => {
  assert.equal((await page.goto("/")).status(), 401);
  assert.equal(await heading(page), "A reader's token is needed");
});

await visit({ httpCredentials: { username: "grace", password: token } }, async (page) => {
  const secret = await join(page, "Grace");
  await page.goto("/");
  await page.getByRole("searchbox").fill("charged");
  await press(page, "button", "Search");
  await press(page, "link", "Charged twice");
  const lesson = page.url();
  await press(page, "link", "Attest");
  await page.getByLabel("confirmed").check();
  await press(page, "button", "Preview");
  await sign(page, secret);
  await page.goto(lesson);
  assert.match(await page.locator("main").innerText(), /confirmed by Grace/);
  assert.deepEqual(await page.context().cookies(), []);

  const elsewhere = createServer((_, reply) => reply.end("Another site")).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const outcomes = () =>
    page.evaluate(async (url) => {
      const modes = ["cors", "no-cors"].map((mode) => fetch(url, { mode, credentials: "include" }));
      return (await Promise.allSettled(modes)).map(({ status }) => status);
    }, `${lesson}.md`);
  await page.goto(`http://127.0.0.1:${elsewhere.address().port}`);
  assert.notEqual(new URL(page.url()).origin, base);
  assert.deepEqual(await outcomes(), ["rejected", "rejected"]);
  elsewhere.close();
});
