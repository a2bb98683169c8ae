import { order, useAction } from "../api";
import { languageOf } from "../diff/colour";
import { Code } from "../diff/Lines";
import { count, revealed } from "../format";
import { Markdown } from "../parts/Markdown";
import { ActionError } from "../parts/notices";
import type { Excerpt, ReviewFinding } from "../protocol";
import type { Log } from "./log";
import type { Of } from "./track";

type Props = { id: string; review: Of<"review">; open: boolean; log: Log };

/** `open` is whether this person can post it now. */
export function ReviewView({ id, review, open, log }: Props) {
  const { summary, findings } = review.data;
  const { act, busy, error } = useAction();
  const approve = () => order(`/api/runs/${id}/approve`, { review: review.data }, log.status?.seq);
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
        <Finding key={index} finding={finding} excerpt={review.excerpts?.[index]} />
      ))}
      <ActionError message={busy ? undefined : (error ?? log.fault)} />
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

function Finding({ finding, excerpt }: { finding: ReviewFinding; excerpt?: Excerpt | null }) {
  const { path, line, start_line, body, suggestion } = finding;
  const lines = start_line ? `lines ${start_line}–${line}` : `line ${line}`;
  return (
    <article className="stack">
      <h3 className="mono">
        {revealed(path)} <span className="muted">{lines}</span>
      </h3>
      {excerpt && <ExcerptView finding={finding} excerpt={excerpt} />}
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

/** A finding's lines, marked, among those around them. */
function ExcerptView({ finding, excerpt }: { finding: ReviewFinding; excerpt: Excerpt }) {
  const lines = excerpt.text.split("\n");
  const language = languageOf(finding.path);
  return (
    <div className="card excerpt">
      {lines.map((text, index) => {
        const number = excerpt.start_line + index;
        const isMeant = (finding.start_line ?? finding.line) <= number && number <= finding.line;
        return (
          <div key={index} className={isMeant ? "line meant" : "line"}>
            <i data-number={number} />
            <Code line={{ kind: "same", text, passage: [lines, index] }} language={language} />
          </div>
        );
      })}
    </div>
  );
}
