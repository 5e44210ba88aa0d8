// With JavaScript off, on the demo: from a search to a postmortem to its fix, attested and revised.
import assert from "node:assert/strict";
import { heading, join, press, sign, visit } from "./visitor.js";

await visit({ javaScriptEnabled: false }, async (page) => {
  const follow = async (link) => press(page, "link", await link.first().innerText());
  const text = () => page.locator("main").innerText();
  const secret = await join(page, "Grace");

  await page.goto("/");
  await page.getByRole("searchbox").fill("customer billed twice");
  await press(page, "button", "Search");
  await follow(page.locator(".result", { hasText: "Postmortem ·" }).locator("h2 a"));
  assert.equal(await page.locator(".kind").innerText(), "Postmortem");
  await follow(page.locator("section", { hasText: "What would have prevented it" }).locator("li > a"));
  assert.equal(await page.locator(".kind").innerText(), "Dedup schema");
  const [fix, title] = [page.url(), await heading(page)];

  await press(page, "link", "Attest");
  await page.getByLabel("confirmed").check();
  await page.getByLabel("Body").fill("It held through a week of retries.");
  await press(page, "button", "Preview");
  await sign(page, secret);
  await page.goto(fix);
  assert.match(await text(), /confirmed by Grace[^]*It held through a week of retries/);

  await press(page, "link", "Revise");
  assert.equal(await page.getByLabel("Title").inputValue(), title);
  await page.getByLabel("Retention").fill("400 days");
  await press(page, "button", "Preview");
  await sign(page, secret);
  await page.goto(fix);
  assert.match(await text(), /proposed revision/);
  await press(page, "link", "What changed");
  assert.match(await page.locator("ins").first().innerText(), /^\+ 400d/);
  assert.deepEqual(await page.locator("main h2").allInnerTexts(), ["Retention", "Supersedes"]);
});
