import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page, test } from "@playwright/test";

export const PHONE = { width: 375, height: 740 };

/** Checks that the page is accessible and fits its window, and leaves its picture in `test-results`. */
export async function inspect(page: Page, name: string) {
  await page.screenshot({ path: test.info().outputPath(`${name}.png`) });
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  expect.soft(faults, name).toEqual([]);
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name).toBe(true);
}

/** Inspects a state that a story passes through. With `EVERY_LOOK` set: light and dark, on a desktop and a phone. */
export async function inspectState(page: Page, name: string) {
  if (!process.env.EVERY_LOOK) return inspect(page, name);
  const usual = page.viewportSize() ?? PHONE;
  for (const [device, size] of Object.entries({ desktop: { width: 1280, height: 900 }, phone: PHONE })) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await inspect(page, `${name}-${device}-${colorScheme}`);
    }
  }
  await page.setViewportSize(usual);
}
