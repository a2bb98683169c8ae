import { expect } from "@playwright/test";
import { inspectState } from "./inspect";
import { button, FIX, link, test, TOKEN } from "./world";

test("each failed sign-in says why", async ({ page, world }) => {
  await world.ask("signInAs", { login: null });
  await world.signIn();
  await expect(page.getByRole("alert")).toContainText("You declined");
  await world.ask("signInAs", { login: "stranger" });
  await link(page, "Sign in with GitHub").click();
  await expect(page.getByRole("alert")).toContainText("not allowed");

  await world.ask("signInAs", { login: "maintainer" });
  const callback = page.waitForRequest(/\/auth\/github\/callback/);
  await link(page, "Sign in with GitHub").click();
  await button(page, "Sign out").click();
  await expect(link(page, "Sign in with GitHub")).toBeVisible();
  await page.goto((await callback).url());
  await expect(page.getByRole("alert")).toContainText("already used");

  for (const [token, answer] of [
    ["wrong", "not the operator’s token"],
    [TOKEN, "No runs yet"],
  ] as const) {
    await page.getByText("I operate this server").click();
    await page.getByLabel("Operator’s token").fill(token);
    await button(page, "Sign in as operator").click();
    await expect(page.getByText(answer)).toBeVisible();
  }
});

test("a revoked token leads to sign-in, and back to the run", async ({ page, world }) => {
  await world.run(FIX);
  await expect(button(page, "Create pull request")).toBeVisible();
  const url = page.url();
  await world.ask("revoke", { login: "maintainer" });
  await button(page, "Create pull request").click();
  await link(page, "Sign in with GitHub").click();
  await expect(button(page, "Create pull request")).toBeVisible();
  expect(page.url()).toBe(url);
});

test("a reader watches, and cannot act", async ({ page, context, world }) => {
  await world.run(FIX);
  const url = page.url();
  await world.ask("collaborator", { login: "reader", role: "read" });
  await world.ask("signInAs", { login: "reader" });
  await context.clearCookies();
  await world.signIn();
  await page.goto(url);
  await expect(page.getByText("1 file changed")).toBeVisible();
  await expect(page.getByText("takes write access")).toBeVisible();
  await expect(page.getByRole("button", { name: /Create|Cancel|Request/ })).toHaveCount(0);
  await page.goto(`${world.url}/runs/unknown`);
  await expect(page.getByText("Nothing is here")).toBeVisible();
});

test.describe(() => {
  test.use({
    settings: {
      ANTHROPIC_API_KEY: undefined,
      GITHUB_TOKEN: undefined,
      GITHUB_CLIENT_ID: undefined,
      GITHUB_CLIENT_SECRET: undefined,
      PULLWRIGHT_ALLOWED_USERS: undefined,
    },
  });
  test("a first start, also on localhost, leads to a true set-up, which creates the App", async ({ page, world }) => {
    await page.goto(`${world.url.replace("127.0.0.1", "localhost")}/auth/token?token=${TOKEN}`);
    await link(page, "Finish the set-up").click();
    await expect(page).toHaveURL(`${world.url}/setup`);
    await expect(page.getByText("ANTHROPIC_API_KEY")).toBeVisible();
    await expect(page.getByText("nobody but the operator may sign in")).toContainText("PULLWRIGHT_ALLOWED_USERS");
    await expect(page.getByText("no GITHUB_TOKEN")).toBeVisible();
    await expect(page.getByText(/gh auth|--task|user\.name/)).toHaveCount(0);
    await inspectState(page, "set-up");

    // The session ends while the operator is on GitHub.
    await page.route("**/settings/apps/new*", async (route) => {
      await page.context().clearCookies({ name: "pullwright" });
      await route.continue();
    });
    await button(page, "Create the App on GitHub").click();
    await expect(page.getByRole("alert")).toContainText("so that its keys are stored");
    await page.getByLabel("Operator’s token").fill(TOKEN);
    await button(page, "Sign in as operator").click();
    await expect(link(page, "Install the App")).toHaveAttribute("href", /github-apps\/pullwright/);
    await button(page, "Sign out").click();
    await link(page, "Sign in with GitHub").click();
    await expect(page.getByRole("alert")).toContainText("not allowed");
    await world.signInAsOperator();
    await world.signIn();
    await expect(page.getByRole("banner")).toContainText("maintainer");
  });
});
