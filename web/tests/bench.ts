import { expect, type Page } from "@playwright/test";
import { button, type Reply, scriptBytes, sh, submit, test } from "./world";

test.use({
  settings: { PULLWRIGHT_CONTEXT_TOKENS: "10000000", PULLWRIGHT_MAX_COST: "1000", PULLWRIGHT_MAX_COST_PER_DAY: "1000" },
});

/** 500 events and 2,000 changed lines for each unit of size. */
function replies(size: number): Reply[] {
  const files = `for n in $(seq ${size * 4}); do seq 500 | sed 's|.*|export const value& = compute("item", &); // line &|' > file$n.ts; done`;
  const turns = Array.from({ length: size * 10 }, (_, turn): Reply => ({
    text: `Turn **${turn}** reads more of \`file1.ts\`.`,
    calls: Array.from({ length: 24 }, (_, call) => [
      "read_file",
      { path: "file1.ts", offset: turn + 1, limit: call + 1 },
    ]),
  }));
  return [sh(files), ...turns, submit()];
}

const percentile = (values: number[], share: number) =>
  Math.round(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN);

async function countEvents(page: Page, after = 0): Promise<number> {
  const response = await page.request.get(`${page.url().replace("/runs/", "/api/runs/")}/events?after=${after}`);
  const { length } = (await response.json()) as unknown[];
  return length ? countEvents(page, after + length) : after;
}

/** From the start of navigation until the diff's first line is drawn. */
async function openTime(page: Page) {
  await page.reload({ waitUntil: "commit" });
  const drawn = await page.waitForFunction(() => document.querySelector(".line") && performance.now());
  return Number(await drawn.jsonValue());
}

/** Scrolls down at 6,000 pixels a second. */
async function frameTimes(page: Page) {
  const frames = await page.evaluate(async () => {
    const times = [];
    scrollTo(0, 0);
    let last = await new Promise(requestAnimationFrame);
    while (times.length < 300) {
      scrollBy(0, 100);
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times;
  });
  return `median ${percentile(frames, 0.5)} ms, 95th percentile ${percentile(frames, 0.95)} ms, worst ${percentile(frames, 1)} ms`;
}

test("a large run, against one a tenth its size", async ({ page, world }) => {
  async function measure(size: number) {
    await world.ask("issue", { number: 10 + size, title: `Size ${size}`, body: "" });
    await world.run(replies(size), 10 + size);
    await expect(button(page, "Create pull request")).toBeVisible({ timeout: 600_000 });
    await expect(page.getByText("unfinished")).toBeHidden();
    const events = await countEvents(page);
    const times = [];
    while (times.length < 5) times.push(await openTime(page));
    const median = percentile(times, 0.5);
    console.log(`${events} events, ${size * 2000} lines: opens in ${median} ms (median of 5)`);
    return median;
  }
  const [small, large] = [await measure(1), await measure(10)];
  console.log(`Ratio: ${(large / small).toFixed(1)}`);
  console.log(`Frames, diff: ${await frameTimes(page)}`);
  await button(page, "Activity").click();
  console.log(`Frames, activity: ${await frameTimes(page)}`);
  console.log(`JavaScript: ${Math.round((await scriptBytes(page)) / 1000)} kB after gzip`);
  expect(large / small).toBeLessThan(10);
});
