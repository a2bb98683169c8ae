import { Markdown } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import { type Log, openQuestion } from "./log";

/** Says where a proposal is not the newest word: it is replaced, is being revised, or a request left it as it was. */
export function Staleness({ log, number }: { log: Log; number: number }) {
  const { solutions, review, revision, awaited, fault } = log;
  const name = awaited === "plan" ? "The plan" : review ? "The review" : `Solution ${number}`;
  if (number < solutions.length) {
    return <Alert tone="info">{`${name} was replaced. Solution ${solutions.length} is the latest.`}</Alert>;
  }
  if (revision?.isUnderWay) {
    return <Alert tone="info">{`${name} is from before your request, which is under way.`}</Alert>;
  }
  if (!revision || revision.hasChanged || !awaited || openQuestion(log) || fault) return null;
  return (
    <section className="card stack" aria-label="Answer">
      <p className="guidance verbatim">{revision.request}</p>
      {revision.reply && <Markdown text={revision.reply} />}
      <small>{name} is unchanged.</small>
    </section>
  );
}
