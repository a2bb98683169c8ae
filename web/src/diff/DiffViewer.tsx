import { memo, type ReactNode, useEffect, useMemo } from "react";
import { count, revealedPath } from "../format";
import { useStored } from "../hooks";
import { Icon } from "../parts/Icon";
import { Switch } from "../parts/Switch";
import type { Change, LineRange } from "../protocol";
import { Counts, fileAnchor, FileDiff } from "./FileDiff";
import { parse } from "./parse";

type Diff = { changes: Change[]; diff: string; untested: LineRange[] };

/** `children` are further controls for its heading. */
export function DiffViewer({ children, ...diff }: Diff & { children: ReactNode }) {
  const { changes } = diff;
  const [layout, setLayout] = useStored("layout", "Unified");
  const total = (field: "additions" | "deletions") => changes.reduce((sum, change) => sum + change[field], 0);
  const layouts = ["Unified", "Split"].map((name): [string, string] => [name, name]);
  return (
    <section className="diff" aria-label="Changes">
      <div className="row">
        <h2>{count(changes.length, "file")} changed</h2>
        <Counts additions={total("additions")} deletions={total("deletions")} />
        <span className="grow" />
        {children}
        <Switch label="Layout" choices={layouts} value={layout} choose={setLayout} />
      </div>
      <Files {...diff} split={layout === "Split"} />
    </section>
  );
}

/** Only the first diff goes to the file in the address. A later one starts at its proof. */
let hasFollowedLink = false;

const Files = memo(function Files({ changes, diff, untested, split }: Diff & { split: boolean }) {
  const patches = useMemo(() => parse(diff), [diff]);
  // The browser looked for a link's file before there was any.
  useEffect(() => {
    if (hasFollowedLink) return;
    hasFollowedLink = true;
    if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
  }, []);
  return (
    <>
      <nav aria-label="Files">
        {changes.map(({ path, status }) => {
          const slash = path.lastIndexOf("/");
          return (
            <a key={path} href={`#${fileAnchor(path)}`} title={path}>
              <Icon name={status} label={status} />
              <span className="clip">
                {revealedPath(path.slice(slash + 1))} <small>{revealedPath(path.slice(0, slash + 1))}</small>
              </span>
            </a>
          );
        })}
      </nav>
      <div className="stack">
        {changes.map((change, index) => (
          <FileDiff
            key={change.path}
            change={change}
            patch={patches[index]}
            untested={untested.filter(({ path }) => path === change.path)}
            split={split}
          />
        ))}
      </div>
    </>
  );
});
