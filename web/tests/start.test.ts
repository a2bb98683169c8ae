import { expect } from "@playwright/test";
import { inspectState } from "./inspect";
import { button, FIX, link, test } from "./world";

test("the form keeps its words, names each slip, and takes an issue in any form", async ({ page, context, world }) => {
  const place = page.getByLabel("Repository");
  const task = page.getByRole("textbox", { name: /Task|Further/ });
  async function refused(text: string, message: string | RegExp) {
    await place.fill(text);
    await button(page, "Start").click();
    await expect(page.getByRole("alert")).toContainText(message);
    await expect(page.getByRole("alert")).not.toContainText(/fatal:|pullwright fix| --\w/);
  }
  await world.signInAsOperator();
  await link(page, "New run").click();
  await task.fill("Keep these words.");
  await refused("acme/widgets#999", "no such issue");
  await refused("acme/nothing", "no such repository");
  await refused("/no/such/folder", "The server has no folder /no/such/folder.");
  await refused("/usr", "/usr is not a git repository");
  await page.getByLabel("Base branch").fill("nowhere");
  await refused("acme/widgets", "no branch nowhere");
  await page.getByLabel("Base branch").fill("");
  expect(await world.runs()).toEqual([]);

  await link(page, "Runs").click();
  await page.goBack();
  await context.clearCookies();
  await page.reload();
  await link(page, "Sign in with GitHub").click();
  await expect(task).toHaveValue("Keep these words.");
  await refused("acme/nothing", "There is no repository acme/nothing that you can see.");

  let url = "";
  for (let number = 8; number <= 108; number++) url = await world.ask("issue", { number, title: "Newer", body: "" });
  await place.fill(url.replace("http://", ""));
  await expect(page.getByText("#108 Newer")).toBeVisible();
  await world.script(...FIX);
  await button(page, "Start").click();
  await expect(button(page, "Create pull request")).toBeVisible();

  await link(page, "New run").click();
  await expect(task).toBeEmpty();
  await place.fill("acme/widgets#108");
  await expect(page.getByText("It already has an open run: needs you.")).toBeVisible();
  await inspectState(page, "open-run");
  await place.fill("acme/widgets");
  await expect(page.getByRole("radio")).toHaveCount(101);
  const unlisted = (await page.getByText("Port 0 is accepted").count()) ? 108 : 7;
  await page.getByLabel("Filter issues").fill(`#${unlisted}`);
  await page.getByRole("radio", { name: "Use this number" }).check();
  await expect(page.locator("form > p")).toContainText(`#${unlisted}`);
});

test.describe(() => {
  test.use({ viewport: { width: 1280, height: 300 } });
  test("a search finds any door's run, and filters and position are kept", async ({ page, context, world }) => {
    const url = await world.ask("issue", { number: 206, title: "Échec au démarrage", body: "" });
    await world.script(...FIX, ...Array.from({ length: 4 }, () => ({ text: "Nothing to do." })));
    world.terminal("fix", url);
    await world.signIn();
    for (const number of [1, 2, 3, 4]) await world.start({ repo_url: "acme/widgets", task: `Chore ${number}` });

    const rows = page.locator(".run-row");
    for (const words of ["#206", "échec", url]) {
      await page.goto(`${world.url}/?q=${encodeURIComponent(words)}`);
      await expect(rows).toHaveText([/Échec au démarrage.*Terminal/]);
    }
    await context.clearCookies();
    await page.reload();
    await link(page, "Sign in with GitHub").click();
    await expect(page.getByLabel("Search runs")).toHaveValue(url);

    await page.getByLabel("Search runs").fill("chore");
    await expect(rows).toHaveCount(4);
    await rows.last().scrollIntoViewIfNeeded();
    const position = await page.evaluate(() => scrollY);
    expect(position).toBeGreaterThan(0);
    await rows.last().click();
    await expect(page.getByRole("heading", { name: "Chore 1" })).toBeVisible();
    await page.goBack();
    await expect(rows).toHaveCount(4);
    await expect(page.getByLabel("Search runs")).toHaveValue("chore");
    await expect.poll(() => page.evaluate(() => scrollY)).toBe(position);
  });
});

test("a repository that fails hides no other, and a GitHub that hangs ends in an error", async ({
  page,
  context,
  world,
}) => {
  await world.ask("repository", { name: "acme/gadgets" });
  await world.script({ text: "Fine." }, { text: "Fine." });
  await world.signInAsOperator();
  for (const repo_url of ["acme/widgets", "acme/gadgets"]) await world.start({ repo_url, task: `Look at ${repo_url}` });
  await expect.poll(async () => (await world.runs()).map(({ state }) => state)).toEqual(["done", "done"]);
  await world.ask("fail", { method: "GET", path: "/repos/acme/gadgets", status: 500, times: 100 });
  await world.signIn();

  // The two waits overlap.
  const form = await context.newPage();
  await form.goto(`${world.url}/new`);
  await form.getByLabel("Repository").fill("acme/widgets#7");
  await expect(form.getByText("Port 0 is accepted")).toBeVisible();
  await world.ask("hang", { method: "POST", path: "/graphql" });
  await button(form, "Start").click();
  await expect(form.getByText("Looking for the repository…")).toBeVisible();

  await expect(page.locator(".run-row")).toHaveText([/Look at acme\/widgets/]);
  await expect(page.getByText("GitHub gave no answer for one repository")).toBeVisible();
  await inspectState(page, "unchecked");
  await expect(form.getByRole("alert")).toContainText("no answer in 10 seconds");
  await expect(button(form, "Start")).toBeEnabled();
});
