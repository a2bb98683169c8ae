import { Counts } from "../diff/FileDiff";
import { cost, count } from "../format";
import { Icon } from "../parts/Icon";
import { VerdictName } from "../parts/VerdictName";
import type { Attempt, AttemptId } from "../protocol";
import type { Journal } from "./log";
import { isAtWork } from "./progress";
import type { Track } from "./track";

type Props = { journal: Journal; selected?: AttemptId; select: (attempt: AttemptId) => void };

/** A run's attempts side by side. The rest of the page shows the selected one. */
export function Attempts({ journal: { attempts, progress }, selected, select }: Props) {
  const { comparison, current, state, ending } = progress;
  const numbers = new Set([...attempts.keys(), ...(comparison?.items.map(({ attempt }) => attempt) ?? [])]);
  if (numbers.size === 0) return null;
  const published = ending?.type === "done" && ending.branch ? current : undefined;

  function card(attempt: AttemptId) {
    const item = comparison?.items.find((it) => it.attempt === attempt);
    const isRevised = item && attempt === current && state === "working" && isAtWork(progress);
    return (
      <button key={attempt} aria-pressed={attempt === selected} onClick={() => select(attempt)}>
        <span className="row">
          <b className="grow">Attempt {attempt}</b>
          {isRevised && <Icon name="working" label="At work" />}
          {attempt === published && <span className="badge done">Published</span>}
          {attempt === comparison?.chosen && !published && <span className="badge working">Chosen</span>}
        </span>
        {item ? <Result {...item} /> : <SoFar track={attempts.get(attempt)} />}
      </button>
    );
  }
  return (
    <div className="attempts" role="group" aria-label="Attempts">
      {[...numbers].sort((a, b) => a - b).map(card)}
    </div>
  );
}

function Result({ solution, remark, model, usage }: Attempt) {
  return (
    <>
      {solution ? (
        <>
          <span>
            <VerdictName verdict={solution.verdict} />
            {solution.warnings > 0 && `, ${count(solution.warnings, "warning")}`}
          </span>
          <small>
            {count(solution.files, "file")} <Counts {...solution} />
          </small>
        </>
      ) : (
        <>
          <span>No solution</span>
          <small className="clip">{remark}</small>
        </>
      )}
      <small className="clip" title={model}>
        {cost(usage)} · {model}
      </small>
    </>
  );
}

/** What an attempt has come to, before they are compared. */
function SoFar({ track }: { track?: Track }) {
  if (track?.proof) return <VerdictName verdict={track.proof.verdict} />;
  const doing = track?.entries.findLast((entry) => entry.type === "status")?.message;
  return <small className="clip">{track?.question ? "Has a question" : doing}</small>;
}
