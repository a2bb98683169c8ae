import { type ReactNode, useState } from "react";
import { type Comment, CommentContext } from "../diff/comments";
import { DiffViewer } from "../diff/DiffViewer";
import { Switch } from "../parts/Switch";
import type { Solution } from "../protocol";

type Props = {
  solution: Solution;
  /** Its number among the run's solutions, from 1. */
  number: number;
  /** Where to download it, for those who may. */
  patchUrl?: string;
  /** Absent where this person cannot comment now. */
  commenting?: { comments: Comment[]; setComments: (comments: Comment[]) => void };
  /** Further controls for its heading. */
  children: ReactNode;
};

/** A solution's whole diff, or what changed since the one before. */
export function SolutionDiff({ solution, number, patchUrl, commenting, children }: Props) {
  const [showsInterdiff, setShowsInterdiff] = useState(false);
  const { interdiff } = solution;
  const { changes, diff } = showsInterdiff && interdiff ? interdiff : solution;
  const name = showsInterdiff ? `${solution.tree} interdiff` : solution.tree;
  const choices: [boolean, string][] = [
    [false, "All changes"],
    [true, `Since solution ${number - 1}`],
  ];
  return (
    <CommentContext value={commenting && { ...commenting, diff: name }}>
      <DiffViewer changes={changes} diff={diff} untested={solution.proof.untested_changes}>
        {patchUrl && (
          <a className="button quiet" href={patchUrl} download>
            Download patch
          </a>
        )}
        {children}
        {interdiff && <Switch label="Compare" choices={choices} value={showsInterdiff} choose={setShowsInterdiff} />}
      </DiffViewer>
    </CommentContext>
  );
}
