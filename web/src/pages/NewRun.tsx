import { useLocation } from "wouter";
import { order, useAction, useGet } from "../api";
import { useSettled, useStoredValue } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { Alert, LoadWarning } from "../parts/notices";
import type { RunSummary, Session, Start } from "../protocol";
import { ChosenIssue, Issues } from "./issues";

// These only choose what the form offers. The server reads what was typed.
const ISSUE = /^[^/].*(?:\/(?:issues|pull)\/\d+|\w#\d+$)/;
const REPOSITORY = /^(?:(?:https?:\/\/)?[^/]*[.:][^/]*\/)?([\w-]+\/[\w.-]+?)(?:\.git)?\/?$/;
const FOLDER = /^(?:file:\/\/)?\//;
const MAX_ATTEMPTS = 8;

type Form = {
  place: string;
  number?: number;
  task: string;
  base: string;
  plan?: boolean;
  attempts?: string;
  uncommitted?: boolean;
};
const EMPTY: Form = { place: "", task: "", base: "" };

export function NewRun({ session: { demo, has_github, is_operator } }: { session: Session }) {
  const [, navigate] = useLocation();
  const [kept, keep] = useStoredValue("new run", EMPTY);
  const form: Form = demo ? { ...EMPTY, place: demo.repo_url, task: demo.task } : kept;
  const { place, number, task, base, plan = false, attempts = "", uncommitted = false } = form;
  const change = (fields: Partial<Form>) => keep({ ...form, ...fields });
  const { act, busy, error } = useAction();
  const known = useGet<string[]>(has_github && !demo ? "/api/repositories" : null);

  const source = place.trim();
  const settled = useSettled(source);
  const repository = REPOSITORY.exec(settled)?.[1];
  const matches = known.data?.filter((name) => name.toLowerCase().includes(source.toLowerCase())) ?? [];
  const choosing = matches.length > 0 && !matches.includes(source);
  const hasIssue = ISSUE.test(source) || number !== undefined;
  const isFolder = is_operator && FOLDER.test(source);
  const picked = repository && number ? `${repository}#${number}` : undefined;
  const issue = ISSUE.test(settled) ? settled : picked;
  const choose = (place: string) => change({ place, number: undefined });
  const setNumber = (number?: number) => change({ number });
  async function start() {
    const request: Start = {
      repo_url: source,
      issue: number === undefined ? undefined : { number },
      task: task.trim() || undefined,
      base: base.trim() || undefined,
      // What is not set here is left to the repository's settings.
      plan: plan || undefined,
      attempts: attempts ? Number(attempts) : undefined,
      uncommitted: (isFolder && uncommitted) || undefined,
    };
    const run = await order<RunSummary>("/api/runs", request);
    keep(EMPTY);
    navigate(`/runs/${run.run_id}`);
  }

  return (
    <form className="page narrow stack" {...submitting(() => act(start))}>
      <title>New run · Pullwright</title>
      <h1>New run</h1>
      <div className="field">
        <label>
          Repository
          <input
            required
            autoFocus
            autoComplete="off"
            spellCheck={false}
            readOnly={!!demo}
            aria-describedby="forms"
            {...bound(place, choose)}
          />
        </label>
        <small id="forms">
          {has_github
            ? "A name such as owner/name or owner/name#7, or the URL of a repository, an issue or a pull request. "
            : "GitHub is not connected. "}
          {is_operator && "A repository on the server works by its absolute path."}
        </small>
        <LoadWarning error={known.error} />
        {choosing && (
          <div className="card choices" role="group" aria-label="Suggestions">
            {matches.slice(0, 6).map((name) => (
              <button type="button" key={name} onClick={() => choose(name)}>
                {name}
              </button>
            ))}
          </div>
        )}
      </div>
      {has_github && repository && !choosing && <Issues key={repository} {...{ repository, number, setNumber }} />}
      {has_github && issue && <ChosenIssue key={issue} name={issue} />}
      <label>
        {hasIssue ? "Further instructions (optional)" : "Task"}
        <textarea
          rows={5}
          required={!hasIssue}
          readOnly={!!demo}
          placeholder={hasIssue ? "" : "What should change? The first line is the title."}
          {...bound(task, (task) => change({ task }))}
        />
      </label>
      {!demo && (
        <>
          <div className="halves">
            <label>
              Base branch (optional)
              <input
                className="mono"
                spellCheck={false}
                placeholder="Empty for the default one"
                {...bound(base, (base) => change({ base }))}
              />
            </label>
            <label>
              Attempts (optional)
              <input
                type="number"
                min={1}
                max={MAX_ATTEMPTS}
                placeholder={`1 to ${MAX_ATTEMPTS}, side by side`}
                {...bound(attempts, (attempts) => change({ attempts }))}
              />
            </label>
          </div>
          <div className="field">
            <label>
              <input type="checkbox" checked={plan} onChange={() => change({ plan: !plan })} />
              Plan first, and wait for my approval of the plan
            </label>
            {isFolder && (
              <label>
                <input type="checkbox" checked={uncommitted} onChange={() => change({ uncommitted: !uncommitted })} />
                Start from the folder’s uncommitted changes
              </label>
            )}
          </div>
        </>
      )}
      <Alert>{error}</Alert>
      <div className="row">
        <small className="grow" aria-live="polite">
          {busy ? "Looking for the repository…" : "Nothing is published until you approve it."}
        </small>
        <button className="primary" disabled={busy}>
          {busy && <Icon name="working" />}
          Start
        </button>
      </div>
    </form>
  );
}
