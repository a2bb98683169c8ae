import { spelt } from "../format";
import type { Line } from "./parse";

/** The part of a line to look at, and how to write it so that it can be seen. */
type Mark = { start: number; end: number; show: (text: string) => string };

/** What differs from the line's partner, or else the blanks at the end of an added line. */
export function markOf({ kind, text, partner }: Line): Mark | undefined {
  const range = partner && difference(text, partner.text);
  if (!range) {
    const start = text.trimEnd().length;
    return kind === "add" && start < text.length ? { start, end: text.length, show: withVisibleBlanks } : undefined;
  }
  const mine = text.slice(range.start, range.end);
  const theirs = partner.text.slice(range.start, partner.text.length - (text.length - range.end));
  if (/^[ \t]*$/.test(mine)) return { ...range, show: withVisibleBlanks };
  return { ...range, show: looksAlike(mine, theirs) ? withSpeltLetters : (part) => part };
}

/** The same letters in another encoding, or a Latin word in which some have become Cyrillic or Greek. */
function looksAlike(mine: string, theirs: string) {
  if (mine.normalize("NFKC") === theirs.normalize("NFKC")) return true;
  const isForeign = (letter: string) => /[\p{Script=Cyrillic}\p{Script=Greek}]/u.test(letter);
  const hasLatin = /[a-z]/i.test(mine) && /^[ -~]*$/.test(theirs);
  return (
    hasLatin && mine.length === theirs.length && mine.split("").every((it, at) => it === theirs[at] || isForeign(it))
  );
}

const withVisibleBlanks = (blanks: string) => blanks.replaceAll(" ", "·").replaceAll("\t", "→\t");

const withSpeltLetters = (text: string) => text.replace(/\P{ASCII}/gu, spelt);

/** Where `text` differs from `other`, by words, so that a mark never splits one. None where they share too little. */
function difference(text: string, other: string) {
  const mine = words(text);
  const theirs = words(other);
  let start = 0;
  let end = text.length;
  let first = 0;
  while (first < mine.length && mine[first] === theirs[first]) start += mine[first++]?.length ?? 0;
  while (mine.length > first && theirs.length > first && mine.at(-1) === theirs.at(-1)) {
    end -= mine.pop()?.length ?? 0;
    theirs.pop();
  }
  const shared = text.slice(0, start) + text.slice(end);
  const isOnlyBlanks = !text.slice(start, end).trim();
  return isOnlyBlanks || shared.trim().length >= 3 ? { start, end } : undefined;
}

const words = (text: string): string[] => text.match(/[\p{L}\p{N}_]{1,100}|[^]/gu) ?? [];
