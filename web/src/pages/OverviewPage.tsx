import { Link } from "wouter";
import { useGet } from "../api";
import { count, dollars } from "../format";
import { Pending } from "../parts/notices";
import type { Overview, Tally, Verdicts } from "../protocol";

const VERDICTS: [keyof Verdicts, string][] = [
  ["proven", "Proven"],
  ["passing", "Passing"],
  ["untested", "Untested"],
  ["failing", "Failing"],
  ["none", "No solution"],
];

/** One day's bar, from the bottom up. Each part's kind is the class that colours it. */
type Parts = (day: Tally) => [kind: string, value: number][];
const costs: Parts = (day) => [["cost", day.cost_usd]];
const verdicts: Parts = (day) => VERDICTS.map(([verdict]) => [verdict, day.verdicts[verdict]]);

export function OverviewPage() {
  const { data, error } = useGet<Overview>("/api/overview");
  return (
    <div className="page stack overview">
      <title>Overview · Pullwright</title>
      <h1>The last 30 days</h1>
      {data ? <Figures {...data} /> : <Pending error={error} />}
    </div>
  );
}

function Figures({ total, days, repositories }: Overview) {
  const busyDays = days.filter(({ runs }) => runs > 0).reverse();
  return (
    <>
      <p className="muted">
        <b>{count(total.runs, "run")}</b> cost <b>{dollars(total.cost_usd)}</b>, with{" "}
        <b>{total.verdicts.proven.toLocaleString("en")} proven</b>. A run counts for the day on which it began, in UTC.
        {total.unpriced > 0 && ` The cost leaves out ${count(total.unpriced, "run")} with no known price.`}
      </p>
      <div className="card stack">
        <Chart name="Cost by day" days={days} parts={costs} format={dollars} />
        <Chart name="Verdicts by day" days={days} parts={verdicts} format={(runs) => count(runs, "run")} />
        <div className="row legend">
          {VERDICTS.map(([verdict, name]) => (
            <small key={verdict}>
              <i className={verdict} /> {name}
            </small>
          ))}
        </div>
      </div>
      {total.runs > 0 && <Table name="Repository" rows={repositories} areSearchable />}
      {total.runs > 0 && <Table name="Day" rows={busyDays} />}
    </>
  );
}

type ChartProps = { name: string; days: Tally[]; parts: Parts; format: (value: number) => string };

function Chart({ name, days, parts, format }: ChartProps) {
  const sum = (day: Tally) => parts(day).reduce((total, [, value]) => total + value, 0);
  const highest = Math.max(...days.map(sum));
  return (
    <div className="chart">
      <div className="row">
        <h2 className="grow">{name}</h2>
        <small>Highest: {format(highest)}</small>
      </div>
      <div className="bars" role="img" aria-label={`${name}. The table of days has the figures.`}>
        {days.map((day) => (
          <div key={day.name} title={`${day.name}: ${format(sum(day))}`}>
            {parts(day).map(
              ([kind, value]) =>
                value > 0 && <i key={kind} className={kind} style={{ height: `${(100 * value) / highest}%` }} />,
            )}
          </div>
        ))}
      </div>
      <div className="row">
        <small className="grow">{days[0]?.name}</small>
        <small>{days.at(-1)?.name}</small>
      </div>
    </div>
  );
}

function Table({ name, rows, areSearchable }: { name: string; rows: Tally[]; areSearchable?: boolean }) {
  return (
    <section className="card table" aria-label={`By ${name.toLowerCase()}`} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {[name, "Cost", "Runs", ...VERDICTS.map(([, verdict]) => verdict)].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.name}>
              <td>{areSearchable ? <Link href={`/?q=${encodeURIComponent(row.name)}`}>{row.name}</Link> : row.name}</td>
              <td>{dollars(row.cost_usd)}</td>
              <td>{row.runs.toLocaleString("en")}</td>
              {VERDICTS.map(([verdict]) => (
                <td key={verdict}>{row.verdicts[verdict].toLocaleString("en")}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
