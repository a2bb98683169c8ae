import { useState } from "react";
import { Icon, type IconName } from "../parts/Icon";
import type { Call } from "./log";

/** Each tool's icon, its verb, and the argument that says most. */
const TOOLS = new Map<string, [IconName, string, string]>([
  ["read_file", ["file", "Read", "path"]],
  ["edit_file", ["edit", "Edit", "path"]],
  ["write_file", ["edit", "Write", "path"]],
  ["list_files", ["list", "List", "path"]],
  ["search_code", ["search", "Search", "pattern"]],
  ["run_command", ["terminal", "Run", "command"]],
  ["update_plan", ["list", "Update the plan", ""]],
  ["submit", ["pull", "Submit", "title"]],
  ["submit_review", ["pull", "Submit the review", "summary"]],
]);

const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function ToolCall({ call: { name, input, result } }: { call: Call }) {
  const [open, setOpen] = useState(false);
  const [icon, verb, main] = TOOLS.get(name) ?? ["terminal", name, ""];
  // A model's arguments need not be an object.
  const fields: [string, unknown][] = input && typeof input === "object" ? Object.entries(input) : [["input", input]];
  const subject = fields.find(([field]) => field === main);
  return (
    <details className="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name={icon} />
        <b>{verb}</b>
        <span className="clip grow">{subject && text(subject[1]).slice(0, 300)}</span>
        {result?.is_error && <Icon name="failed" label="Failed" />}
        {!result && <Icon name="working" label="Running" />}
        <Icon name="chevron" />
      </summary>
      {open && (
        <dl tabIndex={0}>
          {[...fields, ["result", result ? result.output || "(empty)" : "None yet"] as const].map(
            ([field, value], index) => (
              <div key={index} data-field={field}>
                <dt>{field}</dt>
                <dd>{text(value)}</dd>
              </div>
            ),
          )}
        </dl>
      )}
    </details>
  );
}
