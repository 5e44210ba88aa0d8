// With JavaScript off: join, make a mistake in a schema, mend it, and submit it twice.
// Prints the record's name.
import assert from "node:assert/strict";
import { heading, join, press, sign, visit } from "./visitor.js";

await visit({ javaScriptEnabled: false }, async (page) => {
  const secret = await join(page, "Ada");
  assert.equal(await heading(page), "Published");

  await press(page, "link", "Publish a lesson");
  await press(page, "link", "Dedup schema");
  const body = "\nOne row for each order.\n\n    INSERT <here>\n";
  await page.getByLabel("Title").fill("Café orders, once");
  await page.getByLabel("Body").fill(body);
  await page.getByLabel("Key (required)").fill("order id");
  await page.getByLabel("Gate", { exact: true }).selectOption("unique-constraint");
  await page.getByLabel("Retention").fill("24");
  await page.getByLabel("Tags").fill("Orders, billing");
  await press(page, "button", "Preview");

  assert.match(await page.title(), /^Error: /);
  assert.match(await page.getByRole("alert").innerText(), /Retention: .*a bare number is ambiguous/);
  assert.equal(await page.getByLabel("Body").inputValue(), body);
  assert.equal(await page.getByLabel("Gate", { exact: true }).inputValue(), "unique-constraint");
  await page.getByLabel("Retention").fill("24 hours");
  await press(page, "button", "Preview");
  const [name] = (await page.locator("main").innerText()).match(/[0-9a-f]{64}/);

  await sign(page, secret);
  assert.equal(await heading(page), "Published");
  const receipt = await page.locator("pre").innerText();
  assert.equal(JSON.parse(receipt).name, name);

  await page.goBack();
  await sign(page, secret);
  assert.match(await heading(page), /nothing changed/);
  assert.equal(await page.locator("pre").innerText(), receipt);

  await press(page, "link", "Read the record");
  assert.equal(await heading(page), "Café orders, once");
  console.log(name);
});
