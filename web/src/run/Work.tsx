import { useLayoutEffect, useState } from "react";
import { NO_COMMENTS } from "../diff/comments";
import { count } from "../format";
import { useStoredValue } from "../hooks";
import { Markdown } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { Activity } from "./Activity";
import { AgentStatus } from "./AgentStatus";
import { Composer } from "./Composer";
import { isAnswered, type Log } from "./log";
import { Outcome } from "./Outcome";
import { ReviewView } from "./ReviewView";
import { SolutionDiff } from "./SolutionDiff";
import { SolutionView } from "./SolutionView";
import { useEdits } from "./useEdits";

/** A run in which a model works: its activity, and the solution or the review that it proposes. */
export function Work({ run, log, isConnected }: { run: RunDetail; log: Log; isConnected: boolean }) {
  const { solutions, review, ending, status } = log;
  const editor = useEdits(run);
  const [comments, setComments] = useStoredValue(`${run.run_id} comments`, NO_COMMENTS);

  // A person's choice of solution holds until another comes.
  const [choice, setChoice] = useState({ number: 0, among: 0 });
  const number = choice.among === solutions.length ? choice.number : solutions.length;
  const solution = solutions[number - 1];
  const isLatest = number === solutions.length;
  const size = (review?.data.findings ?? solution?.changes)?.length;

  // Their choice of view holds until the run moves between working and proposing.
  const isWorking = log.revision?.isUnderWay || ["cloning", "analyzing", "proposing"].includes(status?.step ?? "");
  const proposed = size !== undefined && !isWorking && !isAnswered(log);
  const [view, setView] = useState({ proposed, showsProposal: proposed });
  if (view.proposed !== proposed) setView({ proposed, showsProposal: proposed });
  const { showsProposal } = view;
  // Before the effects that bring an error or a linked file into view.
  useLayoutEffect(() => {
    if (showsProposal || ending) scrollTo(0, 0);
  }, [showsProposal, ending]);
  const tab = (shows: boolean) => ({
    "aria-pressed": shows === showsProposal,
    onClick: () => setView({ proposed, showsProposal: shows }),
  });
  const isWaiting = log.state === "waiting";
  const canApprove = run.can_act && isWaiting;

  return (
    <>
      <Outcome run={run} log={log} />
      <div className="tabs" role="group" aria-label="View">
        <button {...tab(false)}>Activity</button>
        <button {...tab(true)} disabled={size === undefined}>
          {run.publishes === "review" ? "Review" : "Solution"}
          {size !== undefined && <span className="badge">{review ? size : count(size, "file")}</span>}
        </button>
        {showsProposal && solutions.length > 1 && (
          <select
            aria-label="Version"
            value={number}
            onChange={({ target }) => setChoice({ number: Number(target.value), among: solutions.length })}
          >
            {solutions.map((_, index) => (
              <option key={index} value={index + 1}>
                Solution {index + 1} of {solutions.length}
              </option>
            ))}
          </select>
        )}
      </div>
      <div className="columns">
        <div className="stack">
          {!showsProposal && <Activity {...{ run, log, isConnected }} />}
          {showsProposal && <Standing log={log} number={number} />}
          {showsProposal && solution && <SolutionView key={solution.tree} {...{ run, log, solution, editor }} />}
          {showsProposal && review && (
            <ReviewView key={review.seq} id={run.run_id} review={review} open={canApprove} log={log} />
          )}
          {!ending && run.can_act && (
            <Composer {...{ run, comments, setComments }} waiting={isWaiting} docked={!showsProposal} />
          )}
          {!ending && !run.can_act && (
            <Alert tone="info">You can watch this run. Acting on it takes write access to the repository.</Alert>
          )}
        </div>
        <AgentStatus run={run} log={log} />
        {showsProposal && solution && (
          <SolutionDiff
            key={solution.tree}
            solution={solution}
            number={number}
            patchUrl={run.can_act && isLatest ? `/api/runs/${run.run_id}/patch` : undefined}
            commenting={canApprove && isLatest ? { comments, setComments } : undefined}
          />
        )}
      </div>
    </>
  );
}

/** Says where a proposal is not the newest word: it is replaced, is being revised, or a request left it as it was. */
function Standing({ log: { solutions, review, revision, state, fault }, number }: { log: Log; number: number }) {
  const name = review ? "The review" : `Solution ${number}`;
  if (number < solutions.length) {
    return <Alert tone="info">{`${name} was replaced. Solution ${solutions.length} is the latest.`}</Alert>;
  }
  if (revision?.isUnderWay) {
    return <Alert tone="info">{`${name} is from before your request. The model is working on that.`}</Alert>;
  }
  if (!revision || revision.hasChanged || state !== "waiting" || fault) return null;
  return (
    <section className="card stack" aria-label="Answer">
      <p className="guidance verbatim">{revision.request}</p>
      {revision.reply && <Markdown text={revision.reply} />}
      <small>{name} is unchanged.</small>
    </section>
  );
}
