import { memo, useMemo } from "react";
import { count, revealed } from "../format";
import { useStored } from "../hooks";
import { Icon } from "../parts/Icon";
import type { Change, LineRange } from "../protocol";
import { Counts, FileDiff } from "./FileDiff";
import { parse } from "./parse";

type Props = { changes: Change[]; diff: string; untested: LineRange[] };

export const DiffViewer = memo(function DiffViewer({ changes, diff, untested }: Props) {
  const patches = useMemo(() => parse(diff), [diff]);
  const [layout, setLayout] = useStored("layout", "Unified");
  const total = (field: "additions" | "deletions") => changes.reduce((sum, change) => sum + change[field], 0);
  return (
    <section className="diff" aria-label="Changes">
      <div className="row">
        <h2>{count(changes.length, "file")} changed</h2>
        <Counts additions={total("additions")} deletions={total("deletions")} />
        <span className="grow" />
        <div className="switch" role="group" aria-label="Layout">
          {["Unified", "Split"].map((name) => (
            <button key={name} aria-pressed={name === layout} onClick={() => setLayout(name)}>
              {name}
            </button>
          ))}
        </div>
      </div>
      <nav aria-label="Files">
        {changes.map(({ path, status }, index) => {
          const slash = path.lastIndexOf("/");
          return (
            <a key={path} href={`#file-${index}`} title={path}>
              <Icon name={status} label={status} />
              <span className="clip">
                {revealed(path.slice(slash + 1))} <small>{revealed(path.slice(0, slash + 1))}</small>
              </span>
            </a>
          );
        })}
      </nav>
      <div className="stack">
        {changes.map((change, index) => (
          <FileDiff
            key={change.path}
            id={`file-${index}`}
            change={change}
            patch={patches[index]}
            untested={untested.filter(({ path }) => path === change.path)}
            split={layout === "Split"}
          />
        ))}
      </div>
    </section>
  );
});
