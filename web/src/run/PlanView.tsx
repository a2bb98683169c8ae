import { order, useAction } from "../api";
import { Markdown } from "../parts/Markdown";
import { ActionError } from "../parts/notices";
import type { Confirm, Plan, RunDetail } from "../protocol";
import type { Log } from "./log";

/** The plan that the run waits on. */
export function PlanView({ run, log, plan }: { run: RunDetail; log: Log; plan: Plan }) {
  const { act, busy, error } = useAction();
  const confirm: Confirm = { plan: { summary: plan.summary, items: plan.items } };
  const approve = () => order(`/api/runs/${run.run_id}/approve`, confirm, log.status?.seq);
  return (
    <section className="card proposal" aria-label="Proposed plan">
      <PlanText plan={plan} />
      <ActionError message={busy ? undefined : (error ?? log.fault)} />
      {run.can_act && (
        <div className="row actions">
          <small className="grow">This starts the work. Its solution needs an approval of its own.</small>
          <button className="primary" disabled={busy} onClick={() => act(approve)}>
            Approve the plan
          </button>
        </div>
      )}
    </section>
  );
}

export function PlanText({ plan }: { plan: Plan }) {
  return (
    <div className="stack">
      <Markdown text={plan.summary} />
      <ol className="plan-items">
        {plan.items.map(({ text }, index) => (
          <li key={index}>{text}</li>
        ))}
      </ol>
    </div>
  );
}
