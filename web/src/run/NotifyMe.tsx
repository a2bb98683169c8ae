import { useEffect, useRef, useState } from "react";
import { useStoredValue } from "../hooks";
import type { RunDetail, State } from "../protocol";
import type { Log } from "./log";
import { standingOf } from "./standing";

const WORTH_TELLING: State[] = ["waiting", "done", "failed"];

/** Offers a notification for when the run waits or ends while the person is elsewhere. */
export function NotifyMe({ run: { run_id, state, title }, log }: { run: RunDetail; log: Log }) {
  // It takes https or localhost.
  const isOffered = "Notification" in window && isSecureContext;
  const [isWanted, setWanted] = useStoredValue<boolean>("notify", false);
  const [permission, setPermission] = useState(isOffered ? Notification.permission : "denied");
  const isOn = isWanted && permission === "granted";

  // Each wait is news, however soon it follows the last. One that a replay passes through is not the run's state.
  const isWorthTelling = WORTH_TELLING.includes(state) && log.state === state;
  const news = isWorthTelling ? (log.ending ?? log.status)?.seq : undefined;
  const heading = standingOf(log);
  const told = useRef(news);
  useEffect(() => {
    if (!news || news === told.current) return;
    told.current = news;
    // A tag that came before would replace its notification with no alert. Two tabs on one run share it.
    if (isOn && !document.hasFocus()) return notify(heading, title, `${run_id} ${news}`);
  }, [news, isOn, heading, title, run_id]);

  function toggle() {
    setWanted(!isOn);
    if (!isOn) void Notification.requestPermission().then(setPermission);
  }
  if (!isOffered || log.ending) return null;
  return (
    <div className="more">
      <label>
        <input type="checkbox" checked={isOn} onChange={toggle} />
        Notify me when it needs me
      </label>
      {isWanted && permission === "denied" && <small>Allow this site’s notifications in your browser first.</small>}
    </div>
  );
}

/** Returns the function that takes it back, for when the run has moved on. */
function notify(heading: string, body: string, tag: string) {
  try {
    const notification = new Notification(heading, { body, tag });
    notification.onclick = () => focus();
    return () => notification.close();
  } catch {
    // A phone's browser leaves them to service workers. The tab's title still tells.
    return undefined;
  }
}
