import type { RootContent } from "hast";
import { refractor } from "refractor";
import toml from "refractor/toml";
import tsx from "refractor/tsx";
import { markOf } from "./marks";
import type { Line } from "./parse";

refractor.register(toml);
refractor.register(tsx);

export type Token = { text: string; kind?: string; changed?: boolean };

const ALIASES = new Map(
  Object.entries({
    rs: "rust",
    h: "c",
    cc: "cpp",
    hpp: "cpp",
    mjs: "js",
    cjs: "js",
    mts: "ts",
    pl: "perl",
    pyi: "py",
    vue: "html",
  }),
);
/** Grammars are regular expressions, which long lines can keep busy for seconds. */
const MAX_COLOURED_LINE = 500;

export function languageOf(path: string) {
  const ending = path.split(/[./]/).pop()?.toLowerCase() ?? "";
  const language = ALIASES.get(ending) ?? ending;
  return refractor.listLanguages().includes(language) ? language : "plain";
}

const coloured = new WeakMap<string[], Token[][]>();

function colour(passage: string[], language: string) {
  const lines: Token[][] = [[]];
  function walk(node: RootContent, kind?: string) {
    if (node.type === "element")
      node.children.forEach((child) => walk(child, (node.properties.className as string[])[1]));
    if (node.type !== "text") return;
    node.value
      .split("\n")
      .forEach((text, index) => (index ? lines.push([{ text, kind }]) : lines.at(-1)?.push({ text, kind })));
  }
  const source = passage.map((text) => (text.length > MAX_COLOURED_LINE ? "" : text)).join("\n");
  refractor.highlight(source, language).children.forEach((node) => walk(node));
  coloured.set(passage, lines);
  return lines;
}

/** A line's text in its syntax colours, with the part that differs from its partner marked. */
export function tokens(line: Line, language: string): Token[] {
  const whole = inColour(line, language);
  const mark = markOf(line);
  if (!mark) return whole;
  const { start, end, show } = mark;
  let offset = 0;
  return whole.flatMap(({ text, kind }) => {
    const from = Math.max(0, start - offset);
    const to = Math.max(0, end - offset);
    offset += text.length;
    const parts = [text.slice(0, from), show(text.slice(from, to)), text.slice(to)];
    return parts.flatMap((text, index) => (text ? { text, kind, changed: index === 1 } : []));
  });
}

function inColour({ text, passage }: Line, language: string): Token[] {
  if (!passage || text.length > MAX_COLOURED_LINE) return [{ text }];
  const [lines, index] = passage;
  return (coloured.get(lines) ?? colour(lines, language))[index] ?? [{ text }];
}
