import { STATES } from "../format";
import type { Awaited } from "../protocol";
import type { Progress } from "./progress";

const NEEDS: Record<Awaited, string> = {
  solution: "Needs approval",
  review: "Needs approval",
  plan: "Plan needs approval",
  answer: "Needs an answer",
  resume: "Stopped by a fault",
};

/** A run's state in a few words, for its badge, its tab and its notification. */
export const standingOf = ({ state, awaited }: Progress) => (awaited ? NEEDS[awaited] : STATES[state]);
