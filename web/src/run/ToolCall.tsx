import { Icon, type IconName } from "../parts/Icon";
import type { Call } from "./track";

/** Each tool's icon, its verb, and the argument that says most. */
const TOOLS = new Map<string, [IconName, string, string]>([
  ["read_file", ["file", "Read", "path"]],
  ["edit_file", ["edit", "Edit", "path"]],
  ["apply_patch", ["edit", "Patch", "path"]],
  ["write_file", ["edit", "Write", "path"]],
  ["list_files", ["list", "List", "path"]],
  ["search_code", ["search", "Search", "pattern"]],
  ["run_command", ["terminal", "Run", "command"]],
  ["update_plan", ["list", "Update the plan", ""]],
  ["ask", ["info", "Ask", ""]],
  ["submit_plan", ["list", "Submit the plan", ""]],
  ["submit", ["pull", "Submit", "title"]],
  ["submit_review", ["pull", "Submit the review", "summary"]],
]);

const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** A model's arguments need not be an object. */
function fieldsOf({ input }: Call): [string, unknown][] {
  return input && typeof input === "object" ? Object.entries(input) : [["input", input]];
}

/** The start of the argument that says most. */
function subjectOf(call: Call) {
  const main = TOOLS.get(call.name)?.[2];
  const subject = fieldsOf(call).find(([field]) => field === main);
  return subject ? text(subject[1]).slice(0, 300) : "";
}

/** All that a call shows when it is open. */
export function textOfCall(call: Call) {
  return [...fieldsOf(call).map(([, value]) => text(value)), call.result?.output].join(" ");
}

/** Its details are there while it is closed, since the browser's Find opens it for a match. */
export function ToolCall({ call }: { call: Call }) {
  const { name, result, cutOff } = call;
  const [icon, verb] = TOOLS.get(name) ?? ["terminal", name];
  const output = result ? result.output || "(empty)" : cutOff ? "None" : "None yet";
  return (
    <details className="call">
      <summary>
        <Icon name={icon} />
        <b>{verb}</b>
        <span className="clip grow">{subjectOf(call)}</span>
        {result?.is_error && <Icon name="failed" label="Failed" />}
        {!result && !cutOff && <Icon name="working" label="Running" />}
        <Icon name="chevron" />
        {cutOff && <span className="cut-off">Cut off. {cutOff}</span>}
      </summary>
      <dl tabIndex={0}>
        {[...fieldsOf(call), ["result", output] as const].map(([field, value], index) => (
          <div key={index} data-field={field}>
            <dt>{field}</dt>
            <dd>{text(value)}</dd>
          </div>
        ))}
      </dl>
    </details>
  );
}
