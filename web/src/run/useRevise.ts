import { useLocation } from "wouter";
import { orderOnce, useAction } from "../api";
import type { Message, RunDetail, RunSummary } from "../protocol";
import { type Log, openQuestion, orderedAttempt } from "./log";

export const revisePath = (run: RunDetail) => `/api/runs/${run.run_id}/revise`;

type Options = { occasion?: unknown; onSent?: () => void };

/** Sends a message to the run, or to the selected attempt. Where that starts a new run, the page goes there. */
export function useRevise(run: RunDetail, log: Log) {
  const [, navigate] = useLocation();
  const { act, busy, error } = useAction();
  function revise(message: Message, { occasion, onSent }: Options = {}) {
    const addressed: Message = { ...message, attempt: orderedAttempt(log), question: openQuestion(log)?.content };
    act(async () => {
      // After a lost reply the run is at work, so the same order names no attempt.
      const { run_id } = await orderOnce<RunSummary>(revisePath(run), addressed, [message, occasion]);
      onSent?.();
      if (run_id !== run.run_id) navigate(`/runs/${run_id}`);
    });
  }
  return { revise, busy, error };
}
