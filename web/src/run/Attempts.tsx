import { Counts } from "../diff/FileDiff";
import { cost, count } from "../format";
import { Icon } from "../parts/Icon";
import { VerdictName } from "../parts/VerdictName";
import type { Attempt, AttemptId } from "../protocol";
import type { Journal } from "./log";
import { isAtWork } from "./progress";
import type { Track } from "./track";

type Props = { journal: Journal; selected?: AttemptId; select: (attempt: AttemptId) => void };

function numbersOf({ attempts, progress }: Journal) {
  const compared = progress.comparison?.items.map(({ attempt }) => attempt) ?? [];
  return [...new Set([...attempts.keys(), ...compared])].sort((a, b) => a - b);
}

/** The same choice in small, for where a long activity has pushed the attempts out of view. */
export function AttemptPicker({ journal, selected, select }: Props) {
  if (selected === undefined) return null;
  return (
    <div className="more">
      <select aria-label="Attempt to follow" value={selected} onChange={({ target }) => select(Number(target.value))}>
        {numbersOf(journal).map((attempt) => (
          <option key={attempt} value={attempt}>
            Attempt {attempt}
          </option>
        ))}
      </select>
    </div>
  );
}

/** A run's attempts side by side. The rest of the page shows the selected one. */
export function Attempts({ journal, selected, select }: Props) {
  const { attempts, progress } = journal;
  const { comparison, current, state, ending } = progress;
  const numbers = numbersOf(journal);
  if (numbers.length === 0) return null;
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
          {item?.solution && attempt === comparison?.chosen && !published && (
            <span className="badge working">Chosen</span>
          )}
        </span>
        {item ? <Result {...item} /> : <SoFar track={attempts.get(attempt)} />}
      </button>
    );
  }
  return (
    <div className="attempts" role="group" aria-label="Attempts">
      {numbers.map(card)}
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
