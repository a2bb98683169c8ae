import { count, revealedPath } from "../format";
import { Icon } from "../parts/Icon";
import type { Change, LineRange } from "../protocol";
import { Lines } from "./Lines";
import type { Patch } from "./parse";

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

/** A file's anchor holds its path, so that a link to it outlasts a revision. */
export const fileAnchor = (path: string) => `file-${encodeURIComponent(path)}`;

type Props = { change: Change; patch?: Patch; untested: LineRange[]; split: boolean };

export function FileDiff({ change, patch, untested, split }: Props) {
  function body() {
    if (!patch) return <p>The diff is too large to include this file. The patch has all of it.</p>;
    if (patch.binary) return <p>Binary file, {change.status}.</p>;
    if (!patch.lines.length)
      return <p>{["added", "deleted"].includes(change.status) ? "Empty file." : "The content is unchanged."}</p>;
    const hidesBytes = patch.lines.some(({ kind, text }) => kind !== "same" && text.includes("\ufffd"));
    return (
      <>
        {hidesBytes && <p>Bytes that are not UTF-8 all show as {"\ufffd"}. The patch has them as they are.</p>}
        <Lines path={change.path} lines={patch.lines} untested={untested} split={split} />
      </>
    );
  }
  return (
    <details id={fileAnchor(change.path)} className="card file" open>
      <summary>
        <Icon name="chevron" />
        <span className="mono grow">
          {revealedPath(change.old_path ? `${change.old_path} → ${change.path}` : change.path)}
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
