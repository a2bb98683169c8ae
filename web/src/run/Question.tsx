import { useEffect, useRef } from "react";
import { Markdown } from "../parts/Markdown";
import { Alert } from "../parts/notices";
import type { RunDetail } from "../protocol";
import type { Log } from "./log";
import type { Of } from "./track";
import { useRevise } from "./useRevise";

type Props = { run: RunDetail; log: Log; question: Of<"question"> };

/** The question that the run waits on. An option answers it at once, and the reply box takes any other answer. */
export function Question({ run, log, question }: Props) {
  const { revise, busy, error } = useRevise(run, log);
  const ref = useRef<HTMLElement>(null);
  useEffect(() => {
    ref.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <section ref={ref} className="card stack question" aria-label="Question">
      <h2>{log.attempt ? `Attempt ${log.attempt} asks` : "The agent asks"}</h2>
      <Markdown text={question.content} />
      {question.options.length > 0 && (
        <div className="row">
          {question.options.map((content, index) => (
            <button
              key={index}
              disabled={busy || !run.can_act}
              onClick={() => revise({ content }, { occasion: question.seq })}
            >
              {content}
            </button>
          ))}
        </div>
      )}
      <Alert>{error}</Alert>
    </section>
  );
}
