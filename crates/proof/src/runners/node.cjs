// A reporter for Node's own runner. It prints nothing.
const { resolve } = require("node:path");
const { describe, write } = require("./report.cjs");

/** @param {AsyncIterable<import("node:test/reporters").TestEvent>} events */
module.exports = async function* (events) {
  /** @type {string[]} The names of the latest test and of the groups that it is in. */
  const names = [];
  /** @type {Map<string, string>} The end of each file's error output, which says why it cannot load. */
  const errors = new Map();
  for await (const event of events) {
    if (event.type === "test:start") {
      names.splice(event.data.nesting, Infinity, event.data.name);
    } else if (event.type === "test:stderr") {
      const file = resolve(event.data.file);
      errors.set(file, ((errors.get(file) ?? "") + event.data.message).slice(-2000));
    } else if (event.type === "test:pass" || event.type === "test:fail") {
      const { name, nesting, file = "", skip, todo, details } = event.data;
      const error = event.type === "test:fail" ? event.data.details.error : undefined;
      const outcome = skip || todo ? "skipped" : error ? "failed" : "passed";
      const failsByItself = outcome === "failed" && Object(error).failureType !== "subtestsFailed";
      if (nesting === 0 && resolve(name) === file) {
        write({ type: "test", file, path: [], outcome, message: errors.get(file) });
      } else if (details.type !== "suite") {
        const path = [...names.slice(0, nesting), name];
        // Its subtests answer for their own failures.
        const own = outcome === "failed" && !failsByItself ? "passed" : outcome;
        write({ type: "test", file, path, outcome: own, message: error && describe(error.cause ?? error) });
      } else if (failsByItself) {
        write({ type: "test", file, path: [], outcome, message: describe(error?.cause) });
      }
    }
  }
  write({ type: "end" });
  yield "";
};
