import { expect, type WebSocketRoute } from "@playwright/test";
import { inspectState } from "./inspect";
import { button, FIX, link, region, sh, submit, test } from "./world";

test("an issue becomes a pull request, in the person's words", async ({ page, world }) => {
  const plan = { items: [{ text: "Change the port", done: false }] };
  await world.script(
    {
      text: "I will **look** first.",
      calls: [
        ["update_plan", plan],
        ["read_file", { path: "port.txt" }],
      ],
    },
    ...FIX,
  );
  for (const number of [1, 2, 3, 4, 5, 6]) await world.ask("issue", { number, title: "Another", body: "" });
  await page.goto(`${world.url}/new`);
  await link(page, "Sign in with GitHub").click();
  await button(page, "acme/widgets").click();
  await page.getByRole("radio", { name: "Port 0 is accepted" }).check();
  await page.getByLabel("Filter issues").fill("port");
  await page.getByLabel("Filter issues").press("Enter");
  await expect(page.getByRole("radio")).toHaveCount(2);
  await button(page, "Start").click();

  await expect(region(page, "Changes").locator(".add")).toHaveText("1");
  await button(page, "Activity").click();
  await expect(region(page, "Plan")).toContainText("Change the port");
  await expect(page.locator("strong")).toHaveText("look");
  await page.getByText("Read", { exact: true }).click();
  await expect(page.locator("[open] [data-field=result]")).toContainText("0");
  expect(await world.pulls()).toEqual([]);

  await page.getByRole("button", { name: "Solution" }).click();
  await button(page, "Edit details").click();
  await expect(page.getByLabel("Title")).toHaveValue("Fix #7: Refuse port 0");
  await page.getByLabel("Title").fill("Refuse the zero port");
  await page.getByLabel("Commit message").fill("Refuse zero");
  await page.getByLabel("Branch").fill("no..good");
  await button(page, "Create pull request").click();
  await expect(page.getByRole("alert")).toContainText("branch");
  await page.getByLabel("Branch").fill("ports");
  await page.reload();
  await expect(page.getByRole("heading", { name: "Refuse the zero port", exact: true })).toBeVisible();
  await page.getByLabel("Draft").check();
  await button(page, "Create pull request").click();

  const url = await link(page, "View pull request").getAttribute("href");
  expect(await world.pulls()).toMatchObject([
    { url, author: "maintainer", title: "Refuse the zero port", head: "ports", draft: true },
  ]);
  expect(await world.ask("git", { args: ["log", "-1", "--format=%s", "ports"] })).toBe("Refuse zero");
});

test("a proof names its tests, the diff marks what they do not hold, and the overview counts it", async ({
  page,
  world,
}) => {
  const check = "grep -q 1 port.txt && echo ok 1 - port || echo not ok 1 - port";
  const change = sh(`echo 1 > port.txt; echo spare > spare.txt; mkdir tests; echo '${check}' > tests/port.sh`);
  await world.run([change, submit({ test_command: "bash tests/port.sh" })]);

  const proof = region(page, "Proof");
  await expect(proof).toContainText("proven: port fails without the change and passes with it.");
  await expect(proof).toContainText("The repository's suite is unknown");
  await proof.getByText("Changes that no fixed test holds: 1").click();
  await expect(link(page, "spare.txt:1")).toHaveAttribute("href", "#file-spare.txt");
  const fixed = proof.locator("details", { hasText: "Fixed: 1" });
  await fixed.getByText("Fixed: 1").click();
  await expect(fixed.getByRole("figure")).toHaveText([
    /Before: fails.*not ok 1 - port/s,
    /After: passes.*ok 1 - port/s,
  ]);
  await expect(region(page, "Changes").locator("[data-untested]")).toHaveText("spare");
  await inspectState(page, "proof");

  await world.signInAsOperator();
  await link(page, "Overview").click();
  const figures = [/^\$0\.\d\d$|^<\$0\.01$/, "1", "1", "0", "0", "0", "0"];
  await expect(region(page, "By repository").getByRole("cell")).toHaveText(["acme/widgets", ...figures]);
  await expect(region(page, "By day").getByRole("cell")).toHaveText([/^\d{4}-\d\d-\d\d$/, ...figures]);
  await expect(page.getByRole("img", { name: "Verdicts by day" }).locator(".proven")).toBeVisible();
  await expect(page.getByRole("img", { name: "Cost by day" }).locator(".cost")).toBeVisible();
  await inspectState(page, "overview");
});

