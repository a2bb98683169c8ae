import { use } from "react";
import { bound } from "../parts/forms";
import { CommentContext, commentId, lineName, newComment } from "./comments";
import type { Line } from "./parse";

type Props = { path: string; line: Line };

/** Opens a comment on a line. It covers the line's number. */
export function CommentButton({ path, line }: Props) {
  const commenting = use(CommentContext);
  if (!commenting) return null;
  const { diff, comments, setComments } = commenting;
  const id = commentId(diff, path, line);
  if (comments.some((comment) => comment.id === id)) return null;
  const add = () => setComments([...comments, newComment(diff, path, line)]);
  return <button className="add-comment" aria-label={`Comment on ${lineName(line)}`} onClick={add} />;
}

/** The comment on a line, if it has one. It is kept as it is typed. */
export function LineComment({ path, line }: Props) {
  const commenting = use(CommentContext);
  if (!commenting) return null;
  const { diff, comments, setComments } = commenting;
  const id = commentId(diff, path, line);
  const comment = comments.find((it) => it.id === id);
  if (!comment) return null;
  const write = (text: string) => setComments(comments.map((it) => (it === comment ? { ...it, text } : it)));
  return (
    <div className="line-comment">
      <textarea
        aria-label={`Your comment on ${lineName(line)}`}
        placeholder="What should change here?"
        rows={1}
        autoFocus={!comment.text}
        {...bound(comment.text, write)}
      />
      <button className="quiet" onClick={() => setComments(comments.filter((it) => it !== comment))}>
        Remove
      </button>
    </div>
  );
}
