import { type Comment, NO_COMMENTS } from "../diff/comments";
import { useStoredValue } from "../hooks";
import type { AttemptId, RunDetail } from "../protocol";

type Stored = Comment & { attempt?: AttemptId };

/** A person's unsent comments on the lines of one attempt. Those on the others are kept meanwhile. */
export function useComments(run: RunDetail, attempt?: AttemptId) {
  const [all, store] = useStoredValue<Stored[]>(`${run.run_id} comments`, NO_COMMENTS);
  function setComments(comments: Comment[]) {
    const others = all.filter((comment) => comment.attempt !== attempt);
    const next = [...others, ...comments.map((comment) => ({ ...comment, attempt }))];
    store(next.length > 0 ? next : NO_COMMENTS);
  }
  return [all.filter((comment) => comment.attempt === attempt), setComments] as const;
}
