import { useEffect, useState } from "react";
import type { Problem } from "./protocol";

/** Dispatched on the window when the server no longer knows this person. */
export const SIGNED_OUT = "signed-out";
const MAX_BYTES = 1_000_000;
const PAUSE = 5000;

export class Failure extends Error {
  /** `status` is 0 where the server gave no answer. */
  constructor(
    message: string,
    readonly status = 0,
  ) {
    super(message);
  }

  get isPassing() {
    return this.status === 0 || this.status >= 500;
  }
}

async function request<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetch(path, init).catch(() => {
    throw new Failure("The server cannot be reached. Check your connection.");
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok) return body as T;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const message = (body as Problem | undefined)?.message ?? `The server answered with status ${response.status}.`;
  throw new Failure(
    response.status === 503 ? `The server is unavailable for now. ${message}` : message,
    response.status,
  );
}

export async function post<T>(path: string, value: object = {}) {
  const body = new Blob([JSON.stringify(value)], { type: "application/json" });
  // A server that refuses an upload halfway looks like a lost connection.
  if (body.size > MAX_BYTES) throw new Failure("That is over 1 MB. Shorten it, then send it again.");
  return request<T>(path, { method: "POST", body });
}

/**
 * Loads `path`, and again when `version` changes, after a passing failure, and for ever with `poll`.
 * The last data stays meanwhile, so nothing flickers.
 */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller names the reply's type
export function useGet<T>(path: string | null, { version, poll }: { version?: unknown; poll?: boolean } = {}) {
  const [result, setResult] = useState<{ data?: T; error?: Failure }>({});
  useEffect(() => {
    if (!path) return;
    let [wanted, timer] = [true, 0];
    const load = () =>
      void request<T>(path).then(
        (data) => settle({ data }),
        (error: unknown) => settle({ error: error as Failure }),
      );
    function settle(next: typeof result) {
      if (!wanted) return;
      setResult(({ data }) => ({ data, ...next }));
      // The pause starts at the answer: on a fixed beat, each slow answer would be overtaken and never shown.
      if (poll || next.error?.isPassing) pause();
    }
    function pause() {
      timer = window.setTimeout(() => (document.hidden ? pause() : load()), PAUSE);
    }
    load();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, version, poll]);
  return result;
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
