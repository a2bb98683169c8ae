// Listens to Mocha's runner. Mocha takes only one reporter, and that stays the project's own.
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");

/** @typedef {{ type: string, file?: string, parent?: { file?: string }, titlePath(): string[] }} Runnable */

/** @type {Partial<Record<string, import("./report.cjs").Outcome>>} */
const OUTCOMES = { test: "unfinished", pass: "passed", fail: "failed", pending: "skipped" };

function listen() {
  const { describe, write } = require("./report.cjs");
  const { Runner } = createRequire(realpathSync(process.argv[1] ?? ""))("mocha");
  const { emit } = Runner.prototype;
  /** @type {unknown} Any later runner was started by a test. */
  let outermost;

  /** @this {unknown} @param {string} event @param {[Runnable, unknown]} details */
  Runner.prototype.emit = function (event, ...details) {
    outermost ??= this;
    const [runnable, error] = details;
    const outcome = OUTCOMES[event];
    if (this === outermost && event === "end") write({ type: "end" });
    if (this === outermost && outcome) {
      const file = runnable.file ?? runnable.parent?.file ?? "";
      const path = runnable.type === "test" ? runnable.titlePath() : [];
      write({ type: "test", file, path, outcome, message: error ? describe(error) : undefined });
    }
    return emit.call(this, event, ...details);
  };
}

// A test may read the arguments too.
const ours = process.argv.indexOf(__filename);
if (ours > 0) process.argv.splice(ours - 1, process.argv[ours + 1] === "--no-bail" ? 3 : 2);

// In parallel mode, the main process hears of every worker's tests.
if (process.env.MOCHA_WORKER_ID === undefined) listen();
