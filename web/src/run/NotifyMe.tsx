import { useEffect, useRef, useState } from "react";
import { STATES } from "../format";
import { useStoredValue } from "../hooks";
import type { RunDetail, State } from "../protocol";

const WORTH_TELLING: State[] = ["waiting", "done", "failed"];

/** Offers a notification for when the run waits or ends while the person is elsewhere. */
export function NotifyMe({ run: { run_id, state, title } }: { run: RunDetail }) {
  // It takes https or localhost.
  const isOffered = "Notification" in window && isSecureContext;
  const [isWanted, setWanted] = useStoredValue<boolean>("notify", false);
  const [permission, setPermission] = useState(isOffered ? Notification.permission : "denied");
  const isOn = isWanted && permission === "granted";

  const told = useRef(state);
  useEffect(() => {
    const isNews = told.current !== state && WORTH_TELLING.includes(state);
    told.current = state;
    if (isNews && isOn && !document.hasFocus()) notify(STATES[state], title, run_id);
  }, [state, isOn, title, run_id]);

  function toggle() {
    setWanted(!isOn);
    if (!isOn) void Notification.requestPermission().then(setPermission);
  }
  if (!isOffered || state === "done" || state === "failed" || state === "cancelled") return null;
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

function notify(heading: string, body: string, tag: string) {
  try {
    new Notification(heading, { body, tag }).onclick = () => focus();
  } catch {
    // A phone's browser leaves them to service workers. The tab's title still tells.
  }
}
