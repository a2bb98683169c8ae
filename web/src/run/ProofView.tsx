import { fileAnchor } from "../diff/FileDiff";
import { revealed } from "../format";
import { VerdictName } from "../parts/VerdictName";
import type { LineRange, Proof, TestRun } from "../protocol";

const SHOWN_NAMES = 200;

type NamedRun = [name: string, run: TestRun | null | undefined];
type Props = { proof: Proof; name?: string; hasDiff?: boolean };

/** What Pullwright saw when it ran the tests itself. */
export function ProofView({ proof, name = "Proof", hasDiff }: Props) {
  const { tests, untested_changes: untested } = proof;
  const before: NamedRun = ["Before", proof.before];
  const after: NamedRun = ["After", proof.after];
  const suite: NamedRun = ["The repository's tests", proof.suite];
  const oldTests: NamedRun = ["The old tests on the new code", proof.old_tests];
  const failed = [after, suite].filter(([, run]) => run && !run.passed);
  // Each list has the runs that show why its tests are in it.
  const lists: [string, string[], NamedRun[]][] = [
    ["Broken", tests.broken, failed],
    ["Fixed", tests.fixed, [before, after]],
    ["Changed", tests.changed, [oldTests]],
    ["Removed", tests.removed, [oldTests]],
    ["Already failing", tests.already_failing, failed],
    ["Flaky", tests.flaky, failed],
  ];
  const runs: NamedRun[] = [before, after, suite, oldTests, ["Lint", proof.lint]];
  return (
    <section className="stack proof" aria-label={name}>
      <p>
        <VerdictName verdict={proof.verdict} />: <WithNames text={proof.reason} />
      </p>
      {proof.warnings.map((warning) => (
        <p key={warning} className="verbatim">
          <strong>Warning:</strong> <WithNames text={warning} />
        </p>
      ))}
      {proof.notes.map((note) => (
        <p key={note} className="verbatim muted">
          <WithNames text={note} />
        </p>
      ))}
      {lists.map(([name, entries, runs]) => entries.length > 0 && <List key={name} {...{ name, entries, runs }} />)}
      {untested.length > 0 && (
        <details>
          <summary>Changes that no fixed test holds: {untested.length.toLocaleString("en")}</summary>
          <ul className="mono">
            {untested.map((range, index) => (
              <li key={index}>{hasDiff ? <a href={`#${fileAnchor(range.path)}`}>{place(range)}</a> : place(range)}</li>
            ))}
          </ul>
        </details>
      )}
      {runs.some(([, run]) => run) && (
        <details open={failed.length > 0 && tests.broken.length === 0 && proof.verdict !== "proven"}>
          <summary>All that was run</summary>
          {proof.setup_command && <p className="mono verbatim">$ {proof.setup_command}</p>}
          <Outputs runs={runs} />
        </details>
      )}
      {proof.repeat && (
        <details>
          <summary>Repeat it</summary>
          <p className="mono verbatim">{proof.repeat}</p>
        </details>
      )}
    </section>
  );
}

function place({ path, start_line, end_line }: LineRange) {
  return revealed(end_line > start_line ? `${path}:${start_line}-${end_line}` : `${path}:${start_line}`);
}

/** A sentence in which the names of tests stand in backticks. */
function WithNames({ text }: { text: string }) {
  return text.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

function List({ name, entries, runs }: { name: string; entries: string[]; runs: NamedRun[] }) {
  const hidden = entries.length - SHOWN_NAMES;
  return (
    <details open={name === "Broken"}>
      <summary>
        {name}: {entries.length.toLocaleString("en")}
      </summary>
      <p className="mono verbatim">
        {entries.slice(0, SHOWN_NAMES).join("\n")}
        {hidden > 0 && `\nand ${hidden.toLocaleString("en")} more`}
      </p>
      <Outputs runs={runs} />
    </details>
  );
}

function Outputs({ runs }: { runs: NamedRun[] }) {
  return runs.map(
    ([name, run]) =>
      run && (
        <figure key={name} className="card">
          <figcaption>
            {name}: {run.passed ? "passes" : "fails"}
          </figcaption>
          <pre className="mono verbatim" tabIndex={0}>
            {`$ ${run.command}\n${run.output}`}
          </pre>
        </figure>
      ),
  );
}
