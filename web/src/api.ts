import { useCallback, useEffect, useState } from "react";
import type { Problem } from "./protocol";

/** Dispatched on the window when the server no longer knows this person. */
export const SIGNED_OUT = "signed-out";
const MAX_BYTES = 1_000_000;

export class Failure extends Error {
  /** `status` is 0 where the server gave no answer. */
  constructor(
    message: string,
    readonly status = 0,
  ) {
    super(message);
  }
}

async function request<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetch(path, init).catch(() => {
    throw new Failure("The server cannot be reached. Check your connection, then try again.");
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok) return body as T;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const message = (body as Problem | undefined)?.message ?? `The server answered with status ${response.status}.`;
  throw new Failure(message, response.status);
}

export async function post<T>(path: string, value: object = {}) {
  const body = new Blob([JSON.stringify(value)], { type: "application/json" });
  // A server that refuses an upload halfway looks like a lost connection.
  if (body.size > MAX_BYTES) throw new Failure("That is over 1 MB. Shorten it, then send it again.");
  return request<T>(path, { method: "POST", body });
}

/** Loads `path`, and again when `version` changes. The last data stays meanwhile, so nothing flickers. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller names the reply's type
export function useGet<T>(path: string | null, version?: unknown) {
  const [result, setResult] = useState<{ data?: T; error?: Failure }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    if (!path) return;
    let wanted = true;
    request<T>(path).then(
      (data) => wanted && setResult({ data }),
      (error: unknown) => wanted && setResult(({ data }) => ({ data, error: error as Failure })),
    );
    return () => {
      wanted = false;
    };
  }, [path, version, attempt]);
  return { ...result, reload: useCallback(() => setAttempt((count) => count + 1), []) };
}

/** The progress and the failure of something that a person asked for. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  function act(work: () => Promise<unknown>) {
    if (busy) return;
    setBusy(true);
    setError(undefined);
    work()
      .catch((failure: unknown) => setError((failure as Error).message))
      .finally(() => setBusy(false));
  }
  return { busy, error, act };
}
