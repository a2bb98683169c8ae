import { useState } from "react";
import { post, useAction } from "../api";
import { count } from "../format";
import { useStored } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { Markdown } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { Confirm, Publishes, RunDetail, Solution } from "../protocol";
import { ProofView } from "./ProofView";

const VERBS: Partial<Record<Publishes, string>> = { commit: "Push the commit", local_branch: "Create the branch" };

/** A title that the server leaves as it is. */
const CONVENTIONAL = /^(?:[\w./-]+(?:\([^)]*\))?!?: |\[[^\]]+\]|[A-Z][A-Z0-9]+-\d+ |Fix #\d+: )/;

type Props = { run: RunDetail; solution: Solution; open: boolean };

/** `open` is whether this person can approve it now. */
export function SolutionView({ run, solution, open }: Props) {
  const key = `${run.run_id} ${solution.tree}`;
  const [title, setTitle] = useStored(`${key} title`, solution.title);
  const [summary, setSummary] = useStored(`${key} summary`, solution.summary);
  const [message, setMessage] = useStored(`${key} commit`, solution.commit_message);
  const [branch, setBranch] = useStored(`${run.run_id} branch`);
  const [draft, setDraft] = useState<boolean>();
  const [editing, setEditing] = useState(false);
  const { act, busy, error } = useAction();
  const publishes = run.publishes ?? "pull_request";
  const isPull = publishes === "pull_request";
  // These follow the server's rules, so that the form shows what will be published.
  const shownTitle = title.trim() || solution.title;
  const isModels = title === solution.title || !title.trim();
  const prefix = run.closes && isModels && !CONVENTIONAL.test(shownTitle) ? `Fix #${run.closes}: ` : "";
  const { verdict, command } = solution.proof;
  const isDraft = draft ?? (verdict === "failing" || (verdict === "untested" && Boolean(command)));

  const edited = (text: string, original: string) => (text === original ? undefined : text);
  const confirm: Confirm = {
    tree: solution.tree,
    title: edited(title, solution.title),
    summary: edited(summary, solution.summary),
    commit_message: edited(message, solution.commit_message),
    branch_name: edited(branch.trim(), ""),
    draft,
  };
  const approve = () => open && act(() => post(`/api/runs/${run.run_id}/approve`, confirm));

  return (
    <form className="card proposal" aria-label="Solution" {...submitting(approve)}>
      <ProofView proof={solution.proof} />
      {open && editing ? (
        <div className="stack">
          {isPull && (
            <label>
              Title
              <span className="row">
                {prefix && <span className="muted">{prefix}</span>}
                <input required className="grow" {...bound(title, setTitle)} />
              </span>
            </label>
          )}
          {isPull && (
            <label>
              Description
              <textarea rows={4} {...bound(summary, setSummary)} />
            </label>
          )}
          <label>
            Commit message
            <textarea required rows={3} className="mono" {...bound(message, setMessage)} />
          </label>
          {publishes !== "commit" && (
            <label>
              Branch
              <input
                className="mono"
                spellCheck={false}
                placeholder="Empty for the default name"
                {...bound(branch, setBranch)}
              />
            </label>
          )}
        </div>
      ) : (
        <div className="stack">
          <h2>{prefix + shownTitle}</h2>
          <Markdown text={summary} />
          <dl>
            <dt>Commit</dt>
            <dd className="mono verbatim">{message.trim() || solution.commit_message}</dd>
            {open && branch && (
              <>
                <dt>Branch</dt>
                <dd className="mono">{branch}</dd>
              </>
            )}
          </dl>
          {solution.left_out.length > 0 && (
            <details>
              <summary className="muted">{count(solution.left_out.length, "path")} left out</summary>
              <p className="mono verbatim">{solution.left_out.join("\n")}</p>
            </details>
          )}
        </div>
      )}
      <Alert>{error}</Alert>
      {open && (
        <div className="row actions">
          <button type="button" onClick={() => setEditing(!editing)}>
            <Icon name={editing ? "file" : "edit"} />
            {editing ? "Preview" : "Edit details"}
          </button>
          <span className="grow" />
          {isPull && (
            <label>
              <input type="checkbox" checked={isDraft} onChange={() => setDraft(!isDraft)} />
              Draft
            </label>
          )}
          <button className="primary" disabled={busy}>
            <Icon name="pull" />
            {VERBS[publishes] ?? "Create pull request"}
          </button>
        </div>
      )}
    </form>
  );
}
