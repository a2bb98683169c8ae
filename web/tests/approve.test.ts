import { expect, type Page } from "@playwright/test";
import { inspectState } from "./inspect";
import { button, FIX, link, region, sh, submit, test } from "./world";

const publish = (page: Page) => button(page, "Create pull request");

async function requestChanges(page: Page, text: string) {
  await page.getByPlaceholder("What should change?").fill(text);
  await button(page, "Request changes").click();
}

test("a question is answered, comments revise, and edits are kept to the end", async ({ page, browser, world }) => {
  const revised = submit({ title: "Start at 1024", summary: "Low ports are refused." });
  await world.run([
    sh("echo 1 > port.txt; echo kept > notes.txt"),
    submit({ summary: "Thanks, @alice." }),
    { text: "Because a port has 16 bits." },
    world.hold(""),
    sh("echo 1024 > port.txt"),
    revised,
  ]);
  const solution = region(page, "Solution");
  await expect(solution.locator(".markdown code"), "the model's words are shown as they go out").toHaveText("@alice");

  const description = "Closes #12, for @bob.\n\n![shot](https://example.invalid/shot.png)";
  await button(page, "Edit details").click();
  await page.getByLabel("Title").fill("Mind the port");
  await page.getByLabel("Title").press("Enter");
  await page.getByLabel("Title").press("Control+Enter");
  await page.getByLabel("Description").fill(description);
  await page.getByLabel("Commit message").fill("My message");
  await page.getByLabel("Draft").check();
  await requestChanges(page, "Why 65535?");
  await expect(region(page, "Answer")).toHaveText(/Why 65535\?.*16 bits.*Solution 1 is unchanged/);
  await expect(region(page, "Answer")).toBeInViewport();
  await expect(solution.getByRole("heading")).toHaveText("Mind the port");
  expect(await world.pulls()).toEqual([]);
  await inspectState(page, "answer");

  const file = page.locator(".file", { hasText: "port.txt" });
  await file.getByLabel("Comment on line 1").click();
  await page.keyboard.type("Start at 1024.");
  await file.getByLabel("Comment on removed line 1").click();
  await page.keyboard.type("Who used this?");
  await page.reload();
  await expect(page.getByText("2 comments to send")).toBeInViewport();
  await file.scrollIntoViewIfNeeded();
  await inspectState(page, "comments");
  await button(page, "Request changes").click();
  await expect(page.getByLabel("Running")).toBeVisible();
  expect(await world.ask("lastPrompt")).toContain(
    "On port.txt, line 1:\\n> 1\\nStart at 1024.\\n\\nOn port.txt, removed line 1:\\n> 0\\nWho used this?",
  );
  await page.getByRole("button", { name: "Solution" }).click();
  await expect(page.getByText("Solution 1 is from before your request")).toBeVisible();
  await expect(publish(page)).toBeHidden();
  world.release();

  const added = region(page, "Changes").locator(".add");
  await expect(added).toHaveText(["kept", "1024"]);
  await button(page, "Since solution 1").click();
  await expect(region(page, "Changes").locator(".del, .add")).toHaveText(["1", "1024"]);
  await page.evaluate(() => scrollTo(0, 0));
  await inspectState(page, "clash");
  await page.getByLabel("Version").selectOption("Solution 1 of 2");
  await expect(page.getByText("Solution 1 was replaced")).toBeVisible();
  await expect(added).toHaveText(["kept", "1"]);
  await expect(publish(page)).toBeHidden();

  // Another browser has the edits, and the choice.
  const other = await browser.newPage();
  await world.signIn(other);
  await other.goto(page.url());
  const clash = (field: string) => other.getByRole("status").filter({ hasText: `changed the ${field}` });
  await expect(publish(other)).toBeDisabled();
  await expect(other.getByLabel("Draft")).toBeChecked();
  await clash("title").getByText("Take the model’s").click();
  await clash("description").getByText("Keep mine").click();
  await publish(other).click();
  await expect(link(other, "View pull request")).toBeVisible();
  await other.close();

  const [pull] = await world.pulls();
  expect(pull).toMatchObject({ title: "Fix #7: Start at 1024", draft: true });
  expect(pull?.body).toContain(`## Summary\n\n${description}\n\n## Test plan`);
  await page.reload();
  await expect(solution.locator(".words")).toHaveText(
    /^Fix #7: Start at 1024Closes #12, for @bob\..*Opened as a draft\.CommitMy messageBranch/s,
  );
  await expect(solution.locator(".markdown code")).toHaveCount(0);
});

test.describe(() => {
  test.use({ settings: { PULLWRIGHT_MAX_TURNS: "1" }, viewport: { width: 1280, height: 480 } });
  test("a publish that fails says why by its button, and the page agrees with the commit", async ({ page, world }) => {
    await world.run(FIX);
    const error = page.getByRole("alert");
    const warning = page.getByText("The work is unfinished.");
    await button(page, "Edit details").click();
    await page.getByLabel("Branch").fill("trunk");
    await publish(page).click();
    await expect(error).toContainText("The branch trunk exists already. Approve with another name for the branch.");

    await world.ask("refusePushes", { message: "Closed for the holidays" });
    await button(page, "Edit details").click();
    await page.getByLabel("Branch").fill("refused");
    await publish(page).click();
    await expect(error).toContainText("Closed for the holidays");
    await expect(error).toBeInViewport();
    await expect(publish(page)).toBeInViewport();
    await expect(warning).toBeVisible();
    await inspectState(page, "refused");

    await world.ask("refusePushes");
    await world.ask("fail", { method: "POST", path: "/pulls", status: 422, times: 1 });
    await button(page, "Edit details").click();
    await page.getByLabel("Branch").fill("");
    await page.getByLabel("Commit message").fill("First message");
    await publish(page).click();
    await expect(error).toContainText("cannot open a pull request");
    const branch = await world.ask("git", {
      args: ["branch", "--list", "swe/*", "refused", "--format=%(refname:short)"],
    });
    expect(branch).toMatch(/^swe\/issue-7-\d+$/);

    await button(page, "Edit details").click();
    await expect(page.getByLabel("Commit message")).not.toBeEditable();
    await expect(page.getByLabel("Commit message")).toHaveValue("First message");
    expect(await world.ask("git", { args: ["log", "-1", "--format=%s", branch] })).toBe("First message");
    await inspectState(page, "pushed");
    await button(page, "Cancel run").click();
    await button(page, "Yes, cancel").click();
    await expect(page.getByText(`Its branch ${branch} is left on GitHub`)).toBeVisible();
  });
});
