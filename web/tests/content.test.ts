import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { inspectState } from "./inspect";
import { button, link, region, type Reply, sh, submit, test, together } from "./world";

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
  const live = page.locator("main").locator("img, script, h1 b, a:not([href^=http], [href^='#file'], [download])");

  await expect(page.getByRole("heading", { name: html })).toBeVisible();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Is 1 < 2 &");
  await expect(page.getByRole("navigation", { name: "Files" })).toContainText(`${html}.html`);
  await expect(page.locator(".add")).toHaveText([html, "a<U+202E>b"]);
  await expect(live).toHaveCount(0);
  await button(page, "Activity").click();
  await page.getByText("Run", { exact: true }).click();
  await expect(page.locator("[open] [data-field=result]")).toContainText(html);
  await expect(region(page, "Activity")).toContainText("<script>alert(2)</script>");
  await expect(live).toHaveCount(0);
  expect(requests.filter((url) => /leak|\/x$/.test(url))).toEqual([]);
});

test("Find reaches what a closed call printed, also far up where nothing is drawn", async ({ page, world }) => {
  const looks = Array.from({ length: 120 }, (_, index): Reply => ({
    calls: [["read_file", { path: "port.txt", limit: index + 1 }]],
  }));
  await world.run([sh("seq 41000 41002"), together(...looks), world.hold("")]);
  await expect(page.getByText("until [ -e").first()).toBeVisible();
  await page.reload();
  await expect(page.getByLabel("Running")).toBeInViewport();

  const result = page.locator("[data-field=result]", { hasText: "41001" });
  await expect(result).toHaveCount(0);
  expect(await page.evaluate("find('41001')")).toBe(true);
  await expect(result).toHaveCount(1);
  // A link to a text opens what is closed for a match, as the browser's Find does.
  await page.goto(`${page.url()}#:~:text=41001`);
  await expect(result).toBeInViewport();
});

test("the diff shows every kind of change, and all of it can be found, linked to and downloaded", async ({
  page,
  world,
}) => {
  await world.ask("commit", {
    files: { "a.rs": "fn main() {\n    listen(0);\n}\n", link: "text\n", "old.txt": "kept\n", "run.sh": "true\n" },
  });
  await world.ask("commit", { files: { "ends.txt": "one\ntwo\n", "long.txt": `${"word ".repeat(600)}old\n` } });
  await world.ask("commit", { files: { "alike.txt": "café au lait\nthe password\n\tindented\n" } });
  const alike = String.raw`printf 'cafe\314\201 au lait\nthe p\320\260ssword\nnew  \n    indented\n' > alike.txt`;
  const change =
    "sed -i s/0/80/ a.rs; ln -sf a.rs link; mv old.txt née.txt; chmod +x run.sh; printf '\\0' > b.dat; rm port.txt; seq 3000 > z.txt";
  const unseen = "printf 'one\\r\\ntwo \\n' > ends.txt; sed -i s/old/new/ long.txt; echo last > 'zz é.txt'";
  await world.run([sh(`${change}; ${unseen}; ${alike}`), submit()]);
  const file = (path: string) => page.locator(".file", { has: page.locator("summary", { hasText: path }) });

  await expect(file("a.rs").locator("[data-token=keyword]")).toHaveText("fn");
  await expect(file("a.rs").locator(".changed")).toHaveText(["0", "80"]);
  await expect(file("b.dat")).toContainText("Binary file, added.");
  await expect(file("link")).toContainText("symbolic link");
  await expect(file("old.txt → née.txt")).toContainText("The content is unchanged.");
  await expect(file("port.txt")).toContainText("deleted");
  await expect(file("run.sh")).toContainText("executable");
  await expect(file("ends.txt").locator(".add")).toHaveText(["one<CR>", "two·"]);
  await expect(file("alike.txt").locator(".add .changed")).toHaveText([
    "cafe<U+0301>",
    "p<U+0430>ssword",
    "··",
    "····",
  ]);
  await expect(file("long.txt").locator(".changed")).toHaveText(["old", "new"]);
  await file("ends.txt").scrollIntoViewIfNeeded();
  await inspectState(page, "unseen");
  await button(page, "Split").click();
  await expect(file("a.rs").locator(".pair").nth(1).locator("code")).toHaveText(["listen(0);", "listen(80);"]);

  expect(await page.locator(".add").count()).toBeLessThan(500);
  // What the browser's own Find does.
  expect(await page.evaluate("find('2345')")).toBe(true);
  await expect(file("z.txt").locator(".add").getByText("2345", { exact: true })).toBeInViewport();

  await expect(button(page, "Cancel run"), "nothing lies over the diff").not.toBeInViewport();

  await link(page, "added zz é.txt").click();
  await expect(file("zz é.txt").getByText("last")).toBeInViewport();
  const address = page.url();
  await page.goto("about:blank");
  await page.goto(address);
  await expect(file("zz é.txt").locator(".add")).toBeInViewport();

  const download = page.waitForEvent("download");
  await link(page, "Download patch").click();
  const patch = readFileSync(await (await download).path(), "utf8");
  expect(patch).toContain("+one\r\n");
  expect(patch).toContain("GIT binary patch");
});
