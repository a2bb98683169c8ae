import { Markdown, Outside } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { isAnswered, type Log } from "./log";
import { Retry } from "./Retry";

/** How the run ended, or why it waits where that is more than the usual approval. */
export function Outcome({ run, log }: { run: RunDetail; log: Log }) {
  const { ending, holds, awaited } = log;
  if (!ending) {
    // Any other fault stands by the button that tries again.
    const stall = awaited === "resume" || awaited === "answer" ? log.fault : undefined;
    const reasons = log.revision?.isUnderWay ? "" : (stall ?? holds.join("\n"));
    return <Alert tone="warning">{reasons && <p className="verbatim">{reasons}</p>}</Alert>;
  }
  if (ending.type === "cancelled") {
    const { published, publishes } = run;
    const isLeft = publishes === "pull_request" && published && !published.pull;
    return (
      <Alert tone="info">
        <p>The run was cancelled.</p>
        {isLeft && (
          <p>
            Its branch <code>{published.branch}</code> is left on GitHub, with no pull request.
          </p>
        )}
        <Retry run={run} />
      </Alert>
    );
  }
  if (ending.type === "error")
    return (
      <Alert>
        <b>The run failed</b>
        <p className="verbatim">{ending.message}</p>
        <Retry run={run} />
      </Alert>
    );
  if (isAnswered(log))
    return (
      <Alert tone="good">
        <b>Answered, with no change</b>
        <Markdown text={ending.answer ?? ""} />
      </Alert>
    );
  const url = ending.review_url ?? ending.pr_url;
  return (
    <Alert tone="good">
      <div className="row">
        {ending.review_url ? (
          <p className="grow">
            <b>Posted</b> on the pull request
          </p>
        ) : (
          <p className="grow">
            <b>Published</b> on the branch <code>{ending.branch}</code>
          </p>
        )}
        {url && (
          <Outside href={url} className="button primary">
            View {ending.review_url ? "review" : "pull request"}
          </Outside>
        )}
      </div>
    </Alert>
  );
}
