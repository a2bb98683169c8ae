import { useState } from "react";
import { Link } from "wouter";
import { useGet } from "../api";
import { STATES } from "../format";
import { bound } from "../parts/forms";
import { Alert, LoadWarning, Pending } from "../parts/notices";
import type { IssueChoice, IssueDetail } from "../protocol";

/** The issue's title as GitHub has it, and any run that is at it already. */
export function ChosenIssue({ name }: { name: string }) {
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

export function Issues(props: { repository: string; number?: number; setNumber: (number?: number) => void }) {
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
