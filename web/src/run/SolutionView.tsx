import { ActionError, Pending } from "../parts/notices";
import type { RunDetail, Solution } from "../protocol";
import { Approval } from "./Approval";
import { isApprovable, type Log } from "./log";
import { ProofView } from "./ProofView";
import type { Editor } from "./useEdits";
import { draftOf } from "./words";
import { WordsView } from "./WordsView";

type Props = { run: RunDetail; log: Log; solution: Solution; editor: Editor };

/** A solution's proof, and its words: as they would be published, or as they were. */
export function SolutionView(props: Props) {
  return (
    <section className="card proposal" aria-label="Solution">
      <ProofView proof={props.solution.proof} hasDiff />
      <SolutionWords {...props} />
    </section>
  );
}

function SolutionWords({ run, log, solution, editor }: Props) {
  const leftOut = solution.left_out;
  const isLatest = solution === log.solutions.at(-1);
  const hasPublished = log.ending?.type === "done" && !!log.ending.branch;
  if (hasPublished && log.attempt !== log.current) {
    return <WordsView words={solution} leftOut={leftOut} remark="This attempt was not published." />;
  }
  if (hasPublished && isLatest) return <PublishedWords {...{ run, solution }} />;
  const { proposed } = run;
  if (!isLatest || proposed?.tree !== solution.tree) return <WordsView words={solution} leftOut={leftOut} />;
  if (run.can_act && isApprovable(log)) {
    return <Approval {...{ run, proposed, editor, leftOut, log }} />;
  }
  return (
    <>
      <WordsView words={draftOf(run, proposed, editor.edits).words} leftOut={leftOut} />
      <ActionError message={log.fault} />
    </>
  );
}

function PublishedWords({ run, solution }: { run: RunDetail; solution: Solution }) {
  const { published } = run;
  const leftOut = solution.left_out;
  if (run.state !== "done") return <Pending />;
  if (!published) {
    const remark = "These are the model’s words. An older version published them, and kept no edits.";
    return <WordsView words={solution} leftOut={leftOut} remark={remark} />;
  }
  const { title, summary } = published.pull ?? solution;
  const words = { title, summary, commit_message: published.commit_message, branch: published.branch };
  return (
    <WordsView words={words} leftOut={leftOut} remark={published.pull?.draft ? "Opened as a draft." : undefined} />
  );
}
