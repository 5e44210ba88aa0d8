// A visitor in headless Chromium, and the steps that several journeys share.
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { chromium } from "playwright-core";

export const [, , base, ...rest] = process.argv;

export async function visit(options, journey) {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await (await browser.newContext({ baseURL: base, ...options })).newPage();
    page.setDefaultTimeout(120_000);
    await journey(page);
  } finally {
    await browser.close();
  }
}

export async function press(page, role, name) {
  const loaded = page.waitForEvent("load");
  await page.getByRole(role, { name, exact: true }).first().click();
  await loaded;
}

export const heading = (page) => page.locator("h1").innerText();

export async function downloadSecret(page) {
  const started = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download the secret" }).click();
  return readFile(await (await started).path(), "utf8");
}

// Returns the secret.
export async function join(page, name) {
  await page.goto("/join");
  const secret = await downloadSecret(page);
  await page.getByLabel("Paste your saved secret").fill(secret);
  await page.getByLabel("Name (required)").fill(name);
  await press(page, "button", "Join");
  return secret;
}

export async function sign(page, secret) {
  await page.getByLabel("Secret", { exact: true }).fill(secret);
  await press(page, "button", "Publish");
}
