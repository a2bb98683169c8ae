import { Markdown, Outside } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import { isAnswered, type Log } from "./log";

/** How the run ended, or why it waits where that is more than the usual approval. */
export function Outcome({ log }: { log: Log }) {
  const { ending, state, status } = log;
  if (state === "waiting") {
    const reason = status?.waiting?.reasons.join(" ") ?? status?.message;
    return <Alert tone="warning">{reason && <p className="verbatim">{reason}</p>}</Alert>;
  }
  if (!ending) return null;
  if (ending.type === "cancelled") return <Alert tone="info">The run was cancelled.</Alert>;
  if (ending.type === "error")
    return (
      <Alert>
        <b>The run failed</b>
        <p className="verbatim">{ending.message}</p>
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
