import { post, useAction } from "../api";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert } from "../parts/notices";
import type { Message, RunDetail } from "../protocol";

/** Guidance while the run works, and a request for changes while it waits. */
export function Composer({ run, waiting, docked }: { run: RunDetail; waiting: boolean; docked: boolean }) {
  const [content, setContent] = useStored(`${run.run_id} message`);
  const { act, busy, error } = useAction();
  // On GitHub, "Request changes" is a review's verdict.
  const revise = run.publishes === "review" ? "Revise review" : "Request changes";
  async function send() {
    await post(`/api/runs/${run.run_id}/revise`, { content } satisfies Message);
    setContent("");
  }
  return (
    <form className={docked ? "composer docked" : "composer"} {...submitting(() => content.trim() && act(send))}>
      <Alert>{error}</Alert>
      <div className="card">
        <textarea
          aria-label="Message to the agent"
          rows={1}
          readOnly={busy}
          placeholder={waiting ? "What should change?" : "Guide the agent as it works…"}
          {...bound(content, setContent)}
        />
        <button disabled={busy || !content.trim()} title="Ctrl+Enter">
          {waiting ? revise : "Send"}
        </button>
      </div>
    </form>
  );
}
