import { expect } from "@playwright/test";
import { inspectState, PHONE } from "./inspect";
import { watchNotifications } from "./notifications";
import { button, FIX, link, loseNextReply, region, test } from "./world";

test("a restart cuts a command off, and a run behind it says what it waits for", async ({ page, world }) => {
  await world.run([world.hold(""), world.hold(""), ...FIX]);
  await expect(page.getByLabel("Running")).toBeVisible();
  const first = page.url();
  await page.goto(await world.start({ repo_url: "acme/widgets#7" }));
  await expect(page.getByText("Waiting for another run on #7")).toBeVisible();
  await inspectState(page, "behind");
  await link(page, "another run").click();
  await expect(page).toHaveURL(first);

  await world.restart();
  await expect(page.locator(".call summary")).toHaveText([
    /Cut off\. The server or terminal that ran it stopped/,
    /released$/,
  ]);
  await expect(page.getByLabel("Running")).toHaveCount(1);
  await inspectState(page, "cut-off");
});

test("lost replies and a silent connection cost nothing, and the tab calls when it waits", async ({ page, world }) => {
  let isSilent = false;
  await page.clock.install();
  await page.routeWebSocket(/\/ws\//, (socket) => {
    socket.connectToServer().onMessage((message) => isSilent || socket.send(message));
  });
  const notifications = await watchNotifications(page);
  await world.script(world.hold(""), ...FIX);
  await world.signIn();
  await link(page, "New run").click();
  await page.getByLabel("Repository").fill("acme/widgets#7");
  await loseNextReply(page, "**/api/runs");
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await page.reload();
  await button(page, "Start").click();
  await expect(page.getByLabel("Running")).toBeVisible();
  expect(await world.runs()).toHaveLength(1);

  await loseNextReply(page, "**/revise");
  await page.getByLabel("Message to the agent").fill("Mind the docs.");
  await button(page, "Send").click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await expect(region(page, "Activity").getByText("Mind the docs.")).toBeVisible();

  isSilent = true;
  await page.clock.runFor(60_000);
  await expect(page.getByText("No connection. The run may have moved on.")).toBeVisible();
  await expect(page).toHaveTitle(/^Not connected/);
  await inspectState(page, "silent");
  isSilent = false;
  await expect(async () => {
    await page.clock.fastForward(30_000);
    await expect(page.getByText("Working…")).toBeVisible({ timeout: 1000 });
  }).toPass();
  await expect(page.getByRole("alert")).toBeHidden();

  await button(page, "Send").click();
  await expect(page.getByLabel("Message to the agent")).toBeEmpty();
  // The same words, typed anew after a lost reply, are a new message.
  await loseNextReply(page, "**/revise");
  await page.getByLabel("Message to the agent").fill("Go on.");
  await button(page, "Send").click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await page.getByLabel("Message to the agent").clear();
  await page.getByLabel("Message to the agent").fill("Go on.");
  await button(page, "Send").click();
  await expect(region(page, "Activity").getByText("Go on.")).toHaveCount(2);

  await page.getByLabel("Notify me").click();
  await expect(page.getByLabel("Notify me")).toBeChecked();
  world.release();
  await expect(page).toHaveTitle(/^● Needs approval/);
  await expect.poll(notifications).toEqual(["Needs approval: Port 0 is accepted"]);
  expect((await world.ask("lastPrompt")).match(/Mind the docs/g)).toHaveLength(1);
});

test.describe(() => {
  test.use({ viewport: PHONE });
  test("on a phone the plan, the cost and Cancel stay in reach", async ({ page, world }) => {
    const items = [{ text: "Change the port", done: false }];
    await world.run([{ calls: [["update_plan", { items }]] }, world.hold(`Top.${"\n\nMore.".repeat(60)}`)]);
    await expect(page.getByLabel("Running")).toBeInViewport();
    await expect(page.getByText("Top.")).not.toBeInViewport();
    await expect(page.getByText("Cost")).toBeInViewport();
    await expect(button(page, "Cancel run")).toBeInViewport();
    await button(page, "Plan 0/1").click();
    await expect(region(page, "Plan").getByText("Change the port")).toBeInViewport();
    await inspectState(page, "bar");
  });
});
