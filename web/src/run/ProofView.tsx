import type { Proof, TestRun } from "../protocol";

const SHOWN_NAMES = 200;

/** What Pullwright saw when it ran the tests itself. */
export function ProofView({ proof }: { proof: Proof }) {
  const { tests } = proof;
  const untested = proof.untested_changes.map(({ path, start_line, end_line }) =>
    end_line > start_line ? `${path}:${start_line}-${end_line}` : `${path}:${start_line}`,
  );
  const lists: [string, string[]][] = [
    ["Broken", tests.broken],
    ["Fixed", tests.fixed],
    ["Changed", tests.changed],
    ["Removed", tests.removed],
    ["Already failing", tests.already_failing],
    ["Flaky", tests.flaky],
    ["Changes that no fixed test holds", untested],
    ["Notes", proof.notes],
  ];
  const runs: [string, TestRun | null | undefined][] = [
    ["Before", proof.before],
    ["After", proof.after],
    ["The repository's tests", proof.suite],
    ["The old tests on the new code", proof.old_tests],
    ["Lint", proof.lint],
  ];
  return (
    <section className="stack proof" aria-label="Proof">
      <p>
        <strong className={`verdict ${proof.verdict}`}>{proof.verdict}</strong>: <WithNames text={proof.reason} />
      </p>
      {proof.warnings.map((warning) => (
        <p key={warning} className="verbatim">
          <strong>Warning:</strong> <WithNames text={warning} />
        </p>
      ))}
      {lists.map(([name, entries]) => entries.length > 0 && <List key={name} name={name} entries={entries} />)}
      {proof.setup_command && <p className="mono verbatim">$ {proof.setup_command}</p>}
      {proof.command && <p className="mono verbatim">$ {proof.command}</p>}
      {runs.map(
        ([name, run]) =>
          run && (
            <details key={name} open={name === "After" && !run.passed}>
              <summary>
                {name}: {run.passed ? "passes" : "fails"}
              </summary>
              <p className="mono verbatim">{run.output}</p>
            </details>
          ),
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

/** A sentence in which the names of tests stand in backticks. */
function WithNames({ text }: { text: string }) {
  return text.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

function List({ name, entries }: { name: string; entries: string[] }) {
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
    </details>
  );
}
