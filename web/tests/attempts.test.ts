import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { inspectState } from "./inspect";
import { ask, button, link, region, sh, submit, test, together } from "./world";

const CHECK = "grep -q '^[1-9]' port.txt && echo ok 1 - port || echo not ok 1 - port";
const PROVEN = together(
  sh(`echo 1 > port.txt; mkdir tests; echo "${CHECK}" > tests/port.sh`),
  submit({ title: "With a test", test_command: "bash tests/port.sh" }),
);
const untested = (port: number) => together(sh(`echo ${port} > port.txt`), submit({ title: `Use ${port}` }));

test("attempts are followed one at a time, compared, and any is answered, revised or approved", async ({
  page,
  world,
}) => {
  const cards = page.getByRole("group", { name: "Attempts" }).getByRole("button");
  const added = region(page, "Changes").locator(".add");
  // Which attempt gets which reply is left to chance.
  await world.script(...["Thought A.", "Thought B.", "Thought C."].map(world.hold));
  await world.script(PROVEN, untested(2), ask("Is 80 allowed?", ["Yes", "No"]));
  await world.signIn();
  await link(page, "New run").click();
  await page.getByLabel("Repository").fill("acme/widgets#7");
  await page.getByLabel("Attempts (optional)").fill("3");
  await button(page, "Start").click();

  await expect(cards).toHaveCount(3);
  const thoughts = new Set<string>();
  for (const card of await cards.all()) {
    await card.click();
    await expect(page.getByLabel("Running")).toHaveCount(1);
    thoughts.add(await page.getByText(/^Thought/).innerText());
  }
  expect(thoughts.size).toBe(3);
  await page.getByLabel("Attempt to follow").selectOption("Attempt 1");
  await expect(cards.first()).toHaveAttribute("aria-pressed", "true");
  await inspectState(page, "attempts-working");
  world.release();

  const chosen = cards.filter({ hasText: "Chosen" });
  await expect(chosen).toHaveText(/proven.*2 files \+2 −1.*\$0\.\d\d · claude/);
  await expect(chosen).toHaveAttribute("aria-pressed", "true");
  await expect(page.getByRole("heading", { name: "With a test" })).toBeVisible();
  await inspectState(page, "attempts");

  await world.script(untested(80));
  await cards.filter({ hasText: "No solution" }).click();
  await expect(region(page, "Question")).toContainText("Is 80 allowed?");
  await inspectState(page, "attempt-asks");
  await button(page, "Yes").click();
  await expect(cards.filter({ hasText: "untested" })).toHaveCount(2);
  await expect(added).toHaveText(["80"]);
  await expect(page.getByLabel("Version"), "solutions are numbered within an attempt").toBeHidden();

  await world.script(untested(81));
  await page.getByPlaceholder(/What should change in attempt \d/).fill("One higher.");
  await button(page, "Request changes").click();
  await expect(added).toHaveText(["81"]);
  await expect(page.getByLabel("Version").locator("option")).toHaveCount(2);

  // A question of one attempt is not another's, and holds none up.
  await world.script(ask("How much higher?"));
  await page.getByLabel("Message to the agent").fill("Higher still.");
  await button(page, "Request changes").click();
  await expect(region(page, "Question")).toContainText("How much higher?");
  await cards.filter({ hasText: "untested" }).and(page.locator("[aria-pressed=false]")).click();
  await expect(added).toHaveText(["2"]);
  await expect(region(page, "Proof")).toContainText(/passes the tests of 1 independent attempt/);
  const download = page.waitForEvent("download");
  await link(page, "Download patch").click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain("+2\n");
  await button(page, "Create pull request").click();
  await expect(link(page, "View pull request")).toBeVisible();
  const [pull] = await world.pulls();
  expect(pull?.title).toBe("Fix #7: Use 2");
  expect(await world.ask("git", { args: ["show", `${pull?.head ?? ""}:port.txt`] })).toBe("2");

  await page.reload();
  await expect(cards.filter({ hasText: "Published" })).toHaveAttribute("aria-pressed", "true");
  await expect(added).toHaveText(["2"]);
  await cards.filter({ hasText: "proven" }).click();
  await expect(region(page, "Solution")).toContainText(/With a test.*This attempt was not published/);
});
