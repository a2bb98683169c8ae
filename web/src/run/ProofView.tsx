import type { Proof, TestRun } from "../protocol";

/** What Pullwright saw when it ran the tests itself. */
export function ProofView({ proof }: { proof: Proof }) {
  const runs: [string, TestRun | null | undefined][] = [
    ["Before", proof.before],
    ["After", proof.after],
    ["The repository's tests", proof.suite],
  ];
  return (
    <section className="stack proof" aria-label="Proof">
      <p>
        <strong className={`verdict ${proof.verdict}`}>{proof.verdict}</strong> {proof.reason}
      </p>
      {proof.warnings.map((warning) => (
        <p key={warning} className="verbatim">
          <strong>Warning:</strong> {warning}
        </p>
      ))}
      {proof.command && <p className="mono verbatim">$ {proof.command}</p>}
      {runs.map(
        ([name, run]) =>
          run && (
            <details key={name} open={name !== "Before" && !run.passed}>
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
