import { useState } from "react";
import { Link, useLocation } from "wouter";
import { order, useAction, useGet } from "../api";
import { STATES } from "../format";
import { useSettled, useStoredValue } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { Alert, LoadWarning, Pending } from "../parts/notices";
import type { IssueChoice, IssueDetail, RunSummary, Session, Start } from "../protocol";

// These only choose what the form offers. The server reads what was typed.
const ISSUE = /^[^/].*(?:\/(?:issues|pull)\/\d+|\w#\d+$)/;
const REPOSITORY = /^(?:(?:https?:\/\/)?[^/]*[.:][^/]*\/)?([\w-]+\/[\w.-]+?)(?:\.git)?\/?$/;

type Form = { place: string; number?: number; task: string; base: string };
const EMPTY: Form = { place: "", task: "", base: "" };

export function NewRun({ session: { demo, has_github, is_operator } }: { session: Session }) {
  const [, navigate] = useLocation();
  const [kept, keep] = useStoredValue("new run", EMPTY);
  const form: Form = demo ? { ...EMPTY, place: demo.repo_url, task: demo.task } : kept;
  const { place, number, task, base } = form;
  const change = (fields: Partial<Form>) => keep({ ...form, ...fields });
  const { act, busy, error } = useAction();
  const known = useGet<string[]>(has_github && !demo ? "/api/repositories" : null);

  const source = place.trim();
  const settled = useSettled(source);
  const repository = REPOSITORY.exec(settled)?.[1];
  const matches = known.data?.filter((name) => name.toLowerCase().includes(source.toLowerCase())) ?? [];
  const choosing = matches.length > 0 && !matches.includes(source);
  const hasIssue = ISSUE.test(source) || number !== undefined;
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
        <label>
          Base branch (optional)
          <input
            className="mono"
            spellCheck={false}
            placeholder="Empty for the default one"
            {...bound(base, (base) => change({ base }))}
          />
        </label>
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

/** The issue's title as GitHub has it, and any run that is at it already. */
function ChosenIssue({ name }: { name: string }) {
  const { data, error } = useGet<IssueDetail>(`/api/issue?${new URLSearchParams({ name }).toString()}`);
  if (!data) return <LoadWarning error={error} />;
  return (
    <>
      <p>
        <span className="muted">#{data.number}</span> <b>{data.title}</b>
      </p>
      {data.open_runs.map(({ run_id, state }) => (
        <Alert key={run_id} tone="warning">
          It already has <Link href={`/runs/${run_id}`}>an open run</Link>: {STATES[state].toLowerCase()}. A new one
          does not build on it.
        </Alert>
      ))}
    </>
  );
}

function Issues(props: { repository: string; number?: number; setNumber: (number?: number) => void }) {
  const { data, error } = useGet<IssueChoice[]>(`/api/repositories/${props.repository}/issues`);
  const [filter, setFilter] = useState("");
  if (!data) return error ? <LoadWarning error={error} /> : <Pending />;
  const shown = data.filter(
    ({ number, title }) =>
      number === props.number || `#${number} ${title}`.toLowerCase().includes(filter.toLowerCase()),
  );
  // The list holds only the hundred that were updated last.
  const typedNumber = Number(/^#?(\d{1,9})$/.exec(filter.trim())?.[1]);
  const unlisted = [...new Set([props.number, typedNumber])].filter(
    (number) => number && !data.some((issue) => issue.number === number),
  );
  const radio = (number?: number) => (
    <input type="radio" name="issue" checked={number === props.number} onChange={() => props.setNumber(number)} />
  );
  return (
    <fieldset className="field">
      <legend>Issue</legend>
      {data.length > 6 && (
        <input
          type="search"
          aria-label="Filter issues"
          placeholder="Filter by title, or give any number"
          // Enter here would start the run.
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
          {...bound(filter, setFilter)}
        />
      )}
      <div className="card choices">
        <label>{radio()}No issue: I will describe the task</label>
        {unlisted.map((number) => (
          <label key={number}>
            {radio(number)}
            <span className="muted">#{number}</span> Use this number
          </label>
        ))}
        {shown.map(({ number, title, is_pull }) => (
          <label key={number}>
            {radio(number)}
            <span className="muted">#{number}</span> <span className="clip grow">{title}</span>
            {is_pull && <span className="badge">Pull request</span>}
          </label>
        ))}
      </div>
    </fieldset>
  );
}
