// On a phone: save the secret, leave, come back and join. Then publish with Enter, and find one's page.
import assert from "node:assert/strict";
import { downloadSecret, heading, press, visit } from "./visitor.js";

await visit({ javaScriptEnabled: false, viewport: { width: 360, height: 740 } }, async (page) => {
  await page.goto("/join");
  const secret = await downloadSecret(page);
  const shown = page.locator("#secret");
  assert.equal(await shown.innerText(), secret.trim());
  const { x, width } = await shown.boundingBox();
  assert.ok(x + width <= 360);

  await press(page, "link", "Lessons");
  await page.goBack();
  await page.getByLabel("Paste your saved secret").fill(secret);
  await page.getByLabel("Name (required)").fill("Grace");
  await press(page, "button", "Join");
  if (/^Error/.test(await page.title())) await press(page, "button", "Join");
  assert.equal(await heading(page), "Published");

  const enter = async (label, text) => {
    const loaded = page.waitForEvent("load");
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
    await loaded;
  };
  await page.goto("/publish/postmortem?title=By+Enter&body=It+ran+twice.");
  await press(page, "button", "Preview");
  await enter("Secret", secret);
  assert.equal(await heading(page), "Published");

  await press(page, "link", "Keys");
  await enter("Secret", secret);
  assert.match(await heading(page), /^Grace/);
});
