import { forgetOrder } from "../api";
import { asRequest, type Comment, NO_COMMENTS } from "../diff/comments";
import { count, revealed } from "../format";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { type Log, openQuestion, orderedAttempt } from "./log";
import { revisePath, useRevise } from "./useRevise";

type Props = {
  run: RunDetail;
  log: Log;
  docked: boolean;
  comments: Comment[];
  setComments: (comments: Comment[]) => void;
};

/** What the box is for now, as its hint and its button say it. */
function purposeOf(log: Log): { hint: string; verb: string } {
  const attempt = orderedAttempt(log);
  if (log.ending) return { hint: "Go on from here, in a new run…", verb: "Start a new run" };
  if (!log.awaited) {
    const areSeveralAtWork = log.attempt !== undefined && !log.comparison;
    return { hint: areSeveralAtWork ? "Guide all the attempts…" : "Guide the agent as it works…", verb: "Send" };
  }
  if (openQuestion(log)) return { hint: "Your answer", verb: "Answer" };
  if (log.awaited === "plan") return { hint: "What should change in the plan?", verb: "Change the plan" };
  if (log.awaited === "resume") return { hint: "Once that is mended, tell it to go on", verb: "Send" };
  // On GitHub, "Request changes" is a review's verdict.
  const verb = log.review ? "Revise review" : "Request changes";
  return { hint: attempt ? `What should change in attempt ${attempt}?` : "What should change?", verb };
}

/** The reply box: guidance, an answer, a request for changes, or the start of a next run. Comments on lines go with it. */
export function Composer({ run, log, docked, comments, setComments }: Props) {
  const [message, setMessage] = useStored(`${run.run_id} message`);
  const { revise, busy, error } = useRevise(run, log);
  const written = comments.filter(({ text }) => text.trim());
  const content = asRequest(message, written);
  const { hint, verb } = purposeOf(log);
  function onSent() {
    setMessage("");
    setComments(NO_COMMENTS);
  }
  function write(text: string) {
    // Words that are typed anew are meant anew, though they are those of a message whose reply was lost.
    if (!message) forgetOrder(revisePath(run));
    setMessage(text);
  }
  // With comments it stays in view, wherever in the diff the person is.
  const place = docked ? "docked" : written.length > 0 ? "floating" : "";
  return (
    <form className={`composer ${place}`} {...submitting(() => content && revise({ content }, { onSent }))}>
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
          placeholder={hint}
          {...bound(message, write)}
        />
        <button disabled={busy || !content} title="Ctrl+Enter">
          {verb}
        </button>
      </div>
    </form>
  );
}
