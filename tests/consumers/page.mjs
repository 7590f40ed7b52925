// node page.mjs SCENARIO PAGE SCREENSHOT_DIRECTORY
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [scenario, file, screenshots] = process.argv.slice(2);
const executablePath = execSync("command -v chromium").toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, offline: true });
const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith("file:") || faults.push(`fetched ${request.url()}`));

const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const flame = () => page.locator("#flame").innerText();
const shoot = (name) => page.screenshot({ path: `${screenshots}/page-${name}.png`, fullPage: true });
const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

/** Which tenths of the timeline have a tall bar in the colour of waiting. */
const tenthsWithWaiting = () =>
  page.evaluate(() => {
    const canvas = document.querySelector("#timeline canvas");
    const { data } = canvas.getContext("2d").getImageData(0, canvas.height * 0.6, canvas.width, 1);
    const { offsetLeft, offsetWidth } = document.querySelector("#timeline .u-over");
    const waiting = [...Array(canvas.width).keys()].filter((x) => data[4 * x] > 200 && data[4 * x + 2] < 100);
    return [...new Set(waiting.map((x) => Math.floor((10 * (x + 1 - offsetLeft)) / offsetWidth)))];
  });

const scenarios = {
  async explore() {
    await shows("h1", "STALLS FOUND");
    await shows("#findings .own", "BlobServer.download (BlobServer.java:17)");
    await shows("#selection", "30 safepoints");
    assert.match(await flame(), /BlobServer\.download[^]*Sort\.sum/);
    assert.deepEqual(await tenthsWithWaiting(), [1, 8, 9]);
    await shoot("light");

    await page.locator("#timeline").scrollIntoViewIfNeeded();
    const box = await page.locator("#timeline .u-over").boundingBox();
    await page.mouse.move(box.x + box.width * 0.75, box.y + 50);
    await page.mouse.down();
    await page.mouse.move(box.x + box.width * 0.95, box.y + 50, { steps: 4 });
    await page.mouse.up();
    await shows("#flame", /all stalls\s+270 ms/);
    assert.doesNotMatch(await flame(), /BlobServer/);
    await page.locator("#timeline .u-over").dblclick();
    await shows("#selection", "30 safepoints");

    await page.locator("#reset").focus();
    await page.keyboard.press("Tab");
    await page.keyboard.press("+");
    await shows("#flame", /all stalls\s+356 ms/);
    for (let step = 0; step < 4; step++) await page.keyboard.press("ArrowRight");
    await shows("#flame", /all stalls\s+270 ms/);
    await page.keyboard.press("0");
    await shows("#flame", /all stalls\s+626 ms/);
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    assert.doesNotMatch(await flame(), /Sort\.sum/);
    assert.match(await page.locator(":focus").innerText(), /pool-2-thread-\*/);

    const light = await paper();
    await page.locator("#theme").press("Enter");
    const dark = await paper();
    assert.notEqual(dark, light);
    await shoot("dark");
    await page.emulateMedia({ colorScheme: "dark" });
    await page.setViewportSize({ width: 420, height: 800 });
    await page.reload();
    assert.equal(await paper(), dark);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  },

  async hostile() {
    for (const part of ["#details", "#findings", "#flame", "#appendix"]) {
      await shows(part, '</script></pre><img src=x onerror="window.ran=1"><!--');
    }
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    await shoot("hostile");
  },

  async empty() {
    await shows("h1", "TOO LITTLE DATA");
    assert.equal(await page.locator("#explorer").isVisible(), false);
  },

  async million() {
    await shows("#selection", "1,000,000 safepoints");
    const loaded = await page.evaluate(() => performance.now());
    assert.deepEqual(await tenthsWithWaiting(), [6]);
    await shoot("million");
    await page.locator("#timeline").press("+");
    await shows("#selection", /: (499|500),\d+ safepoints/);
    const redraw = await page.evaluate(async () => {
      const start = performance.now();
      document.getElementById("reset").click();
      await new Promise(requestAnimationFrame);
      return performance.now() - start;
    });
    await page.locator("#worst button").first().click();
    await shows("#selection", /: [1-3] safepoints?, 9\d\d ms frozen/);
    console.log(`a million safepoints: shown in ${Math.round(loaded)} ms, redrawn in ${Math.round(redraw)} ms`);
  },
};

try {
  await page.goto(pathToFileURL(file).href);
  await scenarios[scenario]();
} finally {
  await browser.close();
  assert.deepEqual(faults, []);
}
