import { Markdown, Outside } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { Log } from "./log";

/** How the run ended, or why it waits where that is more than the usual approval. */
export function Outcome({ log: { ending, state, status } }: { log: Log }) {
  if (state === "waiting") {
    const reason = status?.message.replace(/^Waiting for approval\.\s*/, "");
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
  if (!ending.branch)
    return (
      <Alert tone="good">
        <b>Answered, with no change</b>
        <Markdown text={ending.answer ?? ""} />
      </Alert>
    );
  return (
    <Alert tone="good">
      <div className="row">
        <p className="grow">
          <b>Published</b> on the branch <code>{ending.branch}</code>
        </p>
        {ending.pr_url && (
          <Outside href={ending.pr_url} className="button primary">
            View pull request
          </Outside>
        )}
      </div>
    </Alert>
  );
}
