import { useState } from "react";
import { Link } from "wouter";
import { DOORS, STATES } from "../format";
import { Icon } from "../parts/Icon";
import { Outside } from "../parts/Markdown";
import { Alert, LoadWarning, Pending } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { Activity } from "./Activity";
import { AgentStatus } from "./AgentStatus";
import { AttemptPicker, Attempts } from "./Attempts";
import { isAnswered, type Log } from "./log";
import { Outcome } from "./Outcome";
import { ProofView } from "./ProofView";
import { standingOf } from "./standing";
import { useRun } from "./useRun";
import { Work } from "./Work";

export function AgentPanel({ id }: { id: string }) {
  const { run, error, journal, log, select, refusal, isConnected } = useRun(id);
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
  const needsYou = state === "waiting" && run.can_act;
  // Without a connection, nobody here knows whether it still works.
  const isUnknown = !isConnected && (state === "working" || state === "queued");
  const known = replayed ? standingOf(log) : STATES[state];
  const standing = isUnknown ? "Not connected" : known;
  const choice = { journal, selected: log.attempt, select };
  return (
    <div className="stack">
      <title>{`${needsYou ? "● " : ""}${standing} · ${run.title} · Pullwright`}</title>
      <header className="run-head">
        <h1>{run.title}</h1>
        <div className="row muted">
          <span className={`badge ${isUnknown ? "" : state}`} role="status">
            <Icon name={isUnknown ? "warning" : state} />
            {standing}
          </span>
          <Outside href={run.issue_url}>
            {run.repository}
            {run.issue_number && `#${run.issue_number}`}
          </Outside>
          <span>{DOORS[run.door]}</span>
          {run.follows && <Link href={`/runs/${run.follows}`}>Follows an earlier run</Link>}
          <time className="wide" dateTime={run.created_at}>
            {new Date(run.created_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}
          </time>
        </div>
      </header>
      {!isConnected && (
        <div className="toast" role="status">
          <Icon name="working" />
          Reconnecting… Nothing is lost.
        </div>
      )}
      <LoadWarning error={error} />
      <Alert>{refusal}</Alert>
      {replayed && <Attempts {...choice} />}
      {!replayed ? (
        <Pending />
      ) : run.publishes === "proof" ? (
        <ProofAlone {...{ run, log, isConnected }} />
      ) : (
        <Work {...{ run, log, isConnected }} picker={<AttemptPicker {...choice} />} />
      )}
    </div>
  );
}

/** A run that only proves someone's change. */
function ProofAlone({ run, log, isConnected }: { run: RunDetail; log: Log; isConnected: boolean }) {
  return (
    <>
      {!isAnswered(log) && <Outcome run={run} log={log} />}
      <div className="columns">
        <div className="stack">
          {log.proof ? (
            <div className="card proposal">
              <ProofView proof={log.proof} />
            </div>
          ) : (
            <Activity {...{ run, log, isConnected }} />
          )}
        </div>
        <AgentStatus run={run} log={log} />
      </div>
    </>
  );
}
