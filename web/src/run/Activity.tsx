import { memo, useLayoutEffect, useRef } from "react";
import { Link } from "wouter";
import { Icon } from "../parts/Icon";
import { LongList } from "../parts/LongList";
import { Markdown } from "../parts/Markdown";
import type { RunDetail } from "../protocol";
import { type Log, openQuestion } from "./log";
import { PlanText } from "./PlanView";
import { ProofView } from "./ProofView";
import { Question } from "./Question";
import { textOfCall, ToolCall } from "./ToolCall";
import type { Entry } from "./track";

type Props = { run: RunDetail; log: Log; isConnected: boolean };

export function Activity({ run, log, isConnected }: Props) {
  const moving = log.state === "working" || log.state === "queued";
  const ref = useFollowing(moving);
  // An open question stands at the end, with its options.
  const question = openQuestion(log);
  const render = (entry: Entry) => entry !== question && <Item key={entry.seq} entry={entry} />;
  return (
    <section ref={ref} className="activity" aria-label="Activity">
      {run.task && run.task !== run.title && <Words label="Task" text={run.task} />}
      <LongList items={log.entries} height={32} live render={render} text={plain} />
      {log.streaming && <Markdown text={log.streaming} />}
      {question && <Question key={question.seq} {...{ run, log, question }} />}
      {moving && (
        <p className="event">
          <Icon name={isConnected ? log.state : "warning"} />
          <Present {...{ run, log, isConnected }} />
        </p>
      )}
    </section>
  );
}

/** What the run is doing now, or what it waits for. */
function Present({ run, log, isConnected }: Props) {
  if (!isConnected) return "No connection. The run may have moved on.";
  const isAheadOfOthers = log.attempt !== undefined && !log.comparison && (log.proof ?? log.question);
  if (log.state === "working") return isAheadOfOthers ? "Waiting for all attempts to be compared…" : "Working…";
  if (!run.behind) return "Waiting for a free worker";
  return (
    <span>
      Waiting for <Link href={`/runs/${run.behind}`}>another run</Link> on #{run.issue_number}. They take turns.
    </span>
  );
}

function plain(entry: Entry) {
  switch (entry.type) {
    case "thinking":
    case "guidance":
    case "question":
      return entry.content;
    case "plan":
      return [entry.summary, ...entry.items.map(({ text }) => text)].join(" ");
    case "tool_call":
      return textOfCall(entry);
    case "proof":
      return entry.reason;
    case "note":
    case "status":
      return entry.message;
  }
}

const Words = ({ label, text }: { label: string; text: string }) => (
  <p className="guidance verbatim">
    <small>{label}</small>
    {text}
  </p>
);

const Item = memo(function Item({ entry }: { entry: Entry }) {
  switch (entry.type) {
    case "thinking":
      return <Markdown text={entry.content} />;
    case "tool_call":
      return <ToolCall call={entry} />;
    case "proof":
      return (
        <div className="card proposal repair">
          <h2>The tests sent this change back to the model for repair</h2>
          <ProofView proof={entry} name={`Failed proof, event ${entry.seq ?? 0}`} />
        </div>
      );
    case "plan":
      return (
        <div className="card proposal offer">
          <PlanText plan={entry} />
        </div>
      );
    case "question":
      return (
        <div className="card stack asked">
          <Markdown text={entry.content} />
          {entry.options.length > 0 && <small>{entry.options.join(" · ")}</small>}
        </div>
      );
    case "guidance":
      return <Words label="Guidance" text={entry.content} />;
    case "note":
      return (
        <p className="event verbatim">
          <Icon name="info" />
          {entry.message}
        </p>
      );
    case "status":
      return <p className="event milestone verbatim">{entry.message}</p>;
  }
});

/** Keeps the end in view as the element grows, unless the reader has scrolled up from it. */
function useFollowing(active: boolean) {
  const ref = useRef<HTMLElement>(null);
  // It must stop at once: the page that takes its place is not to be followed to its end.
  useLayoutEffect(() => {
    if (!active || !ref.current) return;
    const page = document.documentElement;
    let [following, top] = [true, scrollY];
    function scrolled() {
      following = page.scrollHeight - scrollY - innerHeight < 40 || (following && scrollY >= top);
      top = scrollY;
    }
    const observer = new ResizeObserver(() => following && scrollTo(0, page.scrollHeight));
    observer.observe(ref.current);
    addEventListener("scroll", scrolled);
    return () => {
      observer.disconnect();
      removeEventListener("scroll", scrolled);
    };
  }, [active]);
  return ref;
}
