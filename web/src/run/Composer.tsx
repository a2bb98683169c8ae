import { order, useAction } from "../api";
import { asRequest, type Comment, NO_COMMENTS } from "../diff/comments";
import { count, revealed } from "../format";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert } from "../parts/notices";
import type { Message, RunDetail } from "../protocol";

type Props = {
  run: RunDetail;
  waiting: boolean;
  docked: boolean;
  comments: Comment[];
  setComments: (comments: Comment[]) => void;
};

/** Guidance while the run works, and a request for changes while it waits. Comments on lines go with it. */
export function Composer({ run, waiting, docked, comments, setComments }: Props) {
  const [message, setMessage] = useStored(`${run.run_id} message`);
  const { act, busy, error } = useAction();
  const written = comments.filter(({ text }) => text.trim());
  const content = asRequest(message, written);
  // On GitHub, "Request changes" is a review's verdict.
  const revise = run.publishes === "review" ? "Revise review" : "Request changes";
  async function send() {
    await order(`/api/runs/${run.run_id}/revise`, { content } satisfies Message);
    setMessage("");
    setComments(NO_COMMENTS);
  }
  // With comments it stays in view, wherever in the diff the person is.
  const place = docked ? "docked" : written.length > 0 ? "floating" : "";
  return (
    <form className={`composer ${place}`} {...submitting(() => content && act(send))}>
      <Alert>{error}</Alert>
      {written.length > 0 && (
        <details>
          <summary>{count(written.length, "comment")} to send</summary>
          {written.map((comment) => (
            <div key={comment.id} className="row">
              <span className="clip grow">
                <span className="muted">{revealed(comment.place)}:</span> {comment.text}
              </span>
              <button
                type="button"
                className="quiet"
                onClick={() => setComments(comments.filter((it) => it !== comment))}
              >
                Remove
              </button>
            </div>
          ))}
        </details>
      )}
      <div className="card">
        <textarea
          aria-label="Message to the agent"
          rows={1}
          readOnly={busy}
          placeholder={waiting ? "What should change?" : "Guide the agent as it works…"}
          {...bound(message, setMessage)}
        />
        <button disabled={busy || !content} title="Ctrl+Enter">
          {waiting ? revise : "Send"}
        </button>
      </div>
    </form>
  );
}
