import { createContext } from "react";
import type { Line } from "./parse";

/** A person's words on one line of a diff, until they are sent. */
export type Comment = {
  /** The diff, the file and the line, as one text. */
  id: string;
  /** The file and the line, for the model and the person to read. */
  place: string;
  code: string;
  text: string;
};

type Commenting = {
  /** Tells one diff from another, since their lines are numbered apart. */
  diff: string;
  comments: Comment[];
  setComments: (comments: Comment[]) => void;
};

/** Absent where this person cannot comment now. */
export const CommentContext = createContext<Commenting | undefined>(undefined);

export const NO_COMMENTS: Comment[] = [];
const MAX_QUOTED = 300;

export const lineName = (line: Line) => (line.new ? `line ${line.new}` : `removed line ${line.old ?? 0}`);

export const commentId = (diff: string, path: string, line: Line) => `${diff} ${path} ${lineName(line)}`;

/** A cut must not leave half a character, which the server would refuse. */
const start = (code: string) => code.slice(0, MAX_QUOTED).replace(/\p{Surrogate}$/u, "");

export function newComment(diff: string, path: string, line: Line): Comment {
  return {
    id: commentId(diff, path, line),
    place: `${path}, ${lineName(line)}`,
    code: start(line.text),
    text: "",
  };
}

/** One request for changes, of a message and all the comments. */
export function asRequest(message: string, comments: Comment[]) {
  const quoted = comments.map(({ place, code, text }) => `On ${place}:\n> ${code}\n${text.trim()}`);
  return [message, ...quoted].filter((part) => part.trim()).join("\n\n");
}
