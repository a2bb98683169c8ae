import { type ReactNode, useEffect, useRef } from "react";
import type { Failure } from "../api";
import { Icon } from "./Icon";

const ICONS = { bad: "failed", warning: "warning", info: "info", good: "done" } as const;
const RETRYING = "This page keeps trying.";

/** Shows nothing when it has nothing to say. */
export function Alert({ tone = "bad", children }: { tone?: keyof typeof ICONS; children: ReactNode }) {
  if (!children) return null;
  return (
    <div className={`alert ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={ICONS[tone]} />
      <div className="grow">{children}</div>
    </div>
  );
}

/** Why an action failed. It stands by its button, and comes into view. */
export function ActionError({ message }: { message?: string }) {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    ref.current?.scrollIntoView({ block: "nearest" });
  }, [message]);
  if (!message) return null;
  return (
    <div ref={ref} className="action-error">
      <Alert>
        <p className="verbatim">{message}</p>
      </Alert>
    </div>
  );
}

export function Blank({ icon, title, children }: { icon: ReactNode; title: string; children: ReactNode }) {
  return (
    <div className="blank">
      {icon}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Why data did not come, on a page that is of use without it. */
export function LoadWarning({ error }: { error?: Failure }) {
  if (!error) return null;
  return (
    <Alert tone="warning">
      <p>{error.message}</p>
      {error.isPassing && <small>{RETRYING}</small>}
    </Alert>
  );
}

/** Stands in for data that is on its way, or that did not come. */
export function Pending({ error }: { error?: Failure }) {
  if (!error)
    return (
      <div className="skeleton" role="status" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  const title = { 403: "You have no access to this", 404: "Nothing is here" }[error.status];
  return (
    <Blank icon={<Icon name="warning" />} title={title ?? "This did not load"}>
      <p role="alert">{error.message}</p>
      {error.isPassing && <p>{RETRYING}</p>}
    </Blank>
  );
}
