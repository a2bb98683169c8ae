import { expect, type Locator } from "@playwright/test";
import { DESKTOP, inspectEveryLook } from "./inspect";
import { button, FINDINGS, link, type Reply, scriptBytes, sh, submit, submitReview, test } from "./world";

const CONFIG = `import { env } from "node:process";

/** The port to listen on. */
export function port(text = env.PORT ?? "3000") {
  const value = Number(text);
  if (!Number.isInteger(value) || value < 0) {
    throw new Error("PORT is not a number");
  }
  return value;
}
`;
const TEST = `import assert from "node:assert";
import { port } from "../src/config.mjs";

assert.throws(() => port("0"), /from 1 to 65535/);
assert.equal(port("8080"), 8080);
`;
const plan = (done: number): [string, object] => [
  "update_plan",
  {
    items: ["Find where the port is read", "Refuse ports out of range", "Cover it with a test"].map((text, index) => ({
      text,
      done: index < done,
    })),
  },
];
const EDIT = {
  path: "src/config.mjs",
  old: 'value < 0) {\n    throw new Error("PORT is not a number");',
  new: 'value < 1 || value > 65535) {\n    throw new Error("PORT must be from 1 to 65535");',
};
const WORK: Reply[] = [
  {
    text: "I'll find where the port is read.",
    calls: [plan(0), ["search_code", { pattern: "PORT" }], ["read_file", { path: "src/config.mjs" }]],
  },
  {
    text: "`port()` refuses only negative numbers, so **0** gets through and the system picks a port.",
    calls: [["edit_file", EDIT], plan(2)],
  },
  sh("grep -n 65535 src/config.mjs"),
];
const FINISH: Reply[] = [
  { calls: [["write_file", { path: "test/config.test.mjs", content: TEST }], plan(3)] },
  submit({
    title: "Refuse ports outside 1 to 65535",
    summary: "With `PORT=0` the server listened on a random port. It now stops at start-up and names the valid range.",
    commit_message: "fix: refuse ports outside 1 to 65535",
    test_command: "node --test",
  }),
];

test.use({ viewport: DESKTOP });

test("every screen is accessible and fits: light, dark and on a phone", async ({ page, world }) => {
  async function check(name: string, ready: Locator) {
    await expect(ready).toBeVisible();
    await inspectEveryLook(page, name);
  }
  await world.ask("commit", { files: { "src/config.mjs": CONFIG, ".pullwright.toml": `test = "node --test"` } });
  await world.script(...WORK, world.hold("Now for the test."), ...FINISH);
  await page.goto(`${world.url}/?error=denied`);
  await check("sign-in", page.getByRole("alert"));
  await world.signInAsOperator();
  await check("empty", page.getByText("No runs yet"));
  const bytes = await scriptBytes(page);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes, "the first load, compressed").toBeLessThan(250_000);
  await link(page, "Set-up").click();
  await check("set-up", page.getByText("This server", { exact: true }));

  await world.signIn();
  await link(page, "New run").click();
  await button(page, "acme/widgets").click();
  await page.getByRole("radio", { name: "Port 0" }).check();
  await check("new", button(page, "Start"));
  await button(page, "Start").click();
  await page.getByText("Edit", { exact: true }).click();
  await check("working", page.getByText("Now for the test."));
  world.release();
  await check("solution", page.getByText("proven", { exact: true }));
  await expect(page.getByText("assert.throws").last()).toBeVisible();
  await link(page, "Runs").click();
  await check("list", page.getByText("Waiting for you"));
  await page.goBack();
  await button(page, "Split").click();
  await button(page, "Edit details").click();
  await check("editing", page.getByLabel("Branch"));
  await button(page, "Create pull request").click();
  await check("done", link(page, "View pull request"));

  await world.review([submitReview(FINDINGS)]);
  await check("review", button(page, "Post review"));
  await button(page, "Post review").click();
  await check("reviewed", link(page, "View review"));

  await world.run([{ status: 401 }]);
  await check("failed", page.getByText("The run failed"));
  await page.routeWebSocket(/\/ws\//, (socket) => socket.close());
  await page.reload();
  await check("reconnecting", page.getByText("Reconnecting"));
});
