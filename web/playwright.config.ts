import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const executablePath = process.env.PATH?.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
if (!executablePath) throw new Error("The browser tests need `chromium` on PATH.");

export default defineConfig({
  testDir: "tests",
  fullyParallel: true,
  workers: 3,
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    // With no GPU, a spinner keeps a core busy.
    contextOptions: { reducedMotion: "reduce" },
    launchOptions: { executablePath, args: ["--disable-gpu", "--disable-quic"] },
    actionTimeout: 30_000,
  },
  projects: [
    { name: "tests", testMatch: "*.test.ts" },
    { name: "bench", testMatch: "bench.ts", timeout: 900_000 },
  ],
});
