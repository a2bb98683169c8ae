import { Link, useSearchParams } from "wouter";
import { useGet } from "../api";
import { ago, cost, DOORS, STATES } from "../format";
import { useKeptPosition, useNow, useSettled } from "../hooks";
import { bound } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { Alert, Blank, LoadWarning, Pending } from "../parts/notices";
import { VerdictName } from "../parts/VerdictName";
import type { RunList, RunSummary, Session, Setup } from "../protocol";

const PAGE = 50;

export function Runs({ session }: { session: Session }) {
  const [address, setAddress] = useSearchParams();
  const query = new URLSearchParams([...address].filter(([name]) => /^(q|state|door|offset)$/.test(name)));
  const now = useNow(5000);
  const asked = useSettled(query.toString());
  const { data, error } = useGet<RunList>(`/api/runs?${asked}`, { poll: true });
  const keepPosition = useKeptPosition(data !== undefined);
  const unchecked = data?.unchecked_repositories ?? 0;
  const offset = Number(query.get("offset"));

  function change(name: string, value: string) {
    const next = new URLSearchParams(query);
    next.delete("offset");
    if (value) next.set(name, value);
    else next.delete(name);
    setAddress(next, { replace: name === "q" });
  }
  const field = (name: string) => bound(query.get(name) ?? "", (value) => change(name, value));
  const options = (names: object) =>
    Object.entries(names).map(([value, name]) => (
      <option key={value} value={value}>
        {name}
      </option>
    ));
  function group(title: string, waiting: boolean) {
    const runs = data?.runs.filter((run) => (run.state === "waiting") === waiting);
    if (!runs?.length) return null;
    return (
      <section className="card rows" aria-label={title}>
        <h2>{title}</h2>
        {runs.map((run) => (
          <Row key={run.run_id} run={run} now={now} onOpen={keepPosition} />
        ))}
      </section>
    );
  }

  return (
    <div className="page stack">
      <title>Runs · Pullwright</title>
      <div className="row">
        <h1 className="grow">Runs</h1>
        <Link href="/new" className="button primary">
          Start a run
        </Link>
      </div>
      <div className="row filters" role="search">
        <input type="search" aria-label="Search runs" placeholder="Title, repository, #number or URL" {...field("q")} />
        <select aria-label="State" {...field("state")}>
          {options({ "": "Any state", ...STATES })}
        </select>
        <select aria-label="Started from" {...field("door")}>
          {options({ "": "From anywhere", ...DOORS })}
        </select>
      </div>
      {data ? <LoadWarning error={error} /> : <Pending error={error} />}
      {unchecked > 0 && (
        <Alert tone="warning">
          GitHub gave no answer for {unchecked === 1 ? "one repository" : `${unchecked} repositories`}, so some runs may
          be missing. This page keeps trying.
        </Alert>
      )}
      {group("Waiting for you", true)}
      {group("Recent", false)}
      {data?.runs.length === 0 && !asked && !unchecked && <FirstRun session={session} />}
      {data?.runs.length === 0 && asked && (
        <Blank icon={<Icon name="search" />} title="No run matches">
          <Link href="/" className="button">
            Clear the filters
          </Link>
        </Blank>
      )}
      {(offset > 0 || data?.has_more) && (
        <nav className="row" aria-label="Pages">
          <button disabled={!offset} onClick={() => change("offset", offset > PAGE ? `${offset - PAGE}` : "")}>
            Newer
          </button>
          <button disabled={!data?.has_more} onClick={() => change("offset", `${offset + PAGE}`)}>
            Older
          </button>
        </nav>
      )}
    </div>
  );
}

function Row({ run, now, onOpen }: { run: RunSummary; now: number; onOpen: () => void }) {
  return (
    <Link href={`/runs/${run.run_id}`} className="run-row" onClick={onOpen}>
      <Icon name={run.state} />
      <span className="grow">
        <b className="clip">{run.title}</b>
        <small className="clip">
          {run.repository}
          {run.issue_number && `#${run.issue_number}`} · {DOORS[run.door]} · {ago(run.created_at, now)}
        </small>
      </span>
      {run.verdict && <VerdictName verdict={run.verdict} />}
      <small className="wide">{cost(run.usage)}</small>
      <span className={`badge ${run.state}`}>{STATES[run.state]}</span>
    </Link>
  );
}

function FirstRun({ session }: { session: Session }) {
  const { data } = useGet<Setup>(session.is_operator && !session.demo ? "/api/setup" : null);
  const faults = data?.findings.filter(({ health }) => health === "faulty").map(({ part }) => part) ?? [];
  return (
    <>
      {faults.length > 0 && (
        <Alert tone="warning">
          Not ready yet: {faults.join(", ")}. <Link href="/setup">Finish the set-up</Link>
        </Alert>
      )}
      <Blank icon={<Icon name="pull" />} title="No runs yet">
        <p>
          Give Pullwright an issue or a task. It works in a sandbox, and you read the change before it is published.
        </p>
        <Link href="/new" className="button">
          {session.demo ? "Try the demo’s task" : "Start the first run"}
        </Link>
      </Blank>
    </>
  );
}