test("a failing change goes back for repair, is offered as a draft, and its title has one prefix", async ({
  page,
  world,
}) => {
  const failing = submit({ title: "Fix #7: Try", test_command: "false" });
  await world.run([sh("echo 1 > port.txt"), failing, failing, failing, failing]);
  await expect(page.getByRole("heading", { name: "Fix #7: Try", exact: true })).toBeVisible();
  await button(page, "Activity").click();
  await expect(page.locator(".repair").first()).toContainText(/back to the model for repair.*failing/);
  await inspectState(page, "repair");
  await page.getByRole("button", { name: "Solution" }).click();
  await expect(page.getByLabel("Draft")).toBeChecked();
  await page.getByLabel("Draft").uncheck();
  await button(page, "Create pull request").click();
  await expect(link(page, "View pull request")).toBeVisible();
  expect(await world.pulls()).toMatchObject([{ title: "Fix #7: Try", draft: false }]);
});

test("guidance reaches the model, and a reload in mid-run loses nothing", async ({ page, world }) => {
  await world.run([world.hold("Let me think."), ...FIX]);
  await expect(page.getByLabel("Running")).toBeVisible();
  const composer = page.getByLabel("Message to the agent");
  await composer.fill("€".repeat(340_000));
  await button(page, "Send").click();
  await expect(page.getByRole("alert")).toContainText("over 1 MB");

  await composer.fill("Keep the file's name.");
  await page.reload();
  await expect(page.getByText("Let me think.")).toHaveCount(1);
  await composer.press("Control+Enter");
  await expect(composer).toBeEmpty();
  world.release();
  await expect(button(page, "Create pull request")).toBeVisible();
  expect(await world.ask("lastPrompt")).toContain("Keep the file's name.");
  await button(page, "Activity").click();
  await expect(region(page, "Activity").getByText("Keep the file's name.")).toHaveCount(1);
});

