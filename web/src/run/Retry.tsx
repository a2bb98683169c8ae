import { useLocation } from "wouter";
import { order, useAction } from "../api";
import { Alert } from "../parts/notices";
import type { RunDetail, RunSummary } from "../protocol";

/** Starts a failed or cancelled run anew, and goes there. */
export function Retry({ run }: { run: RunDetail }) {
  const [, navigate] = useLocation();
  const { act, busy, error } = useAction();
  async function retry() {
    const { run_id } = await order<RunSummary>(`/api/runs/${run.run_id}/retry`);
    navigate(`/runs/${run_id}`);
  }
  if (!run.can_act) return null;
  return (
    <div className="stack retry">
      <div className="row">
        <button disabled={busy} onClick={() => act(retry)}>
          Retry
        </button>
        <small className="grow">A new run takes the same request, and any work that this one did.</small>
      </div>
      <Alert>{error}</Alert>
    </div>
  );
}
