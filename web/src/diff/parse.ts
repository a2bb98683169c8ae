export type Line = {
  kind: "add" | "del" | "same" | "hunk" | "remark";
  text: string;
  old?: number;
  new?: number;
  /** The neighbouring lines of the same version, and this one's place in them. Colours depend on those. */
  passage?: [lines: string[], index: number];
  /** The line that replaces this one, or that it replaces. */
  partner?: Line;
};

export type Patch = { lines: Line[]; binary: boolean; mode?: string };

const MAX_PASSAGE = 300;

/** Git's unified diff, as one patch for each file in git's order. Paths are known already, unquoted. */
export function parse(diff: string): Patch[] {
  const patches: Patch[] = [];
  let patch: Patch = { lines: [], binary: false };
  let [header, inHunk] = ["", false];
  let [before, after] = [side(), side()];
  for (const raw of diff.split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const text = raw.slice(1);
    if (raw.startsWith("diff --git ")) {
      // A file that becomes a link has two sections under the same header.
      if (raw !== header) patches.push((patch = { lines: [], binary: false }));
      [header, inHunk] = [raw, false];
    } else if (hunk) {
      [before, after, inHunk] = [side(Number(hunk[1])), side(Number(hunk[2])), true];
      patch.lines.push({ kind: "hunk", text: raw });
    } else if (!inHunk) {
      patch.binary ||= raw.startsWith("Binary files ");
      patch.mode ??= /^new (?:file (?!mode 100644))?mode (\d+)/.exec(raw)?.[1];
    } else if (raw[0] === "-") {
      patch.lines.push({ kind: "del", text, old: before.number, passage: before.take(text) });
    } else if (raw[0] === "+") {
      patch.lines.push({ kind: "add", text, new: after.number, passage: after.take(text) });
    } else if (raw[0] === " ") {
      // A line's ending is shown only where the line has changed.
      const same = text.replace(/\r$/, "");
      patch.lines.push({ kind: "same", text: same, old: before.number, new: after.number, passage: after.take(same) });
      before.take(same);
    } else if (raw) {
      patch.lines.push({ kind: "remark", text: raw });
    }
  }
  for (const { lines } of patches) findPartners(lines);
  return patches;
}

/** Pairs each removed line with the added one beside it, or with one nearby that differs only in its blanks. */
function findPartners(lines: Line[]) {
  function pair(removed: Line, added: Line) {
    removed.partner = added;
    added.partner = removed;
  }
  const removedHere = new Map<string, Line[]>();
  for (const line of lines) {
    if (line.kind === "same" || line.kind === "hunk") removedHere.clear();
    const bare = line.text.trim();
    if (!bare) continue;
    const alike = removedHere.get(bare) ?? [];
    if (line.kind === "del") {
      alike.push(line);
      removedHere.set(bare, alike);
    }
    const removed = line.kind === "add" && alike.shift();
    if (removed) pair(removed, line);
  }
  for (const [left, right] of sideBySide(lines)) {
    if (left && right && left !== right && !left.partner && !right.partner) pair(left, right);
  }
}

/** One version of a hunk, as it is read. */
function side(number = 0) {
  let lines: string[] = [];
  return {
    number,
    take(text: string): Line["passage"] {
      this.number++;
      if (lines.length === MAX_PASSAGE) lines = [];
      return [lines, lines.push(text) - 1];
    },
  };
}

/** Puts each run of added lines beside the removed lines before it. */
export function sideBySide(lines: Line[]) {
  const rows: [Line | undefined, Line | undefined][] = [];
  let free = 0;
  for (const line of lines) {
    const row = rows[free];
    if (line.kind === "del") rows.push([line, undefined]);
    else if (line.kind !== "add") free = rows.push([line, line]);
    else if (row) rows[free++] = [row[0], line];
    else free = rows.push([undefined, line]);
  }
  return rows;
}
