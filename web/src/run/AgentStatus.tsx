import { type ReactNode, useState } from "react";
import { order, useAction } from "../api";
import { compact, cost, duration } from "../format";
import { useNow } from "../hooks";
import { Icon } from "../parts/Icon";
import { Alert } from "../parts/notices";
import type { RunDetail, Step } from "../protocol";
import { isAnswered, type Log } from "./log";
import { NotifyMe } from "./NotifyMe";

const STEPS: Step[] = ["cloning", "analyzing", "proposing", "waiting_confirm", "implementing", "pushing", "done"];

/** Each stage's name, and the last step that belongs to it. */
type Stages = Record<string, Step>;
const ANSWER: Stages = { Prepare: "cloning", Work: "analyzing" };
const CHANGE: Stages = { ...ANSWER, Propose: "proposing", Approve: "waiting_confirm", Publish: "pushing" };
const REVIEW: Stages = { Prepare: "cloning", Review: "proposing", Approve: "waiting_confirm", Post: "pushing" };
const PROOF: Stages = { Prepare: "cloning", Test: "pushing" };

function stagesOf(run: RunDetail, log: Log): Stages {
  if (run.publishes === "proof") return PROOF;
  if (isAnswered(log)) return ANSWER;
  return run.publishes === "review" ? REVIEW : CHANGE;
}

/** On a phone it is a bar that stays in view, and what has the class `more` unfolds from it. */
export function AgentStatus({ run, log, children }: { run: RunDetail; log: Log; children?: ReactNode }) {
  const [isUnfolded, setUnfolded] = useState(false);
  const now = useNow(1000);
  const usage = log.usage ?? run.usage;
  const stages = stagesOf(run, log);
  const step = STEPS.indexOf(log.step);
  const stage = Object.values(stages).filter((last) => STEPS.indexOf(last) < step).length;
  const finished = log.plan.filter(({ done }) => done).length;
  return (
    <aside className={isUnfolded ? "status unfolded" : "status"} aria-label="Status">
      <ol className="stages" aria-label="Steps">
        {Object.keys(stages).map((name, index) => (
          <li key={name} aria-current={index === stage ? "step" : undefined}>
            <Icon name={index < stage ? "done" : index === stage ? log.state : "queued"} />
            {name}
          </li>
        ))}
      </ol>
      {children}
      <dl>
        <div className="more">
          <dt>Time</dt>
          <dd>{duration(log.worked + (log.state === "working" ? Math.max(0, now - log.lastAt) : 0))}</dd>
        </div>
        <div>
          <dt>Cost</dt>
          <dd>{cost(usage)}</dd>
        </div>
        <div className="more">
          <dt>Tokens</dt>
          <dd>
            {compact(usage.input_tokens)} in, {compact(usage.output_tokens)} out
          </dd>
        </div>
      </dl>
      <button className="unfold" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
        {log.plan.length > 0 ? `Plan ${finished}/${log.plan.length}` : "More"}
      </button>
      {log.plan.length > 0 && (
        <section className="more" aria-label="Plan">
          <h2>Plan</h2>
          <ol>
            {log.plan.map(({ text, done }, index) => (
              <li key={index}>
                <Icon name={done ? "done" : "queued"} label={done ? "Done" : "To do"} />
                {text}
              </li>
            ))}
          </ol>
        </section>
      )}
      {run.can_act && <NotifyMe run={run} log={log} />}
      {run.can_act && !log.ending && <Cancel id={run.run_id} />}
    </aside>
  );
}

/** Asks twice, since a cancelled run is over for good. */
function Cancel({ id }: { id: string }) {
  const [asked, setAsked] = useState(false);
  const { act, busy, error } = useAction();
  return (
    <div className="row">
      <button onClick={() => setAsked(!asked)}>{asked ? "Keep it" : "Cancel run"}</button>
      {asked && (
        <button className="danger" disabled={busy} onClick={() => act(() => order(`/api/runs/${id}/cancel`))}>
          Yes, cancel
        </button>
      )}
      <Alert>{error}</Alert>
    </div>
  );
}
