import type { Verdict } from "../protocol";

export function VerdictName({ verdict }: { verdict: Verdict }) {
  return <strong className={`verdict ${verdict}`}>{verdict}</strong>;
}