test("a dropped connection comes back with what it missed, once", async ({ page, context, world }) => {
  let socket: WebSocketRoute | undefined;
  let online = true;
  await context.routeWebSocket(/\/ws\//, (route) => (online ? (socket = route).connectToServer() : route.close()));
  await world.run([world.hold("Before the drop."), sh("echo 1 > port.txt", "After the drop."), submit()]);
  await expect(page.getByLabel("Running")).toBeVisible();
  online = false;
  await socket?.close();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  world.release();
  await expect.poll(() => world.ask("lastPrompt")).toContain("After the drop.");
  online = true;

  await expect(button(page, "Create pull request")).toBeVisible();
  await expect(page.getByText("Reconnecting")).toBeHidden();
  expect(socket?.url()).toMatch(/after=[1-9]/);
  await button(page, "Activity").click();
  await expect(page.getByText(/the drop\./)).toHaveText(["Before the drop.", "After the drop."]);
});

test("streamed text gives way, and neither a refusal nor an unknown event ends the run", async ({ page, world }) => {
  // The fake model never pauses in mid-sentence, so these frames are put among the server's.
  let socket: WebSocketRoute | undefined;
  await page.routeWebSocket(/\/ws\//, (route) => (socket = route).connectToServer());
  const send = (event: object) => socket?.send(JSON.stringify({ at: new Date(), ...event }));
  await world.run([world.hold(`Top.${"\n\nMore.".repeat(100)}`), ...FIX]);
  await expect(page.getByLabel("Running")).toBeInViewport();
  await page.keyboard.press("Home");
  await expect(page.getByText("Top.")).toBeInViewport();
  for (const content of ["Half a ", "thought"]) send({ type: "delta", content });
  await expect(page.getByText("Half a thought")).toBeVisible();
  await expect(page.getByText("Top."), "a reader who scrolled up stays there").toBeInViewport();
  send({ type: "from_the_future" });
  send({ type: "note", message: "Trying again." });
  await expect(page.getByText("Half a thought")).toBeHidden();
  send({ type: "error", message: "Out of turn." });
  await expect(page.getByRole("alert")).toHaveText("Out of turn.");
  world.release();
  await expect(button(page, "Create pull request")).toBeVisible();
});

test("two tabs that confirm at once publish once", async ({ page, context, world }) => {
  await world.run(FIX);
  const tabs = [page, await context.newPage()];
  await tabs[1]?.goto(page.url());
  // Neither request leaves before both were made.
  const held: (() => Promise<void>)[] = [];
  await context.route("**/approve", async (route) => {
    if (held.push(() => route.continue()) === 2) await Promise.all(held.map((send) => send()));
  });
  const answers = tabs.map(async (tab) => (await tab.waitForResponse("**/approve")).status());
  for (const tab of tabs) await button(tab, "Create pull request").click();
  // The second is refused, or counts as the first again where the tabs have shared its key.
  expect((await Promise.all(answers)).sort().join()).toMatch(/^202,(202|409)$/);
  for (const tab of tabs) await expect(link(tab, "View pull request")).toBeVisible();
  expect(await world.pulls()).toHaveLength(1);
});

test("cancelling ends a run, and the list finds it behind one that waits", async ({ page, world }) => {
  await world.run(FIX);
  await expect(button(page, "Create pull request")).toBeVisible();
  await world.ask("issue", { number: 8, title: "Slow start", body: "" });
  await world.run([world.hold("")], 8);
  await expect(page.getByLabel("Running")).toBeVisible();
  await button(page, "Cancel run").click();
  await button(page, "Yes, cancel").click();
  await expect(page.getByText("The run was cancelled.", { exact: true })).toBeVisible();
  await expect(page.locator(".call")).toContainText("Cut off. The run was cancelled.");
  await expect(page.getByLabel("Message to the agent")).toBeHidden();

  await link(page, "Runs").click();
  const rows = page.locator(".run-row");
  await expect(rows).toHaveText([/Port 0.*untested.*Needs you/, /Slow start.*Cancelled/]);
  await page.getByLabel("Search runs").pressSequentially("slow st");
  await expect(rows).toHaveText([/Slow start/]);
  await page.getByLabel("State").selectOption("waiting");
  await link(page, "Clear the filters").click();
  await expect(rows).toHaveCount(2);
});

test("a pasted URL and a typed task start runs, and another host's URL does not", async ({ page, world }) => {
  await world.script({ text: "It is in port.txt." }, { status: 401 });
  const issue = await world.ask("issue", { number: 8, title: "Where is the port?", body: "" });
  await world.signIn();
  await link(page, "New run").click();
  await page.getByLabel("Repository").fill("https://elsewhere.invalid/acme/widgets/issues/8");
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText("elsewhere.invalid");
  await page.getByLabel("Repository").fill(issue);
  await button(page, "Start").click();
  await expect(page.getByRole("status").filter({ hasText: "Answered" })).toContainText("It is in port.txt.");

  await link(page, "New run").click();
  await page.getByLabel("Repository").fill("acme/widgets");
  await page.getByRole("textbox", { name: "Task" }).fill("Add a README\nKeep it short.");
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText("The run failed");
  expect(await world.ask("lastPrompt")).toContain("Keep it short.");
});

test.describe(() => {
  test.use({ command: "demo --web", settings: { ANTHROPIC_API_KEY: undefined, GITHUB_TOKEN: undefined } });
  test("the demo is a whole run with no key", async ({ page, world }) => {
    await world.signInAsOperator();
    await expect(page.getByText("replies are recorded")).toBeVisible();
    await link(page, "New run").click();
    await button(page, "Start").click();
    await button(page, "Create the branch").click();
    await expect(page.getByText("Published on the branch")).toBeVisible();
  });
});
