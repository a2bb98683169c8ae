import { useState } from "react";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import type { Log } from "./log";
import { useRevise } from "./useRevise";

/** Takes a person's own commits as the solution. */
export function ByHand({ run, log }: { run: RunDetail; log: Log }) {
  const [isOpen, setOpen] = useState(false);
  const [branch, setBranch] = useStored(`${run.run_id} by hand`);
  const [words, setWords] = useStored(`${run.run_id} by hand words`);
  const { revise, busy, error } = useRevise(run, log);
  function onSent() {
    setWords("");
    setOpen(false);
  }
  const send = () => revise({ from: branch.trim(), content: words.trim() }, { occasion: log.status?.seq, onSent });
  const checkout = `pullwright checkout ${run.run_id}${log.attempt ? ` --attempt ${log.attempt}` : ""}`;
  return (
    <>
      <button className="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        Edit by hand
      </button>
      {isOpen && (
        <form className="card stack by-hand" aria-label="Edit by hand" {...submitting(send)}>
          <p className="muted">
            <code>{checkout}</code> puts this solution on a local branch. Commit your changes
            {run.publishes === "local_branch" ? "" : ", push the branch"} and name it here. Its files become the
            solution, and are proved again.
          </p>
          <label>
            Your branch
            <input required autoFocus className="mono" spellCheck={false} {...bound(branch, setBranch)} />
          </label>
          <label>
            Further instructions (optional)
            <textarea rows={1} placeholder="With none, no model is called" {...bound(words, setWords)} />
          </label>
          <Alert>{error}</Alert>
          <p>
            <button disabled={busy || !branch.trim()}>Use this branch</button>
          </p>
        </form>
      )}
    </>
  );
}
