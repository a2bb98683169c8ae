import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page, test } from "@playwright/test";

export const PHONE = { width: 375, height: 740 };
export const DESKTOP = { width: 1280, height: 1030 };
const { EVERY_LOOK } = process.env;

/** Checks that the page is accessible, by all rules or by those given, and that it fits its window. */
async function inspect(page: Page, name: string, rules?: string[]) {
  if (EVERY_LOOK) await page.screenshot({ path: test.info().outputPath(`${name}.png`) });
  // Loading axe again, and describing the elements that pass, would take longer than the checks.
  const axeSource = (await page.evaluate(() => "axe" in window)) ? ";" : undefined;
  const axe = new AxeBuilder({ page, axeSource }).setLegacyMode();
  const { violations } = await axe.options({ resultTypes: ["violations"], ...(rules && { runOnly: rules }) }).analyze();
  const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  expect.soft(faults, name).toEqual([]);
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name).toBe(true);
}

/** Inspects the page light and dark, on a desktop and a phone. With `EVERY_LOOK` set, it leaves their pictures. */
export async function inspectEveryLook(page: Page, name: string) {
  const usual = page.viewportSize() ?? DESKTOP;
  for (const [device, size] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
    await page.setViewportSize(size);
    await inspect(page, `${name}-${device}-light`);
    if (device === "phone" && !EVERY_LOOK) continue;
    // Only the colours differ.
    await page.emulateMedia({ colorScheme: "dark" });
    await inspect(page, `${name}-${device}-dark`, ["color-contrast", "link-in-text-block"]);
    await page.emulateMedia({ colorScheme: "light" });
  }
  await page.setViewportSize(usual);
}

/** Inspects a state that a story passes through: as it is, or in every look with `EVERY_LOOK` set. */
export const inspectState = EVERY_LOOK ? inspectEveryLook : inspect;
