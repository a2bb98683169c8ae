import { post, useAction } from "../api";
import { count, revealed } from "../format";
import { Markdown } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { ReviewFinding } from "../protocol";
import type { Of } from "./log";

/** `open` is whether this person can post it now. */
export function ReviewView({ id, review, open }: { id: string; review: Of<"review">; open: boolean }) {
  const { summary, findings } = review.data;
  const { act, busy, error } = useAction();
  const approve = () => post(`/api/runs/${id}/approve`, { review: review.data });
  return (
    <section className="card proposal" aria-label="Review">
      <div className="stack">
        <div className="row">
          <h2 className="grow">{findings.length ? count(findings.length, "finding") : "No findings"}</h2>
          <small>
            At commit <code title={review.commit}>{review.commit.slice(0, 7)}</code>
          </small>
        </div>
        <Markdown text={summary} />
      </div>
      {findings.map((finding, index) => (
        <Finding key={index} {...finding} />
      ))}
      <Alert>{error}</Alert>
      {open && (
        <div className="row actions">
          <small className="grow">It only comments: it neither approves nor blocks the pull request.</small>
          <button className="primary" disabled={busy} onClick={() => act(approve)}>
            Post review
          </button>
        </div>
      )}
    </section>
  );
}

function Finding({ path, line, start_line, body, suggestion }: ReviewFinding) {
  const lines = start_line ? `lines ${start_line}–${line}` : `line ${line}`;
  return (
    <article className="stack">
      <h3 className="mono">
        {revealed(path)} <span className="muted">{lines}</span>
      </h3>
      <Markdown text={body} />
      {suggestion && (
        <figure className="card">
          <figcaption>Suggested in place of {lines}</figcaption>
          <pre className="mono verbatim">{revealed(suggestion)}</pre>
        </figure>
      )}
    </article>
  );
}
