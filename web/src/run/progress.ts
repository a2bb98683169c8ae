import type { AttemptId, Awaited, Record as RunEvent, State, Step, Usage } from "../protocol";
import type { Of } from "./track";

/** Where the run stands as a whole, whatever its attempts do. */
export type Progress = {
  state: State;
  step: Step;
  status?: Of<"status">;
  /** What it waits for, while it waits. */
  awaited?: Awaited;
  usage?: Usage;
  /** Why the latest solution needs a person. */
  holds: string[];
  /** The fault after which the run waits. */
  fault?: string;
  ending?: Of<"done" | "error" | "cancelled">;
  /** The attempts side by side, once all have ended. */
  comparison?: Of<"attempts">;
  /** The attempt that the run goes on with: the chosen one, until a person revises or approves another. */
  current?: AttemptId;
  /** Milliseconds of work until the last event. Waiting is not counted. */
  worked: number;
  lastAt: number;
};

export const NO_PROGRESS: Progress = { state: "queued", step: "cloning", holds: [], worked: 0, lastAt: 0 };

const ENDS = { done: "done", error: "failed", cancelled: "cancelled" } as const;

/** Whether the run has yet to get to what it proposes. */
export const isAtWork = ({ step }: Progress) => step === "cloning" || step === "analyzing" || step === "proposing";

export function applyToProgress(progress: Progress, event: RunEvent) {
  const at = Date.parse(event.at);
  // Work that is followed by `queued` stopped at some time before, perhaps days.
  if (progress.state === "working" && event.type !== "queued") progress.worked += at - progress.lastAt;
  progress.lastAt = at;
  switch (event.type) {
    case "queued":
      enter(progress, "queued");
      break;
    case "status":
      applyStatus(progress, event);
      break;
    case "usage":
      progress.usage = event;
      break;
    case "solution":
      progress.holds = [];
      progress.current = event.attempt ?? progress.current;
      break;
    case "attempts":
      progress.comparison = event;
      progress.current = event.chosen;
      break;
    case "done":
    case "error":
    case "cancelled":
      enter(progress, ENDS[event.type]);
      progress.ending = event;
  }
}

function enter(progress: Progress, state: State) {
  progress.state = state;
  progress.awaited = undefined;
  progress.fault = undefined;
}

function applyStatus(progress: Progress, event: Of<"status">) {
  const { waiting, step, message } = event;
  const isWaiting = !!waiting || (step === "waiting_confirm" && !event.approved_in_advance);
  enter(progress, isWaiting ? "waiting" : "working");
  progress.status = event;
  if (progress.comparison) progress.current = event.attempt ?? progress.current;
  // Older journals do not say what they wait for.
  if (isWaiting) progress.awaited = waiting?.on ?? "solution";
  if (waiting?.after_fault) progress.fault = message;
  else if (isWaiting) progress.holds = waiting?.reasons ?? [message];

  // These waits come in the middle of the work, with nothing proposed.
  if (waiting?.on === "plan" || waiting?.on === "answer") progress.step = "analyzing";
  else if (waiting?.on !== "resume") progress.step = step;
}
