import type { PlanItem, Record as RunEvent, Solution } from "../protocol";

export type Of<Type> = Extract<RunEvent, { type: Type }>;
/** `cutOff` says why it will get no result. */
export type Call = Of<"tool_call"> & { result?: Of<"tool_result">; cutOff?: string };
/** A `plan` that is offered for approval. */
export type Offer = Of<"plan"> & { summary: string };
/** A `proof` is an entry where it went back to the model. */
export type Entry = Call | Offer | Of<"status" | "note" | "thinking" | "guidance" | "proof" | "question">;

/** A person's latest words to the waiting run, and what has come of them. */
export type Revision = {
  request: string;
  /** The model's last words since. */
  reply?: string;
  isUnderWay: boolean;
  hasChanged: boolean;
};

/** One line of work: a run's only one, or one of its attempts. */
export type Track = {
  entries: Entry[];
  /** The places in `entries` of the calls that are running. */
  running: number[];
  /** The model's unfinished text. */
  streaming: string;
  plan: PlanItem[];
  offer?: Offer;
  /** The question that has no answer yet. */
  question?: Of<"question">;
  /** The oldest first. One with the same files as the one before takes its place. */
  solutions: Solution[];
  /** The latest proof, until a solution or a repair follows it. */
  proof?: Of<"proof">;
  review?: Of<"review">;
  revision?: Revision;
};

export const EMPTY_TRACK: Track = { entries: [], running: [], streaming: "", plan: [], solutions: [] };

const CUT_OFF = {
  queued: "The server or terminal that ran it stopped.",
  cancelled: "The run was cancelled.",
  error: "The run failed.",
  done: "The work stopped before it was done.",
};

/** A track that `applyToTrack` may change. */
export const copyOf = (track: Track): Track => ({ ...track, entries: [...track.entries] });

export function beginRevision(track: Track, request: string) {
  track.revision = { request, isUnderWay: true, hasChanged: false };
  track.question = undefined;
}

export function applyToTrack(track: Track, event: RunEvent) {
  switch (event.type) {
    case "delta":
      track.streaming += event.content;
      break;
    case "queued":
      cutOff(track, CUT_OFF.queued);
      // The run has moved on without words, as for an edit by hand.
      if (!track.revision?.isUnderWay) track.revision = undefined;
      track.streaming = "";
      break;
    case "status":
      applyStatus(track, event);
      break;
    case "thinking":
      if (track.revision?.isUnderWay) track.revision = { ...track.revision, reply: event.content };
      track.streaming = "";
      track.entries.push(event);
      break;
    case "note":
      track.streaming = "";
      track.entries.push(event);
      break;
    case "guidance":
      track.entries.push(event);
      break;
    case "tool_call":
      track.streaming = "";
      track.running = [...track.running, track.entries.length];
      track.entries.push(event);
      break;
    case "tool_result":
      applyResult(track, event);
      break;
    case "question":
      if (track.question?.content === event.content) break;
      track.question = event;
      track.entries.push(event);
      break;
    case "plan":
      applyPlan(track, event);
      break;
    case "usage": {
      // The model has taken another turn after a mishap, such as a lost sandbox.
      const mishap = noteOnRunning(track);
      if (mishap) cutOff(track, mishap);
      break;
    }
    case "solution":
      applySolution(track, event.data);
      break;
    case "proof":
      track.proof = event;
      break;
    case "review":
      if (JSON.stringify(event.data) !== JSON.stringify(track.review?.data)) noteChange(track);
      track.review = event;
      break;
    case "done":
    case "error":
    case "cancelled":
      cutOff(track, CUT_OFF[event.type]);
      endRevision(track);
      track.streaming = "";
  }
}

function applyStatus(track: Track, event: Of<"status">) {
  cutOff(track, noteOnRunning(track) ?? CUT_OFF.done);
  const goesBackToWork = event.step === "analyzing" && !event.waiting;
  if (goesBackToWork && track.proof && track.proof.attempt === event.attempt) {
    track.entries.push(track.proof);
    track.proof = undefined;
  }
  if (goesBackToWork && track.question?.attempt === event.attempt) track.question = undefined;
  if (event.waiting || event.step === "waiting_confirm") endRevision(track);
  track.streaming = "";
  track.entries.push(event);
}

function applyResult(track: Track, result: Of<"tool_result">) {
  const index = track.entries.findLastIndex((entry) => entry.type === "tool_call" && entry.id === result.id);
  const call = track.entries[index];
  if (call?.type === "tool_call") track.entries[index] = { ...call, result, cutOff: undefined };
  track.running = track.running.filter((other) => other !== index);
}

function applyPlan(track: Track, event: Of<"plan">) {
  track.plan = event.items;
  if (event.summary == null) return;
  const offer = { ...event, summary: event.summary };
  const words = (it?: Offer) => JSON.stringify([it?.summary, it?.items]);
  if (words(offer) !== words(track.offer)) noteChange(track);
  track.offer = offer;
  track.entries.push(offer);
}

function applySolution(track: Track, solution: Solution) {
  const last = track.solutions.at(-1);
  const hasSameFiles = last?.tree === solution.tree;
  const words = (it: Solution) => [it.title, it.summary, it.commit_message].join("\0");
  if (!hasSameFiles || words(last) !== words(solution)) noteChange(track);
  track.solutions = [...(hasSameFiles ? track.solutions.slice(0, -1) : track.solutions), solution];
  track.proof = undefined;
}

function noteChange(track: Track) {
  if (track.revision) track.revision = { ...track.revision, hasChanged: true };
}

function endRevision(track: Track) {
  if (track.revision) track.revision = { ...track.revision, isUnderWay: false };
}

/** The last note since the oldest running call began, which says what became of it. */
function noteOnRunning({ entries, running: [oldest] }: Track) {
  if (oldest === undefined) return undefined;
  return entries.slice(oldest).findLast((entry) => entry.type === "note")?.message;
}

function cutOff(track: Track, cause: string) {
  for (const index of track.running) {
    const call = track.entries[index];
    if (call?.type === "tool_call") track.entries[index] = { ...call, cutOff: cause };
  }
  track.running = [];
}
