// On the demo, wide and narrow: how far a reader must go for a design's SQL and for the first result.
// It is given the page of a lesson with a wide table and then a narrow one.
import assert from "node:assert/strict";
import { rest, visit } from "./visitor.js";

const MOST_TABS = 12;
// In pixels, by the window's width. Fonts differ between machines, so these leave some room.
const LOWEST_SQL = { 1280: 700, 375: 900 };

await visit({}, async (page) => {
  const { results } = await (await page.request.get("/api/records?tag=runnable&limit=100")).json();
  assert.ok(results.length > 10);
  const faults = [];

  for (const [width, lowest] of Object.entries(LOWEST_SQL)) {
    await page.setViewportSize({ width: Number(width), height: 800 });
    const tops = [];
    for (const { name } of results) {
      await page.goto(`/r/${name}`);
      tops.push(Math.round((await page.locator("#sql ~ pre").first().boundingBox()).y));
    }
    console.log(`${width} px: the SQL starts ${Math.min(...tops)} to ${Math.max(...tops)} px down`);
    if (Math.max(...tops) > lowest) faults.push(`the SQL is too low at ${width} px`);
    for (const folded of ["Key origin", "openssl pkeyutl"]) {
      if (await page.getByText(folded).isVisible()) faults.push(`${folded} is not folded`);
    }

    for (const path of ["/records", "/records?q=charged+twice"]) {
      await page.goto(path);
      let tabs = 0;
      while (tabs < 100 && (await page.locator(".result :focus").count()) === 0) {
        await page.keyboard.press("Tab");
        tabs += 1;
      }
      console.log(`${width} px: ${tabs} Tabs to the first result of ${path}`);
      if (tabs > MOST_TABS) faults.push(`too many Tabs on ${path} at ${width} px`);
      const feed = page.locator("main a[href^='/feed.atom']");
      if (!(await feed.isVisible()) || (await feed.boundingBox()).y > 800) faults.push(`no feed in view at ${width} px`);
    }
  }
  assert.deepEqual(faults, []);

  await page.goto(rest[0]);
  await page.waitForFunction(() => {
    const cues = [...document.querySelectorAll(".scroll")].map((box) => window.getComputedStyle(box, "::before"));
    return cues.map((cue) => cue.visibility).join() === "visible,hidden";
  });
});
