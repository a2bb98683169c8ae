import type { PlanItem, Record as RunEvent, Solution, State, Usage } from "../protocol";

export type Of<Type> = Extract<RunEvent, { type: Type }>;
export type Call = Of<"tool_call"> & { result?: Of<"tool_result"> };
export type Entry = Call | Of<"status" | "note" | "thinking" | "guidance">;

/** What a run's events add up to. */
export type Log = {
  entries: Entry[];
  /** The model's unfinished text. */
  streaming: string;
  state: State;
  status?: Of<"status">;
  plan: PlanItem[];
  usage?: Usage;
  solution?: Solution;
  proof?: Of<"proof">;
  review?: Of<"review">;
  ending?: Of<"done" | "error" | "cancelled">;
  /** Milliseconds of work until the last event. Waiting is not counted. */
  worked: number;
  lastAt: number;
};

export const EMPTY: Log = { entries: [], streaming: "", state: "queued", plan: [], worked: 0, lastAt: 0 };

/** It ended with words alone, so anything that it had proposed was withdrawn. */
export const isAnswered = ({ ending }: Log) => ending?.type === "done" && !ending.branch && !ending.review_url;

const ENDS = { done: "done", error: "failed", cancelled: "cancelled" } as const;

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
      log.state = "queued";
      log.streaming = "";
      break;
    case "status":
      log.status = event;
      log.state = event.step === "waiting_confirm" && !event.approved_in_advance ? "waiting" : "working";
      log.streaming = "";
      log.entries.push(event);
      break;
    case "thinking":
    case "note":
    case "tool_call":
      log.streaming = "";
      log.entries.push(event);
      break;
    case "guidance":
      log.entries.push(event);
      break;
    case "tool_result": {
      const index = log.entries.findLastIndex((entry) => entry.type === "tool_call" && entry.id === event.id);
      const call = log.entries[index];
      if (call?.type === "tool_call") log.entries[index] = { ...call, result: event };
      break;
    }
    case "plan":
      log.plan = event.items;
      break;
    case "usage":
      log.usage = event;
      break;
    case "solution":
      log.solution = event.data;
      break;
    case "proof":
      log.proof = event;
      break;
    case "review":
      log.review = event;
      break;
    case "done":
    case "error":
    case "cancelled":
      log.ending = event;
      log.state = ENDS[event.type];
      log.streaming = "";
  }
}
