import { post, useAction } from "../api";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert } from "../parts/notices";
import type { Message } from "../protocol";

/** Guidance while the run works, and a request for changes while it waits. */
export function Composer({ id, waiting, docked }: { id: string; waiting: boolean; docked: boolean }) {
  const [content, setContent] = useStored(`${id} message`);
  const { act, busy, error } = useAction();
  async function send() {
    await post(`/api/runs/${id}/revise`, { content } satisfies Message);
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
          {waiting ? "Request changes" : "Send"}
        </button>
      </div>
    </form>
  );
}
