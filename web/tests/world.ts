import { type ChildProcess, execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { test as base, expect, type Page } from "@playwright/test";
import type { RunList, RunSummary, Start } from "../src/protocol";

const BINARIES = process.env.PULLWRIGHT_BINARIES ?? join(import.meta.dirname, "../../target/debug");
const BINARY = process.env.PULLWRIGHT_TEST_BINARY ?? join(BINARIES, "pullwright");
export const TOKEN = "operator-token-invented-for-tests-0123456789";

export type Reply = { text?: string; calls?: [string, object][]; status?: number };
type Pull = { url: string; author: string; title: string; body: string; head: string; draft: boolean };
type Settings = Record<string, string | undefined>;

export const sh = (command: string, text = ""): Reply => ({ text, calls: [["run_command", { command }]] });
export const submit = (words: object = {}): Reply => ({
  calls: [
    [
      "submit",
      { title: "Refuse port 0", summary: "Port 0 is now refused.", commit_message: "fix: refuse port 0", ...words },
    ],
  ],
});
export const ask = (question: string, options?: string[]): Reply => ({ calls: [["ask", { question, options }]] });
export const submitPlan = (summary: string, ...steps: string[]): Reply => ({
  calls: [["submit_plan", { summary, items: steps.map((text) => ({ text, done: false })) }]],
});
/** One reply that makes the calls of several. */
export const together = (...replies: Reply[]): Reply => ({ calls: replies.flatMap(({ calls }) => calls ?? []) });
export const FIX = [sh("echo 1 > port.txt"), submit()];

const PORT = `export function port(text) {
  const value = parseInt(text);
  if (value < 0) throw new Error("PORT is not a number");
  console.log(value);
  return value;
}
`;
export const FINDINGS = [
  {
    path: "src/port.mjs",
    start_line: 2,
    line: 3,
    body: "`parseInt` gives **NaN** for words, and that passes this check. So does 0.",
    suggestion: `  const value = Number(text);\n  if (!(value >= 1 && value <= 65535)) throw new Error("PORT must be from 1 to 65535");`,
  },
  { path: "src/port.mjs", line: 4, body: "This is left over from debugging." },
  { path: "port.txt", line: 1, body: "The default is still 0, which is now refused." },
];
export const submitReview = (findings: object[]): Reply => ({
  calls: [["submit_review", { summary: "The range is checked too loosely. I ran `node --test`.", findings }]],
});

/** A server of its own, with the fakes of `tests/stage` behind it. */
class World {
  url = "";
  log = "";
  private readonly home = mkdtempSync(join(tmpdir(), "pullwright-"));
  private readonly gates = join(this.home, "gates");
  private readonly stage = spawn(join(BINARIES, "stage"), { stdio: ["pipe", "pipe", "inherit"] });
  private readonly answers = createInterface(this.stage.stdout)[Symbol.asyncIterator]();
  private env: Settings = {};
  private server?: ChildProcess;

  constructor(private readonly page: Page) {}

  async open(command: string[], settings: Settings) {
    mkdirSync(this.gates);
    const config = join(this.home, "config.toml");
    writeFileSync(config, `sandbox.read_only = [${JSON.stringify(this.gates)}]`);
    this.env = {
      ...(await this.answer<Settings>()),
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: this.home,
      PORT: "0",
      PULLWRIGHT_CONFIG: config,
      PULLWRIGHT_TOKEN: TOKEN,
      PULLWRIGHT_ALLOWED_USERS: "maintainer,reader",
      ...settings,
    };
    await this.ask("commit", { files: { "port.txt": "0\n" } });
    await this.ask("issue", { number: 7, title: "Port 0 is accepted", body: "It should be refused." });
    await this.serve(command);
  }

  private async serve(command: string[]) {
    const server = (this.server = spawn(BINARY, command, { env: this.env, cwd: this.home }));
    this.url = await new Promise((resolve, reject) => {
      server.on("error", reject).on("close", () => reject(new Error(`The server ended:\n${this.log}`)));
      createInterface(server.stderr).on("line", (line) => {
        this.log += `${line}\n`;
        if (line.includes('"listening"')) resolve(new URL((JSON.parse(line) as { url: string }).url).origin);
      });
    });
  }

  /** Kills the server, and starts another at its address. */
  async restart() {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
    this.env.PORT = new URL(this.url).port;
    await this.serve(["serve"]);
  }

  /** Runs a command in a terminal, until its run waits for approval. */
  terminal(...command: string[]) {
    const ran = spawnSync(BINARY, [...command, "--json"], { env: this.env, cwd: this.home, timeout: 60_000 });
    expect(ran.status, ran.output.join("")).toBe(3);
  }

  async close() {
    this.stage.stdin.end();
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
    await rm(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  private async answer<T>() {
    return JSON.parse((await this.answers.next()).value as string) as T;
  }

  /** Sends a command to the stage. */
  ask<T = string>(command: string, fields: object = {}) {
    this.stage.stdin.write(`${JSON.stringify({ do: command, ...fields })}\n`);
    return this.answer<T>();
  }

  script = (...replies: Reply[]) => this.ask("script", { replies });
  pulls = () => this.ask<Pull[]>("pulls");

  /** A reply whose command runs until `release`. */
  hold = (text: string) => sh(`until [ -e ${this.gates}/open ]; do sleep 0.05; done; echo released`, text);
  release = () => writeFileSync(join(this.gates, "open"), "");

  signIn = (page = this.page) => page.goto(`${this.url}/auth/github/login`);
  signInAsOperator = () => this.page.goto(`${this.url}/auth/token?token=${TOKEN}`);

  /** Starts a run on the issue, as the maintainer, and opens it. */
  async run(replies: Reply[], number = 7) {
    await this.script(...replies);
    if (!this.page.url().startsWith(this.url)) await this.signIn();
    await this.page.goto(await this.start({ repo_url: "acme/widgets", issue: { number } }));
  }

  /** Starts a run as whoever is signed in, and returns its page's address. */
  async start(data: Start) {
    const response = await this.page.request.post(`${this.url}/api/runs`, { data, headers: { origin: this.url } });
    await expect(response).toBeOK();
    return `${this.url}/runs/${((await response.json()) as RunSummary).run_id}`;
  }

  async runs() {
    const response = await this.page.request.get(`${this.url}/api/runs`);
    return ((await response.json()) as RunList).runs;
  }

  /** Asks the fake GitHub about the repository, or posts `data` to it. */
  async github(path: string, data?: object) {
    const { GITHUB_SERVER_URL = "", GITHUB_TOKEN = "" } = this.env;
    const response = await this.page.request.fetch(`${GITHUB_SERVER_URL}/api/v3/repos/acme/widgets/${path}`, {
      method: data ? "POST" : "GET",
      headers: { authorization: `Bearer ${GITHUB_TOKEN}` },
      data,
    });
    await expect(response).toBeOK();
    return (await response.json()) as unknown;
  }

  /** Makes a repository in a folder on the server, and returns its path. */
  folder() {
    const folder = join(this.home, "project");
    mkdirSync(folder);
    writeFileSync(join(folder, "port.txt"), "0\n");
    const commit = "git -c user.name=Alice -c user.email=alice@example.com commit -m Begin";
    execSync(`git init && git add . && ${commit}`, { cwd: folder, env: this.env, stdio: "pipe" });
    return folder;
  }

  /** Puts a commit with these files on a new branch from the trunk, and leaves the trunk as it was. */
  async pushBranch(branch: string, files: Record<string, string>) {
    await this.ask("commit", { files });
    await this.ask("git", { args: ["branch", branch, "trunk"] });
    await this.ask("git", { args: ["update-ref", "refs/heads/trunk", "trunk~"] });
  }

  /** Opens a pull request, reviews it in a terminal until the run waits, and opens that run. */
  async review(replies: Reply[]) {
    await this.pushBranch("topic", { "src/port.mjs": PORT });
    const pull = await this.github("pulls", { title: "Check the port", head: "topic", base: "trunk" });
    await this.script(...replies);
    this.terminal("review", (pull as { html_url: string }).html_url);
    await this.signIn();
    await this.page.getByRole("link", { name: "Check the port" }).click();
  }
}

export const test = base.extend<{ world: World; command: string; settings: Settings }>({
  command: ["serve", { option: true }],
  settings: [{}, { option: true }],
  async world({ page, command, settings }, provide, info) {
    const world = new World(page);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    try {
      await world.open(command.split(" "), settings);
      await provide(world);
      if (info.status !== info.expectedStatus) console.error(world.log);
    } finally {
      await world.close();
    }
    expect(faults).toEqual([]);
  },
});

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

/** The scripts that the page has loaded, in bytes after gzip. */
export async function scriptBytes(page: Page) {
  const urls = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
  const bodies = urls.filter((url) => url.endsWith(".js")).map(async (url) => (await page.request.get(url)).body());
  return (await Promise.all(bodies)).reduce((sum, body) => sum + gzipSync(body).length, 0);
}

/** Lets the next request to `url` act, and loses its reply. */
export async function loseNextReply(page: Page, url: string) {
  let isLost = false;
  await page.route(url, async (route) => {
    if (isLost || route.request().method() !== "POST") return route.continue();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}
