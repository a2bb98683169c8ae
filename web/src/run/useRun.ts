import { useState } from "react";
import { useGet } from "../api";
import { useReturns } from "../hooks";
import type { AttemptId, RunDetail } from "../protocol";
import { logOf } from "./log";
import { useAgentWebSocket } from "./useAgentWebSocket";

/** A run's details and events, as they concern the attempt that the person has selected. */
export function useRun(id: string) {
  const { journal, failures, refusal } = useAgentWebSocket(id);
  const { current } = journal.progress;

  // A person's choice of attempt holds until the run goes on with another.
  const [choice, setChoice] = useState<{ attempt?: AttemptId; current?: AttemptId }>({});
  if (choice.current !== current) setChoice({ current });
  const log = logOf(journal, journal.attempts.size > 0 ? (choice.attempt ?? current ?? 1) : undefined);
  const select = (attempt: AttemptId) => setChoice({ attempt, current });

  const path = `/api/runs/${id}${log.solutions.length > 0 ? attemptQuery(log.attempt) : ""}`;
  // A refused WebSocket does not say why, so each failure asks the API. Another tab may have edited the words.
  const version = [log.state, log.status?.seq, failures, useReturns()].join();
  // No event says when the run ahead of a queued one has gone.
  const { data, source, error } = useGet<RunDetail>(path, { version, poll: log.state === "queued" });
  // Two attempts can have the same files, and other words.
  const run = data && source !== path ? { ...data, proposed: null } : data;
  return { run, error, journal, log, select, refusal, isConnected: failures === 0 };
}

export const attemptQuery = (attempt?: AttemptId) => (attempt === undefined ? "" : `?attempt=${attempt}`);
