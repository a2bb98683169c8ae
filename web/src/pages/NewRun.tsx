import { useState } from "react";
import { useLocation } from "wouter";
import { post, useAction, useGet } from "../api";
import { useSettled } from "../hooks";
import { bound, submitting } from "../parts/forms";
import { Alert, LoadWarning, Pending } from "../parts/notices";
import type { IssueChoice, RunSummary, Session, Start } from "../protocol";

const ISSUE = /^https?:\/\/.+\/(issues|pull)\/\d+/;
const REPOSITORY = /^(?:https?:\/\/[^/]+\/)?([\w-]+\/[\w.-]+?)(?:\.git)?\/?$/;

function startOf(repo_url: string, number: number | undefined, text: string): Start {
  const task = text || undefined;
  if (ISSUE.test(repo_url)) return { repo_url, task };
  if (number) return { repo_url, issue: { number }, task };
  const [title, ...body] = text.split("\n");
  return { repo_url, issue: { title, body: body.join("\n").trim() || undefined } };
}

export function NewRun({ session: { demo, has_github, is_operator } }: { session: Session }) {
  const [, navigate] = useLocation();
  const [typed, setTyped] = useState(demo?.repo_url ?? "");
  const [number, setNumber] = useState<number>();
  const [task, setTask] = useState(demo?.task ?? "");
  const [base, setBase] = useState("");
  const { act, busy, error } = useAction();
  const known = useGet<string[]>(has_github && !demo ? "/api/repositories" : null);

  const source = typed.trim();
  const repository = REPOSITORY.exec(useSettled(source))?.[1];
  const matches = known.data?.filter((name) => name.toLowerCase().includes(source.toLowerCase())) ?? [];
  const choosing = matches.length > 0 && !matches.includes(source);
  const hasIssue = ISSUE.test(source) || number !== undefined;
  function choose(text: string) {
    setTyped(text);
    setNumber(undefined);
  }
  async function start() {
    const request: Start = { ...startOf(source, number, task.trim()), base: base.trim() || undefined };
    const run = await post<RunSummary>("/api/runs", request);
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
            {...bound(typed, choose)}
          />
        </label>
        <small id="forms">
          {has_github
            ? "A name such as owner/name, or the URL of a repository, an issue or a pull request. "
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
      <label>
        {hasIssue ? "Further instructions (optional)" : "Task"}
        <textarea
          rows={5}
          required={!hasIssue}
          readOnly={!!demo}
          placeholder={hasIssue ? "" : "What should change? The first line is the title."}
          {...bound(task, setTask)}
        />
      </label>
      {!demo && (
        <label>
          Base branch (optional)
          <input className="mono" spellCheck={false} placeholder="Empty for the default one" {...bound(base, setBase)} />
        </label>
      )}
      <Alert>{error}</Alert>
      <div className="row">
        <small className="grow">Nothing is published until you approve it.</small>
        <button className="primary" disabled={busy}>
          Start
        </button>
      </div>
    </form>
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
          placeholder="Filter by number or title"
          // Enter here would start the run.
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
          {...bound(filter, setFilter)}
        />
      )}
      <div className="card choices">
        <label>{radio()}No issue: I will describe the task</label>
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
