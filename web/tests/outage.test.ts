import { expect, type WebSocketRoute } from "@playwright/test";
import { button, FIX, link, test } from "./world";

test("while the API answers 503 the page says so, and then recovers by itself", async ({ page, world }) => {
  let [away, slow] = [false, false];
  let socket: WebSocketRoute | undefined;
  await page.clock.install();
  await page.routeWebSocket(/\/ws\//, (route) => (away ? route.close() : (socket = route).connectToServer()));
  await page.route(/\/api\/|\/auth\/session/, async (route) => {
    if (!away) return route.continue();
    // The server waits for its database first, for longer than the list waits between loads.
    if (slow) await page.clock.fastForward(6000);
    await route.fulfill({ status: 503, json: { message: "The database does not answer" } });
  });
  const notice = page.getByText("The server is unavailable for now. The database does not answer");
  /** Skips the page's pauses between its tries. */
  async function untilNotice(visible: boolean) {
    await expect(async () => {
      await page.clock.fastForward(5000);
      await expect(notice).toBeVisible({ visible, timeout: 300 });
    }).toPass({ intervals: [0] });
  }
  async function outage(meanwhile: () => unknown) {
    away = true;
    await meanwhile();
    await untilNotice(true);
    away = false;
    await untilNotice(false);
  }
  await world.run(FIX);
  await expect(button(page, "Create pull request")).toBeVisible();

  await outage(() => page.reload());
  await expect(button(page, "Create pull request")).toBeVisible();
  await outage(() => socket?.close());
  await button(page, "Create pull request").click();
  await expect(link(page, "View pull request")).toBeVisible();

  await link(page, "Runs").click();
  await expect(page.locator(".run-row")).toHaveCount(1);
  await outage(() => (slow = true));
  await expect(page.getByRole("banner")).toContainText("maintainer");
});
