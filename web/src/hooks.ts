import { useCallback, useEffect, useState } from "react";

/** The time, every `period` milliseconds. */
export function useNow(period: number) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setNow(Date.now()), period);
    return () => clearInterval(timer);
  }, [period]);
  return now;
}

/** `value`, once typing has paused. */
export function useSettled<T>(value: T) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 200);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** Storage can be full or forbidden, and the page works without it. */
export function withStorage<T>(act: (storage: Storage) => T) {
  try {
    return act(localStorage);
  } catch {
    return undefined;
  }
}

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller names what it stored
export function readStored<T>(key: string) {
  return withStorage((storage) => JSON.parse(storage.getItem(key) ?? "") as T);
}

export function writeStored(key: string, value: unknown) {
  withStorage((storage) =>
    value === undefined ? storage.removeItem(key) : storage.setItem(key, JSON.stringify(value)),
  );
}

/** A value that outlives the tab. `key` and `initial` must not change while the component lives. */
export function useStoredValue<T>(key: string, initial: T) {
  const [value, setValue] = useState(() => readStored<T>(key) ?? initial);
  const store = useCallback(
    (next: T) => {
      setValue(next);
      writeStored(key, next === initial ? undefined : next);
    },
    [key, initial],
  );
  return [value, store] as const;
}

/** Text that outlives the tab. `key` must not change while the component lives. */
export function useStored(key: string, initial = "") {
  const [value, setValue] = useState(() => withStorage((storage) => storage.getItem(key)) ?? initial);
  function store(next: string) {
    setValue(next);
    withStorage((storage) => (next === initial ? storage.removeItem(key) : storage.setItem(key, next)));
  }
  return [value, store] as const;
}

/** How often the person has come back to this window. */
export function useReturns() {
  const [returns, setReturns] = useState(0);
  useEffect(() => {
    const count = () => setReturns((before) => before + 1);
    addEventListener("focus", count);
    return () => removeEventListener("focus", count);
  }, []);
  return returns;
}

/**
 * Goes back to where the page was scrolled, once it `isLoaded`: the browser tries while it is still empty.
 * Returns the function that notes the position in the history.
 */
export function useKeptPosition(isLoaded: boolean) {
  useEffect(() => {
    const position = (history.state as { position?: number } | null)?.position;
    if (isLoaded && position) scrollTo(0, position);
  }, [isLoaded]);
  return () => history.replaceState({ position: scrollY }, "");
}
