import type { AttemptId, Record as RunEvent } from "../protocol";
import { applyToProgress, NO_PROGRESS, type Progress } from "./progress";
import { applyToTrack, beginRevision, copyOf, EMPTY_TRACK, type Track } from "./track";

/** What a run's events add up to. */
export type Journal = {
  progress: Progress;
  /** The events that name no attempt. Each attempt's track starts as a copy of it. */
  shared: Track;
  attempts: Map<AttemptId, Track>;
};

/** The run as it looks to someone who follows one attempt, or its only line of work. */
export type Log = Progress & Track & { attempt?: AttemptId };

export const EMPTY: Journal = { progress: NO_PROGRESS, shared: EMPTY_TRACK, attempts: new Map() };

/** Takes events in batches, since copying the entries for each would make a replay quadratic. */
export function extend(before: Journal, events: RunEvent[]): Journal {
  const journal = copy(before);
  for (const event of events) {
    // A question is never that of all the attempts.
    const attempt = event.attempt ?? (event.type === "question" ? journal.progress.current : undefined);
    const tracks = attempt === undefined ? allTracks(journal) : [trackOf(journal, attempt)];
    for (const track of tracks) {
      if (event.type === "guidance" && journal.progress.state === "waiting") beginRevision(track, event.content);
      applyToTrack(track, event);
    }
    applyToProgress(journal.progress, event);
  }
  return journal;
}

export function withoutStreaming(before: Journal): Journal {
  const journal = copy(before);
  for (const track of allTracks(journal)) track.streaming = "";
  return journal;
}

export function logOf({ progress, shared, attempts }: Journal, attempt?: AttemptId): Log {
  if (attempt === undefined) return { ...progress, ...shared };
  const compared = progress.comparison?.items.find((item) => item.attempt === attempt);
  const holds = compared?.solution?.holds ?? [];
  return { ...progress, ...(attempts.get(attempt) ?? shared), attempt, holds };
}

/** It ended with words alone, so anything that it had proposed was withdrawn. */
export const isAnswered = ({ ending }: Progress) => ending?.type === "done" && !ending.branch && !ending.review_url;

/** The question that a person can answer now. An attempt's waits beside the other attempts' solutions. */
export function openQuestion({ awaited, attempt, question }: Log) {
  const isOpen = awaited === "answer" || (awaited === "solution" && attempt !== undefined);
  return isOpen ? question : undefined;
}

/** Whether its solution can be approved now. One attempt's question does not hold up another's solution. */
export const isApprovable = (log: Log) =>
  log.solutions.length > 0 && (log.awaited === "solution" || (log.awaited === "answer" && !openQuestion(log)));

/** The attempt that an order to the waiting run names. */
export const orderedAttempt = ({ state, comparison, attempt }: Log) =>
  state === "waiting" && comparison ? attempt : undefined;

function copy(journal: Journal): Journal {
  return {
    ...journal,
    progress: { ...journal.progress },
    shared: copyOf(journal.shared),
    attempts: new Map([...journal.attempts].map(([attempt, track]) => [attempt, copyOf(track)])),
  };
}

const allTracks = ({ shared, attempts }: Journal) => [shared, ...attempts.values()];

function trackOf({ shared, attempts }: Journal, attempt: AttemptId) {
  const track = attempts.get(attempt) ?? copyOf(shared);
  attempts.set(attempt, track);
  return track;
}
