import { useEffect, useState } from "react";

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

/** Text that outlives the tab. `key` must not change while the component lives. */
export function useStored(key: string, initial = "") {
  const [value, setValue] = useState(() => withStorage((storage) => storage.getItem(key)) ?? initial);
  function store(next: string) {
    setValue(next);
    withStorage((storage) => (next === initial ? storage.removeItem(key) : storage.setItem(key, next)));
  }
  return [value, store] as const;
}
