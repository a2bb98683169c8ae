import type { PlanItem, Record as RunEvent, Solution, State, Usage } from "../protocol";

export type Of<Type> = Extract<RunEvent, { type: Type }>;
/** `cutOff` says why it will get no result. */
export type Call = Of<"tool_call"> & { result?: Of<"tool_result">; cutOff?: string };
/** A `proof` is an entry where it went back to the model. */
export type Entry = Call | Of<"status" | "note" | "thinking" | "guidance" | "proof">;

/** The latest request for changes, and what has come of it. */
export type Revision = {
  request: string;
  /** The model's last words since. */
  reply?: string;
  isUnderWay: boolean;
  hasChanged: boolean;
};

/** What a run's events add up to. */
export type Log = {
  entries: Entry[];
  /** The places in `entries` of the calls that are running. */
  running: number[];
  /** The model's unfinished text. */
  streaming: string;
  state: State;
  status?: Of<"status">;
  plan: PlanItem[];
  usage?: Usage;
  /** The oldest first. One with the same files as the one before takes its place. */
  solutions: Solution[];
  /** The latest proof, until a solution or a repair follows it. */
  proof?: Of<"proof">;
  review?: Of<"review">;
  revision?: Revision;
  /** Why the latest solution needs a person. */
  holds: string[];
  /** The fault after which the run waits. */
  fault?: string;
  ending?: Of<"done" | "error" | "cancelled">;
  /** Milliseconds of work until the last event. Waiting is not counted. */
  worked: number;
  lastAt: number;
};

export const EMPTY: Log = {
  entries: [],
  running: [],
  streaming: "",
  state: "queued",
  plan: [],
  solutions: [],
  holds: [],
  worked: 0,
  lastAt: 0,
};

/** It ended with words alone, so anything that it had proposed was withdrawn. */
export const isAnswered = ({ ending }: Log) => ending?.type === "done" && !ending.branch && !ending.review_url;

const ENDS = { done: "done", error: "failed", cancelled: "cancelled" } as const;
const CUT_OFF = {
  queued: "The server or terminal that ran it stopped.",
  cancelled: "The run was cancelled.",
  error: "The run failed.",
  done: "The work stopped before it was done.",
};

/** Takes events in batches, since copying the entries for each would make a replay quadratic. */
export function extend(before: Log, events: RunEvent[]): Log {
  const log = { ...before, entries: [...before.entries] };
  for (const event of events) {
    const at = Date.parse(event.at);
    if (log.state === "working") log.worked += at - log.lastAt;
    log.lastAt = at;
    apply(log, event);
  }
  return log;
}

function apply(log: Log, event: RunEvent) {
  switch (event.type) {
    case "delta":
      log.streaming += event.content;
      break;
    case "queued":
      cutOff(log, CUT_OFF.queued);
      log.state = "queued";
      log.streaming = "";
      log.fault = undefined;
      break;
    case "status":
      applyStatus(log, event);
      break;
    case "thinking":
      if (log.revision?.isUnderWay) log.revision = { ...log.revision, reply: event.content };
      log.streaming = "";
      log.entries.push(event);
      break;
    case "note":
      log.streaming = "";
      log.entries.push(event);
      break;
    case "guidance":
      if (log.state === "waiting") log.revision = { request: event.content, isUnderWay: true, hasChanged: false };
      log.entries.push(event);
      break;
    case "tool_call":
      log.streaming = "";
      log.running = [...log.running, log.entries.length];
      log.entries.push(event);
      break;
    case "tool_result":
      applyResult(log, event);
      break;
    case "plan":
      log.plan = event.items;
      break;
    case "usage": {
      // The model has taken another turn after a mishap, such as a lost sandbox.
      const mishap = noteOnRunning(log);
      if (mishap) cutOff(log, mishap);
      log.usage = event;
      break;
    }
    case "solution":
      applySolution(log, event.data);
      break;
    case "proof":
      log.proof = event;
      break;
    case "review":
      if (JSON.stringify(event.data) !== JSON.stringify(log.review?.data)) noteChange(log);
      log.review = event;
      break;
    case "done":
    case "error":
    case "cancelled":
      cutOff(log, CUT_OFF[event.type]);
      endRevision(log);
      log.ending = event;
      log.state = ENDS[event.type];
      log.streaming = "";
      log.fault = undefined;
  }
}

function applyStatus(log: Log, event: Of<"status">) {
  cutOff(log, noteOnRunning(log) ?? CUT_OFF.done);
  if (event.step === "analyzing" && log.proof) {
    log.entries.push(log.proof);
    log.proof = undefined;
  }
  const isWaiting = event.step === "waiting_confirm" && !event.approved_in_advance;
  log.fault = undefined;
  if (event.waiting?.after_fault) log.fault = event.message;
  else if (isWaiting) log.holds = event.waiting?.reasons ?? [event.message];
  if (event.step === "waiting_confirm") endRevision(log);
  log.status = event;
  log.state = isWaiting ? "waiting" : "working";
  log.streaming = "";
  log.entries.push(event);
}

function applyResult(log: Log, result: Of<"tool_result">) {
  const index = log.entries.findLastIndex((entry) => entry.type === "tool_call" && entry.id === result.id);
  const call = log.entries[index];
  if (call?.type === "tool_call") log.entries[index] = { ...call, result, cutOff: undefined };
  log.running = log.running.filter((other) => other !== index);
}

function applySolution(log: Log, solution: Solution) {
  const last = log.solutions.at(-1);
  const hasSameFiles = last?.tree === solution.tree;
  const words = (it: Solution) => [it.title, it.summary, it.commit_message].join("\0");
  if (!hasSameFiles || words(last) !== words(solution)) noteChange(log);
  log.solutions = [...(hasSameFiles ? log.solutions.slice(0, -1) : log.solutions), solution];
  log.proof = undefined;
  log.holds = [];
}

function noteChange(log: Log) {
  if (log.revision) log.revision = { ...log.revision, hasChanged: true };
}

function endRevision(log: Log) {
  if (log.revision) log.revision = { ...log.revision, isUnderWay: false };
}

/** The last note since the oldest running call began, which says what became of it. */
function noteOnRunning({ entries, running: [oldest] }: Log) {
  if (oldest === undefined) return undefined;
  return entries.slice(oldest).findLast((entry) => entry.type === "note")?.message;
}

function cutOff(log: Log, cause: string) {
  for (const index of log.running) {
    const call = log.entries[index];
    if (call?.type === "tool_call") log.entries[index] = { ...call, cutOff: cause };
  }
  log.running = [];
}
