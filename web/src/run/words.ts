import type { Confirm, Edit, Edits, Proposed, RunDetail } from "../protocol";

export const FIELDS = { title: "Title", summary: "Description", commit_message: "Commit message" };
export type Field = keyof typeof FIELDS;

/** What a solution is shown with. */
export type Words = Record<Field, string> & { branch?: string | null };

/** The proposed words under a person's edits, and all that follows from the two. */
export type Draft = {
  /** What each field holds. */
  typed: Record<Field, string>;
  /** What would be published: an emptied field means the default. */
  words: Words;
  isDraftPull: boolean;
  /** The fields that can be edited. */
  fields: Field[];
  /** Those that the person and the model have both changed. */
  clashes: Field[];
  /** The branch that has the commit already, whose message is then settled. */
  pushedTo?: string;
  confirm: Confirm;
};

const isEdited = (edit?: Edit | null): edit is Edit => !!edit && edit.text !== edit.original;

export function draftOf(run: RunDetail, proposed: Proposed, edits: Edits): Draft {
  const isPull = run.publishes === "pull_request";
  const named = edits.branch?.trim() || undefined;
  const branch = named ?? proposed.branch;
  const { published } = run;
  const pushed = published?.tree === proposed.tree && (!branch || branch === published.branch) ? published : undefined;

  const fields: Field[] = isPull ? ["title", "summary"] : [];
  if (!pushed) fields.push("commit_message");
  const typed = {
    title: proposed.title,
    summary: proposed.summary,
    commit_message: pushed?.commit_message ?? proposed.commit_message,
  };
  const clashes: Field[] = [];
  for (const field of fields) {
    const edit = edits[field];
    if (!isEdited(edit)) continue;
    typed[field] = edit.text;
    if (edit.original !== proposed[field] && edit.text !== proposed[field]) clashes.push(field);
  }
  const words = {
    title: typed.title.trim() || proposed.title,
    summary: typed.summary,
    commit_message: typed.commit_message.trim() || proposed.commit_message,
    branch,
  };

  // Every word that is shown is sent, so nothing else can be published.
  const confirm: Confirm = { tree: proposed.tree, branch_name: named, draft: edits.draft ?? undefined };
  for (const field of fields) confirm[field] = words[field];
  const isDraftPull = edits.draft ?? proposed.draft;
  return { typed, words, isDraftPull, fields, clashes, pushedTo: pushed?.branch, confirm };
}
