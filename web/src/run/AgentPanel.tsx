import { useEffect, useState } from "react";
import { useGet } from "../api";
import { DiffViewer } from "../diff/DiffViewer";
import { DOORS, STATES } from "../format";
import { Icon } from "../parts/Icon";
import { Outside } from "../parts/Markdown";
import { Alert, LoadWarning, Pending } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { Activity } from "./Activity";
import { AgentStatus } from "./AgentStatus";
import { Composer } from "./Composer";
import { isAnswered, type Log } from "./log";
import { Outcome } from "./Outcome";
import { ProofView } from "./ProofView";
import { ReviewView } from "./ReviewView";
import { SolutionView } from "./SolutionView";
import { useAgentWebSocket } from "./useAgentWebSocket";

export function AgentPanel({ id }: { id: string }) {
  const { log, failures, refusal } = useAgentWebSocket(id);
  // A refused WebSocket does not say why, so each failure asks the API.
  const version = [log.state, log.status?.step, failures].join();
  const { data: run, error } = useGet<RunDetail>(`/api/runs/${id}`, { version });
  // A run at rest is shown once its replay has got there, not flashing through its past.
  const [replayed, setReplayed] = useState(false);
  if (!replayed && run && [log.state, "queued", "working"].includes(run.state)) setReplayed(true);

  if (!run || error?.status === 403 || error?.status === 404) {
    return (
      <>
        <title>Run · Pullwright</title>
        <Pending error={error} />
      </>
    );
  }
  const state = replayed ? log.state : run.state;
  return (
    <div className="stack">
      <title>{`${STATES[state]} · ${run.title} · Pullwright`}</title>
      <header className="run-head">
        <h1>{run.title}</h1>
        <div className="row muted">
          <span className={`badge ${state}`} role="status">
            <Icon name={state} />
            {STATES[state]}
          </span>
          <Outside href={run.issue_url}>
            {run.repository}
            {run.issue_number && `#${run.issue_number}`}
          </Outside>
          <span>{DOORS[run.door]}</span>
          <time className="wide" dateTime={run.created_at}>
            {new Date(run.created_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}
          </time>
        </div>
      </header>
      {failures > 0 && (
        <div className="toast" role="status">
          <Icon name="working" />
          Reconnecting… Nothing is lost.
        </div>
      )}
      <LoadWarning error={error} />
      <Alert>{refusal}</Alert>
      {!replayed ? (
        <Pending />
      ) : run.publishes === "proof" ? (
        <ProofAlone run={run} log={log} />
      ) : (
        <Work run={run} log={log} />
      )}
    </div>
  );
}

/** A run that only proves someone's change. */
function ProofAlone({ run, log }: { run: RunDetail; log: Log }) {
  return (
    <>
      {!isAnswered(log) && <Outcome log={log} />}
      <div className="columns">
        <div className="stack">
          {log.proof ? (
            <div className="card proposal">
              <ProofView proof={log.proof} />
            </div>
          ) : (
            <Activity log={log} task={null} />
          )}
        </div>
        <AgentStatus run={run} log={log} showPlan={false} />
      </div>
    </>
  );
}

function Work({ run, log }: { run: RunDetail; log: Log }) {
  const { solution, review, ending, status } = log;
  const size = (review?.data.findings ?? solution?.changes)?.length;
  const working = ["cloning", "analyzing", "proposing"].includes(status?.step ?? "");
  const proposed = size !== undefined && !working && !isAnswered(log);
  // A person's choice of view holds until the run moves between working and proposing.
  const [view, setView] = useState({ proposed, showsProposal: proposed });
  if (view.proposed !== proposed) setView({ proposed, showsProposal: proposed });
  const { showsProposal } = view;
  useEffect(() => {
    if (showsProposal || ending) scrollTo(0, 0);
  }, [showsProposal, ending]);
  const tab = (shows: boolean) => ({
    "aria-pressed": shows === showsProposal,
    onClick: () => setView({ proposed, showsProposal: shows }),
  });
  const waiting = log.state === "waiting";
  const open = run.can_act && waiting;

  return (
    <>
      <Outcome log={log} />
      <div className="tabs" role="group" aria-label="View">
        <button {...tab(false)}>Activity</button>
        <button {...tab(true)} disabled={size === undefined}>
          {run.publishes === "review" ? "Review" : "Solution"}
          {size !== undefined && <span className="badge">{size}</span>}
        </button>
      </div>
      <div className="columns">
        <div className="stack">
          {!showsProposal && <Activity log={log} task={run.task === run.title ? null : run.task} />}
          {showsProposal && solution && <SolutionView key={solution.tree} {...{ run, solution, open }} />}
          {showsProposal && review && <ReviewView key={review.seq} id={run.run_id} {...{ review, open }} />}
          {!ending && run.can_act && <Composer run={run} waiting={waiting} docked={!showsProposal} />}
          {!ending && !run.can_act && (
            <Alert tone="info">You can watch this run. Acting on it takes write access to the repository.</Alert>
          )}
        </div>
        <AgentStatus run={run} log={log} showPlan={!showsProposal} />
      </div>
      {showsProposal && solution && (
        <DiffViewer
          key={solution.tree}
          changes={solution.changes}
          diff={solution.diff}
          untested={solution.proof.untested_changes}
        />
      )}
    </>
  );
}
