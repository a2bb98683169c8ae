import { useEffect, useState } from "react";
import { readStored, writeStored } from "./hooks";
import type { Problem } from "./protocol";

/** Dispatched on the window when the server no longer knows this person. */
export const SIGNED_OUT = "signed-out";
/** Dispatched on the window when a lost connection is back. */
export const RECONNECTED = "reconnected";
const MAX_BYTES = 1_000_000;
export const PAUSE = 5000;
/** How long an answer may take, in milliseconds. A silent connection would otherwise be waited on for minutes. */
const PATIENCE = 30_000;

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

async function fetchWhole(path: string, init: RequestInit, patience: number) {
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), patience);
  try {
    const response = await fetch(path, { ...init, signal: waiting.signal });
    return { response, text: await response.text() };
  } catch {
    throw new Failure("The server cannot be reached. Check your connection.");
  } finally {
    clearTimeout(timer);
  }
}

/** A proxy's error is not JSON, and some answers have no body. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

async function request<T>(path: string, init: RequestInit, patience = PATIENCE): Promise<T> {
  const { response, text } = await fetchWhole(path, init, patience);
  const body = parsed(text);
  if (response.ok) return body as T;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const message = (body as Problem | undefined)?.message ?? `The server answered with status ${response.status}.`;
  throw new Failure(
    response.status === 503 ? `The server is unavailable for now. ${message}` : message,
    response.status,
  );
}

export async function post<T>(path: string, value: object = {}, headers: Record<string, string> = {}) {
  const body = new Blob([JSON.stringify(value)], { type: "application/json" });
  // A server that refuses an upload halfway looks like a lost connection.
  if (body.size > MAX_BYTES) throw new Failure("That is over 1 MB. Shorten it, then send it again.", 413);
  return request<T>(path, { method: "POST", body, headers });
}

type Sending = { body: string; key: string };
/** The last order to each path that is not known to have arrived. Storage has them too, for after a reload. */
const unconfirmed = new Map<string, Sending>();

/**
 * Posts an order. Where the reply is lost and the same is sent again, it has the same key, and acts once.
 * On another `occasion`, such as a later wait for approval, the same words are a new order.
 */
export const order = <T>(path: string, value: object = {}, occasion?: unknown) =>
  orderOnce<T>(path, value, [value, occasion]);

/** As `order`, where two orders are the same if their `identity` is. */
export async function orderOnce<T>(path: string, value: object, identity: unknown) {
  const body = JSON.stringify(identity);
  const earlier = unconfirmed.get(path) ?? readStored<Sending>(`order ${path}`);
  // `randomUUID` exists only on https and localhost.
  const key = earlier?.body === body ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  unconfirmed.set(path, { body, key });
  writeStored(`order ${path}`, { body, key });
  const reply = await post<T>(path, value, { "idempotency-key": key });
  forgetOrder(path);
  return reply;
}

/** Makes the next order to `path` a new one, whatever its words. */
export function forgetOrder(path: string) {
  unconfirmed.delete(path);
  writeStored(`order ${path}`, undefined);
}

type Loading = { version?: unknown; poll?: boolean; patience?: number };

/**
 * Loads `path`, and again when `version` changes, after a passing failure, and for ever with `poll`.
 * The last data stays meanwhile, so nothing flickers. `source` is the path that it came from.
 */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller names the reply's type
export function useGet<T>(path: string | null, { version, poll, patience }: Loading = {}) {
  const [result, setResult] = useState<{ data?: T; source?: string; error?: Failure }>({});
  useEffect(() => {
    if (!path) return;
    let wanted = true;
    let timer = 0;
    const load = () =>
      void request<T>(path, {}, patience).then(
        (data) => settle({ data, source: path }),
        (error: unknown) => settle({ error: error as Failure }),
      );
    function settle(next: typeof result) {
      if (!wanted) return;
      setResult(({ data, source }) => ({ data, source, ...next }));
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
  }, [path, version, poll, patience]);
  return result;
}

/** The progress and the failure of something that a person asked for. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<Error>();
  useEffect(() => {
    if (!(failure instanceof Failure && failure.isPassing)) return;
    const clear = () => setFailure(undefined);
    addEventListener(RECONNECTED, clear);
    return () => removeEventListener(RECONNECTED, clear);
  }, [failure]);
  function act(work: () => Promise<unknown>) {
    if (busy) return;
    setBusy(true);
    setFailure(undefined);
    work()
      .catch((cause: unknown) => setFailure(cause as Error))
      .finally(() => setBusy(false));
  }
  return { busy, error: failure?.message, act };
}
