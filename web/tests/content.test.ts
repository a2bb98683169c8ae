import { expect } from "@playwright/test";
import { button, link, region, scriptBytes, sh, submit, test } from "./world";

test("hostile text stays text", async ({ page, world }) => {
  const html = "<img src=x onerror=alert(1)>";
  const markdown = `${html}\n\n<script>alert(2)</script>\n\n![leak](${world.url}/leak.png) [click](javascript:alert(3)) [out](/auth/logout)`;
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await world.ask("issue", { number: 8, title: "Is 1 < 2 & <b>so</b>?", body: markdown });
  await world.run(
    [
      sh(`printf '%s\\n' '${html}' 'a\u202eb' | tee '${html}.html'`, markdown),
      submit({ title: html, summary: markdown }),
    ],
    8,
  );
  const live = page.locator("main").locator("img, script, h1 b, a:not([href^=http], [href^='#file'])");

  await expect(page.getByRole("heading", { name: html })).toBeVisible();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Is 1 < 2 &");
  await expect(page.getByRole("navigation", { name: "Files" })).toContainText(`${html}.html`);
  await expect(page.locator(".add")).toHaveText([html, "a<U+202E>b"]);
  await expect(live).toHaveCount(0);
  await button(page, "Activity").click();
  await page.getByText("Run", { exact: true }).click();
  await expect(page.locator("[data-field=result]")).toContainText(html);
  await expect(region(page, "Activity")).toContainText("<script>alert(2)</script>");
  await expect(live).toHaveCount(0);
  expect(requests.filter((url) => /leak|\/x$/.test(url))).toEqual([]);
});

test("the diff shows renames, links, binary and huge files, unified and split", async ({ page, world }) => {
  await world.ask("commit", {
    files: { "a.rs": "fn main() {\n    listen(0);\n}\n", link: "text\n", "old.txt": "kept\n", "run.sh": "true\n" },
  });
  const change =
    "sed -i s/0/80/ a.rs; ln -sf a.rs link; mv old.txt née.txt; chmod +x run.sh; printf '\\0' > b.dat; rm port.txt; seq 3000 > z.txt";
  await world.run([sh(change), submit()]);
  const file = (path: string) => page.locator(".file", { has: page.locator("summary", { hasText: path }) });

  await expect(file("a.rs").locator("[data-token=keyword]")).toHaveText("fn");
  await expect(file("a.rs").locator(".changed")).toHaveText(["0", "80"]);
  await expect(file("b.dat")).toContainText("Binary file, added.");
  await expect(file("link")).toContainText("symbolic link");
  await expect(file("old.txt → née.txt")).toContainText("The content is unchanged.");
  await expect(file("port.txt")).toContainText("deleted");
  await expect(file("run.sh")).toContainText("executable");
  await button(page, "Split").click();
  await expect(file("a.rs").locator(".pair").nth(1).locator("code")).toHaveText(["listen(0);", "listen(80);"]);

  await link(page, "added z.txt").click();
  await button(page, "Show 3,001 lines").click();
  await expect(file("z.txt").getByText("1", { exact: true })).toBeVisible();
  expect(await page.locator(".add").count()).toBeLessThan(500);
  await page.keyboard.press("End");
  await expect(file("z.txt").getByText("3000", { exact: true })).toBeVisible();
});

test("the first load is under 250 kB of compressed JavaScript", async ({ page, world }) => {
  await world.signIn();
  await expect(page.getByText("No runs yet")).toBeVisible();
  const bytes = await scriptBytes(page);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(250_000);
});
