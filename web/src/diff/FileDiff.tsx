import { useState } from "react";
import { count, revealed } from "../format";
import { Icon } from "../parts/Icon";
import { LongList } from "../parts/LongList";
import type { Change, LineRange } from "../protocol";
import { languageOf, tokens } from "./colour";
import { type Line, type Patch, sideBySide } from "./parse";

const LARGE = 1500;
const SIGNS = { add: "+", del: "−", same: "", hunk: "", remark: "" };
const MODES = new Map(
  Object.entries({ 100755: "executable", 100644: "not executable", 120000: "symbolic link", 160000: "submodule" }),
);

export function Counts({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span className="counts">
      <ins>+{additions.toLocaleString("en")}</ins> <del>−{deletions.toLocaleString("en")}</del>
    </span>
  );
}

type Props = { id: string; change: Change; patch?: Patch; untested: LineRange[]; split: boolean };

export function FileDiff({ id, change, patch, untested, split }: Props) {
  const [wanted, setWanted] = useState(false);
  function body() {
    if (!patch)
      return (
        <p>
          The diff is too large to include this file. <code>pullwright show --diff</code> prints all of it.
        </p>
      );
    if (patch.binary) return <p>Binary file, {change.status}.</p>;
    if (!patch.lines.length)
      return <p>{["added", "deleted"].includes(change.status) ? "Empty file." : "The content is unchanged."}</p>;
    if (patch.lines.length > LARGE && !wanted)
      return (
        <p>
          <button onClick={() => setWanted(true)}>Show {count(patch.lines.length, "line")}</button>
        </p>
      );
    return <Lines lines={patch.lines} language={languageOf(change.path)} untested={untested} split={split} />;
  }
  return (
    <details id={id} className="card file" open>
      <summary>
        <Icon name="chevron" />
        <span className="mono grow">
          {revealed(change.old_path ? `${change.old_path} → ${change.path}` : change.path)}
        </span>
        {patch?.mode && <span className="badge">{MODES.get(patch.mode) ?? patch.mode}</span>}
        {untested.length > 0 && <span className="badge waiting">{count(untested.length, "untested change")}</span>}
        {change.status !== "modified" && <span className="badge">{change.status}</span>}
        <Counts {...change} />
      </summary>
      {body()}
    </details>
  );
}

type LinesProps = { lines: Line[]; language: string; untested: LineRange[]; split: boolean };

function Lines({ lines, language, untested, split }: LinesProps) {
  const mark = (line?: Line) => {
    const number = line?.new ?? 0;
    const isUntested = untested.some(({ start_line, end_line }) => start_line <= number && number <= end_line);
    return isUntested ? { "data-untested": true, title: "The fixed tests still pass without this change" } : {};
  };
  const code = (line: Line) => (
    <code data-sign={SIGNS[line.kind]}>
      {tokens(line, language).map(({ text, kind, changed }, index) =>
        kind || changed ? (
          <span key={index} data-token={kind} className={changed ? "changed" : undefined}>
            {revealed(text)}
          </span>
        ) : (
          revealed(text)
        ),
      )}
    </code>
  );
  // Numbers and signs are attributes, so that copying takes only the code.
  const whole = (line: Line, index: number) => (
    <div key={index} className={`line ${line.kind}`} {...mark(line)}>
      <i data-number={line.old} />
      <i data-number={line.new} />
      {code(line)}
    </div>
  );
  const half = (line: Line | undefined, side: "old" | "new") => (
    <div className={`line ${line?.kind ?? "none"}`} {...(side === "new" && mark(line))}>
      <i data-number={line?.[side]} />
      {line && code(line)}
    </div>
  );
  const pair = ([left, right]: (Line | undefined)[], index: number) =>
    left && !left.passage ? (
      whole(left, index)
    ) : (
      <div key={index} className="pair">
        {half(left, "old")}
        {half(right, "new")}
      </div>
    );
  return split ? (
    <LongList items={sideBySide(lines)} height={20} render={pair} />
  ) : (
    <LongList items={lines} height={20} render={whole} />
  );
}
