// Writes this process's report, in the form that `results/lines.rs` reads.
const { openSync, writeSync } = require("node:fs");
const { join } = require("node:path");

const descriptor = openSync(join(__dirname, "reports", `${process.pid}.lines`), "a");
// Kept from the start, since a test may replace it.
const { stringify } = JSON;

/** @typedef {"passed" | "failed" | "skipped" | "unfinished"} Outcome */

/** @param {{ type: "begin" | "end" } | { type: "test", file: string, path: string[], outcome: Outcome, message?: string }} line */
exports.write = (line) => {
  // Half of a character would not be valid JSON to the reader.
  writeSync(descriptor, `${stringify(line).replace(/(?<!\\)\\ud[89a-f]../g, "?")}\n`);
};

/** @param {unknown} error */
exports.describe = (error) => {
  const { name, message } = Object(error);
  return `${String(name)}: ${String(message)}`.slice(0, 2000);
};

exports.write({ type: "begin" });
