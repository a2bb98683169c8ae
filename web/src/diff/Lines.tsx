import { Fragment, useState } from "react";
import { count, revealed } from "../format";
import { LongList } from "../parts/LongList";
import type { LineRange } from "../protocol";
import { languageOf, tokens } from "./colour";
import { CommentButton, LineComment } from "./LineComment";
import { type Line, sideBySide } from "./parse";

const SIGNS = { add: "+", del: "−", same: "", hunk: "", remark: "" };
const LINE_HEIGHT = 20;
/** A longer line takes the browser seconds to lay out, so it waits to be asked for. */
const MAX_LINE = 100_000;

type Props = { path: string; lines: Line[]; untested: LineRange[]; split: boolean };

/** One file's hunks. Numbers and signs are attributes, so that copying takes only the code. */
export function Lines({ path, lines, untested, split }: Props) {
  const language = languageOf(path);
  const mark = (line?: Line) => {
    const number = line?.new ?? 0;
    const isUntested = untested.some(({ start_line, end_line }) => start_line <= number && number <= end_line);
    return isUntested ? { "data-untested": true, title: "The fixed tests still pass without this change" } : {};
  };
  const whole = (line: Line, index: number) => (
    <Fragment key={index}>
      <div className={`line ${line.kind}`} {...mark(line)}>
        <i data-number={line.old} />
        <i data-number={line.new} />
        {line.passage && <CommentButton path={path} line={line} />}
        <Code line={line} language={language} />
      </div>
      {line.passage && <LineComment path={path} line={line} />}
    </Fragment>
  );
  const half = (line: Line | undefined, side: "old" | "new") => (
    <div className={`line ${line?.kind ?? "none"}`} {...(side === "new" && mark(line))}>
      <i data-number={line?.[side]} />
      {line && <CommentButton path={path} line={line} />}
      {line && <Code line={line} language={language} />}
    </div>
  );
  const pair = ([left, right]: (Line | undefined)[], index: number) =>
    left && !left.passage ? (
      whole(left, index)
    ) : (
      <Fragment key={index}>
        <div className="pair">
          {half(left, "old")}
          {half(right, "new")}
        </div>
        {left && left !== right && <LineComment path={path} line={left} />}
        {right && <LineComment path={path} line={right} />}
      </Fragment>
    );
  return split ? (
    <LongList items={sideBySide(lines)} height={LINE_HEIGHT} render={pair} text={(row) => row.map(plain).join(" ")} />
  ) : (
    <LongList items={lines} height={LINE_HEIGHT} render={whole} text={plain} />
  );
}

const plain = (line?: Line) => line?.text.slice(0, MAX_LINE) ?? "";

export function Code({ line, language }: { line: Line; language: string }) {
  const [isWanted, setWanted] = useState(false);
  if (line.text.length > MAX_LINE && !isWanted) {
    return (
      <code data-sign={SIGNS[line.kind]}>
        <button onClick={() => setWanted(true)}>Show this line’s {count(line.text.length, "character")}</button>
      </code>
    );
  }
  return (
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
}
