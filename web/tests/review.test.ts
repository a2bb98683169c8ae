import { expect } from "@playwright/test";
import { button, FINDINGS, link, region, submitReview, test } from "./world";

test("a review from the terminal is read, revised and posted", async ({ page, world }) => {
  const html = "<img src=x onerror=alert(1)>";
  const hostile = { path: "port.txt", line: 1, body: html, suggestion: `${html}\n\`\`\`\na\u202eb` };
  await world.review([submitReview([...FINDINGS, hostile]), world.hold(""), submitReview(FINDINGS.slice(0, 1))]);
  const findings = region(page, "Review").getByRole("article");
  const steps = page.getByRole("list", { name: "Steps" }).getByRole("listitem");

  await expect(region(page, "Review")).toContainText("The range is checked too loosely.");
  await expect(findings.getByRole("heading")).toHaveText([
    "src/port.mjs lines 2–3",
    "src/port.mjs line 4",
    "port.txt line 1",
    "port.txt line 1",
  ]);
  await expect(findings.first().locator(".meant")).toHaveText([/parseInt\(text\)/, /value < 0/]);
  await expect(findings.first().locator(".line")).toHaveCount(5);
  await expect(findings.getByRole("figure")).toHaveText([/lines 2–3.*Number\(text\)/, /line 1/]);
  await expect(findings.last().locator(".markdown")).toHaveText(html);
  await expect(findings.last().locator("pre")).toHaveText(`${html} \`\`\` a<U+202E>b`);
  await expect(page.locator("main img")).toHaveCount(0);
  await expect(steps).toHaveText(["Prepare", "Review", "Approve", "Post"]);
  await expect(steps.nth(2)).toHaveAttribute("aria-current", "step");

  await page.getByPlaceholder("What should change?").fill("Keep only the first.");
  await button(page, "Revise review").click();
  await expect(page.getByLabel("Running")).toBeVisible();
  await button(page, "Review 4").click();
  await expect(findings).toHaveCount(4);
  await expect(button(page, "Post review"), "the old review cannot be posted meanwhile").toBeHidden();
  world.release();
  await expect(findings).toHaveCount(1);
  expect(await world.github("pulls/8/reviews")).toEqual([]);

  await button(page, "Post review").click();
  const html_url = await link(page, "View review").getAttribute("href");
  expect(await world.github("pulls/8/reviews")).toMatchObject([{ html_url }]);
  await expect(steps.locator(".is-done")).toHaveCount(4);
  await expect(findings).toHaveCount(1);
  await expect(button(page, "Post review")).toBeHidden();
});

test("a review with no findings can be cancelled, and nothing is posted", async ({ page, world }) => {
  await world.review([{ text: "Nothing to add." }]);
  await expect(region(page, "Review")).toContainText(/No findings.*Nothing to add\./);
  await button(page, "Cancel run").click();
  await button(page, "Yes, cancel").click();
  await expect(page.getByText("The run was cancelled.")).toBeVisible();
  await expect(button(page, "Post review")).toBeHidden();
  expect(await world.github("pulls/8/reviews")).toEqual([]);
});
