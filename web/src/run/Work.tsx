import { type ReactNode, useLayoutEffect, useState } from "react";
import { count } from "../format";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import { Activity } from "./Activity";
import { AgentStatus } from "./AgentStatus";
import { ByHand } from "./ByHand";
import { Composer } from "./Composer";
import { isAnswered, isApprovable, type Log, openQuestion } from "./log";
import { Outcome } from "./Outcome";
import { PlanView } from "./PlanView";
import { isAtWork } from "./progress";
import { ReviewView } from "./ReviewView";
import { SolutionDiff } from "./SolutionDiff";
import { SolutionView } from "./SolutionView";
import { Staleness } from "./Staleness";
import { useComments } from "./useComments";
import { useEdits } from "./useEdits";
import { attemptQuery } from "./useRun";

/** `picker` chooses among attempts, and stays in view beside the activity. */
type Props = { run: RunDetail; log: Log; isConnected: boolean; picker: ReactNode };

/** A run in which a model works: its activity, and the plan, the solution or the review that it proposes. */
export function Work({ run, log, isConnected, picker }: Props) {
  const { solutions, review, ending, awaited, attempt } = log;
  const editor = useEdits(run);
  const [comments, setComments] = useComments(run, attempt);

  // A person's choice of solution holds until another comes.
  const among = [attempt, solutions.length].join();
  const [choice, setChoice] = useState({ number: 0, among: "" });
  const number = choice.among === among ? choice.number : solutions.length;
  const solution = solutions[number - 1];
  const isLatest = number === solutions.length;
  const solutionKey = [attempt, solution?.tree].join();
  const plan = awaited === "plan" ? log.offer : undefined;
  const size = (plan?.items ?? review?.data.findings ?? solution?.changes)?.length;

  // Their choice of view holds until the run moves between working and proposing.
  const isAsking = !!openQuestion(log) && !log.fault;
  const isWorking = log.revision?.isUnderWay || isAsking || (isAtWork(log) && !isApprovable(log));
  const proposed = !!plan || (size !== undefined && !isWorking && !isAnswered(log));
  const [view, setView] = useState({ proposed, showsProposal: proposed });
  if (view.proposed !== proposed) setView({ proposed, showsProposal: proposed });
  const showsProposal = view.showsProposal && size !== undefined;
  // Before the effects that bring an error or a linked file into view.
  useLayoutEffect(() => {
    if (showsProposal || ending) scrollTo(0, 0);
  }, [showsProposal, ending]);
  const tab = (shows: boolean) => ({
    "aria-pressed": shows === showsProposal,
    onClick: () => setView({ proposed, showsProposal: shows }),
  });
  const canApprove = run.can_act && (isApprovable(log) || awaited === "review");
  const canWrite = run.can_act && (!ending || ending.type === "done");

  return (
    <>
      <Outcome run={run} log={log} />
      <div className="tabs" role="group" aria-label="View">
        <button {...tab(false)}>Activity</button>
        <button {...tab(true)} disabled={size === undefined}>
          {plan ? "Plan" : run.publishes === "review" ? "Review" : "Solution"}
          {size !== undefined && <span className="badge">{solution ? count(size, "file") : size}</span>}
        </button>
        {showsProposal && solutions.length > 1 && (
          <select
            aria-label="Version"
            value={number}
            onChange={({ target }) => setChoice({ number: Number(target.value), among })}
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
          {!showsProposal && <Activity key={attempt} {...{ run, log, isConnected }} />}
          {showsProposal && <Staleness log={log} number={number} />}
          {showsProposal && plan && <PlanView key={plan.seq} {...{ run, log, plan }} />}
          {showsProposal && solution && <SolutionView key={solutionKey} {...{ run, log, solution, editor }} />}
          {showsProposal && review && (
            <ReviewView key={review.seq} id={run.run_id} review={review} open={canApprove} log={log} />
          )}
          {canWrite && <Composer {...{ run, log, comments, setComments }} docked={!showsProposal} />}
          {!ending && !run.can_act && (
            <Alert tone="info">You can watch this run. Acting on it takes write access to the repository.</Alert>
          )}
        </div>
        <AgentStatus run={run} log={log}>
          {!showsProposal && picker}
        </AgentStatus>
        {showsProposal && solution && (
          <SolutionDiff
            key={solutionKey}
            solution={solution}
            number={number}
            patchUrl={run.can_act && isLatest ? `/api/runs/${run.run_id}/patch${attemptQuery(attempt)}` : undefined}
            commenting={canApprove && isLatest ? { comments, setComments } : undefined}
          >
            {canApprove && isLatest && <ByHand run={run} log={log} />}
          </SolutionDiff>
        )}
      </div>
    </>
  );
}
