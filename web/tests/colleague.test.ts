import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { inspectState } from "./inspect";
import { watchNotifications } from "./notifications";
import { ask, button, FIX, link, region, sh, submit, submitPlan, test, together } from "./world";

const CHECK = "grep -q '^[1-9]' port.txt && echo ok 1 - port || echo not ok 1 - port\n";

test("a question, a plan and an edit by hand lead to a pull request, through a kill", async ({ page, world }) => {
  const notifications = await watchNotifications(page);
  const box = page.getByLabel("Message to the agent");
  await world.script(
    ask("Should **0** be refused, or mean any free port?", ["Refuse it", "Any free port"]),
    ask("Which port is the default then?"),
    submitPlan("Change `port.txt`. <img src=x>", "Change the port"),
    { text: "Because nothing else reads it." },
    submitPlan("Change `port.txt`, and test it.", "Change the port", "Add a test"),
    world.hold(""),
    together(
      sh(`echo 1 > port.txt; mkdir tests; cat > tests/port.sh <<'END'\n${CHECK}END`),
      submit({ test_command: "bash tests/port.sh" }),
    ),
  );
  await world.signIn();
  await link(page, "New run").click();
  await page.getByLabel("Repository").fill("acme/widgets#7");
  await expect(page.getByLabel("uncommitted")).toBeHidden();
  await page.getByLabel("Plan first").check();
  await page.reload();
  await button(page, "Start").click();

  const question = region(page, "Question");
  await expect(question).toContainText("Should 0 be refused");
  await expect(page).toHaveTitle(/^● Needs an answer/);
  await expect(page.locator("[aria-current=step]")).toHaveText("Work");
  await expect(page.getByText("Cut off")).toBeHidden();
  await page.getByLabel("Notify me").click();
  await inspectState(page, "question");
  await button(page, "Refuse it").click();
  await expect(question).toContainText("Which port is the default");
  await expect.poll(notifications).toEqual(["Needs an answer: Port 0 is accepted"]);
  expect(await world.ask("lastPrompt")).toMatch(/Any free port.*Refuse it/s);

  await box.fill("Port 1 will do.");
  await world.restart();
  await button(page, "Answer").click();
  const plan = region(page, "Proposed plan");
  await expect(plan).toContainText("Change port.txt. <img src=x>");
  expect(await world.ask("lastPrompt")).toContain("Port 1 will do.");
  await expect(page).toHaveTitle(/^● Plan needs approval/);
  await expect.poll(notifications).toEqual(["Plan needs approval: Port 0 is accepted"]);

  await box.fill("Why only that file?");
  await button(page, "Change the plan").click();
  await expect(region(page, "Answer")).toHaveText(/Why only that file.*nothing else reads it.*The plan is unchanged/);
  await inspectState(page, "plan");
  await box.fill("Add a test.");
  await button(page, "Change the plan").click();
  await expect(plan.getByRole("listitem")).toHaveText(["Change the port", "Add a test"]);
  await expect(region(page, "Answer")).toBeHidden();
  await button(page, "Approve the plan").click();
  await expect(page.getByLabel("Running")).toBeVisible();
  await expect(page.locator(".asked, .offer")).toHaveText([/Should 0/, /Which port/, /img/, /and test it/]);
  world.release();

  await expect(region(page, "Proof")).toContainText("proven");
  expect(await world.pulls(), "approving the plan approved no solution").toEqual([]);
  await button(page, "Edit by hand").click();
  await expect(page.getByText(/^pullwright checkout \w+$/)).toBeVisible();
  await page.getByLabel("Your branch").fill("mine");
  await button(page, "Use this branch").click();
  await expect(page.getByRole("alert")).toContainText("mine");
  await inspectState(page, "by-hand");
  const prompt = await world.ask("lastPrompt");
  await world.pushBranch("mine", { "port.txt": "8080\n", "tests/port.sh": CHECK });
  await button(page, "Use this branch").click();
  await button(page, "Since solution 1").click();
  await expect(region(page, "Changes").locator(".del, .add")).toHaveText(["1", "8080"]);
  await expect(region(page, "Proof")).toContainText("proven");
  expect(await world.ask("lastPrompt"), "no model was called").toBe(prompt);

  await button(page, "Create pull request").click();
  await expect(link(page, "View pull request")).toBeVisible();
  const heads = (await world.pulls()).map(({ head }) => head);
  expect(heads).toHaveLength(1);
  expect(await world.ask("git", { args: ["show", `${heads.join()}:port.txt`] })).toBe("8080");
});

test("a run from uncommitted work fails, is retried, answers, and goes on in a new run", async ({ page, world }) => {
  const folder = world.folder();
  writeFileSync(join(folder, "port.txt"), "half done\n");
  await world.script({ status: 401 }, sh("cat port.txt"), { text: "The port is not set yet." }, ...FIX);
  await world.signInAsOperator();
  await link(page, "New run").click();
  await page.getByLabel("Repository").fill(folder);
  await page.getByRole("textbox", { name: "Task" }).fill("Which port is it?");
  await page.getByLabel("uncommitted").check();
  await inspectState(page, "form");
  await button(page, "Start").click();
  await expect(page.getByText("The run failed")).toBeVisible();
  await expect(page.getByLabel("Message to the agent")).toBeHidden();
  await inspectState(page, "retry");
  const failed = page.url();

  await button(page, "Retry").click();
  await expect(page.getByRole("status").filter({ hasText: "Answered" })).toContainText("not set yet");
  await expect(link(page, "Follows an earlier run")).toHaveAttribute("href", new URL(failed).pathname);
  expect(await world.ask("lastPrompt")).toContain("half done");
  const answered = page.url();

  await page.getByPlaceholder("in a new run").fill("Then set it to 1.");
  await inspectState(page, "go-on");
  await button(page, "Start a new run").click();
  await expect(button(page, "Create the branch")).toBeVisible();
  expect(await world.ask("lastPrompt")).toMatch(/not set yet.*Then set it to 1/s);
  await link(page, "Follows an earlier run").click();
  await expect(page).toHaveURL(answered);
  await expect(page.getByLabel("Message to the agent")).toBeEmpty();
});
