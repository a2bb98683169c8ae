import type { Door, State, Usage } from "./protocol";

export const STATES: Record<State, string> = {
  waiting: "Needs you",
  working: "Working",
  queued: "Queued",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const DOORS: Record<Door, string> = {
  web: "Web",
  app: "GitHub App",
  terminal: "Terminal",
  action: "GitHub Action",
};

export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const compact = (n: number) => n.toLocaleString("en", { notation: "compact" });

export const dollars = (sum: number) => (sum > 0 && sum < 0.005 ? "<$0.01" : `$${sum.toFixed(2)}`);

export function cost({ cost_usd, input_tokens }: Usage) {
  if (cost_usd == null) return input_tokens ? "Unknown" : "$0.00";
  return dollars(cost_usd);
}

export function duration(milliseconds: number) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export function ago(at: string, now: number) {
  const minutes = Math.floor((now - Date.parse(at)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h ago`;
  return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** Characters that are not drawn, that turn text round, or that pass for a space. */
const UNSEEN = /(?![ \t\n])[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Z}]/gu;

export function spelt(character: string) {
  if (character === "\r") return "<CR>";
  const code = character.codePointAt(0) ?? 0;
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** Spells out the characters that would make code or a path read differently than it runs. */
export const revealed = (text: string) => text.replace(UNSEEN, spelt);

/** A path can also hold a tab or a line break. */
export const revealedPath = (path: string) => revealed(path).replace(/[\t\n]/g, spelt);
