import { memo, useEffect, useRef } from "react";
import { Icon } from "../parts/Icon";
import { LongList } from "../parts/LongList";
import { Markdown } from "../parts/Markdown";
import type { Entry, Log } from "./log";
import { ToolCall } from "./ToolCall";

export function Activity({ log, task }: { log: Log; task: string | null }) {
  const working = log.state === "working";
  const moving = working || log.state === "queued";
  const ref = useFollowing(moving);
  return (
    <section ref={ref} className={working ? "activity live" : "activity"} aria-label="Activity">
      {task && <Words label="Task" text={task} />}
      <LongList items={log.entries} height={32} live render={(entry) => <Item key={entry.seq} entry={entry} />} />
      {log.streaming && <Markdown text={log.streaming} />}
      {moving && (
        <p className="event">
          <Icon name={log.state} />
          {working ? "Working…" : "Waiting for a free worker"}
        </p>
      )}
    </section>
  );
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
    case "guidance":
      return <Words label="Guidance" text={entry.content} />;
    case "note":
      return (
        <p className="event verbatim">
          <Icon name="warning" />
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
  useEffect(() => {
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
