// Leave a form that was refused, and come back to it with the Back button.
import assert from "node:assert/strict";
import { press, visit } from "./visitor.js";

await visit({ javaScriptEnabled: false }, async (page) => {
  const body = "It ran twice.";
  await page.goto("/publish/postmortem");
  await page.getByLabel("Body").fill(body);
  await press(page, "button", "Preview");
  assert.match(await page.title(), /^Error/);

  const opened = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "get a hosted one" }).click();
  await (await opened).close();
  await press(page, "link", "Lessons");
  await page.goBack();
  assert.equal(await page.getByLabel("Body").inputValue(), body);

  await page.getByLabel("Title").fill("Billed twice");
  await press(page, "button", "Preview");
  const secret = page.getByLabel("Secret", { exact: true });
  await secret.fill("cairn-secret-mistyped");
  await press(page, "button", "Publish");
  await press(page, "link", "Lessons");
  await page.goBack();
  assert.match(await page.title(), /^Error: Preview of Billed twice/);
  assert.equal(await secret.inputValue(), "");
});
