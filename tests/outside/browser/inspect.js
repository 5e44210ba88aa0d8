// Checks each page given, and those that only a form leads to, with axe-core: wide and light, then
// narrow and dark. With SCREENSHOTS set to a folder, it also saves a picture of each.
import assert from "node:assert/strict";
import axe from "axe-core";
import { press, rest as paths, visit } from "./visitor.js";

const looks = [
  { viewport: { width: 1100, height: 800 }, colorScheme: "light" },
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
];
const faults = [];

for (const look of looks) {
  // The pages forbid scripts, so the test lifts that to inject its own.
  await visit({ ...look, bypassCSP: true }, async (page) => {
    let count = 0;
    const inspect = async () => {
      const place = `${page.url()} at ${look.viewport.width} px`;
      if (process.env.SCREENSHOTS) {
        const path = `${process.env.SCREENSHOTS}/${look.viewport.width}-${count++}.png`;
        await page.screenshot({ path, fullPage: true });
      }
      await page.evaluate(axe.source);
      const { violations, passes } = await page.evaluate(() => window.axe.run());
      assert.ok(passes.length > 0, place);
      faults.push(...violations.map(({ id, nodes }) => `${place}: ${id}: ${nodes[0].html}`));
      if (await page.evaluate(() => document.documentElement.scrollWidth > window.innerWidth)) {
        faults.push(`${place}: scrolls sideways`);
      }
    };

    for (const path of paths) {
      await page.goto(path);
      await inspect();
    }
    await page.goto("/publish/postmortem");
    await press(page, "button", "Preview");
    await inspect();
    await page.getByLabel("Title").fill("A customer was billed twice");
    await page.getByLabel("Body").fill("The webhook was retried, and the charge ran again.");
    await press(page, "button", "Preview");
    await inspect();
    await press(page, "button", "Publish");
    await inspect();
    await page.goto("/verify");
    await page.getByLabel("Paste it").fill(await (await page.request.get(`${paths[0]}.json`)).text());
    await press(page, "button", "Verify");
    await inspect();
  });
}
assert.deepEqual(faults, []);
