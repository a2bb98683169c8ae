import { count, revealed } from "../format";
import { Markdown } from "../parts/Markdown";
import type { Words } from "./words";

type Props = { words: Words; leftOut: string[]; remark?: string };

/** A solution's title, description, commit message and branch. */
export function WordsView({ words, leftOut, remark }: Props) {
  return (
    <div className="stack words">
      <h2>{words.title}</h2>
      <Markdown text={words.summary} />
      {remark && <small>{remark}</small>}
      <dl>
        <dt>Commit</dt>
        <dd className="mono verbatim">{words.commit_message}</dd>
        {words.branch && (
          <>
            <dt>Branch</dt>
            <dd className="mono">{words.branch}</dd>
          </>
        )}
      </dl>
      {leftOut.length > 0 && (
        <details>
          <summary className="muted">{count(leftOut.length, "path")} left out</summary>
          <p className="mono verbatim">{revealed(leftOut.join("\n"))}</p>
        </details>
      )}
    </div>
  );
}
