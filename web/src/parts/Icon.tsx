const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const PAGE = "M3.5 1.75h5.5l3.5 3.5v9h-9z";

const PATHS = {
  queued: RING,
  working: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  waiting: `${RING}M6.5 6v4M9.5 6v4`,
  done: `${RING}M5.5 8.2l1.8 1.8l3.2-3.7`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  info: `${RING}M8 7.5v3.5M8 5v.1`,
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  chevron: "M6 4l4 4l-4 4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5l3.5 3.5",
  terminal: "M3 4.5l3.5 3.5l-3.5 3.5M8.5 12h4.5",
  file: `${PAGE}M6 8h4M6 11h4`,
  edit: "M2.5 13.5l.7-3.2l7.8-7.8l2.5 2.5l-7.8 7.8zM9.5 4l2.5 2.5",
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.5 4h.1M2.5 8h.1M2.5 12h.1",
  pull: "M4 5.5v5M4 2a1.75 1.75 0 1 0 .01 0M4 10.5a1.75 1.75 0 1 0 .01 0M12 10.5a1.75 1.75 0 1 0 .01 0M12 10.5v-4.5a2 2 0 0 0-2-2h-1.5",
  added: `${PAGE}M6 9h4M8 7v4`,
  deleted: `${PAGE}M6 9h4`,
  modified: `${PAGE}M6 7h4M8 5v4M6 11.5h4`,
  renamed: `${PAGE}M5.5 9h4.5M8.5 7l2 2l-2 2`,
};

export type IconName = keyof typeof PATHS;

/** Without a label it is decoration. */
export function Icon({ name, label }: { name: IconName; label?: string }) {
  return (
    <svg className={`icon is-${name}`} viewBox="0 0 16 16" role="img" aria-label={label} aria-hidden={!label}>
      <path d={PATHS[name]} />
    </svg>
  );
}
