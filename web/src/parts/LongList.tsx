import { memo, type ReactNode, useEffect, useRef, useState } from "react";

const PIECE = 30;

type Props<T> = {
  items: T[];
  /** An item's likely height in pixels. */
  height: number;
  render: (item: T, index: number) => ReactNode;
  /** An item as plain text, by which the browser's Find reaches it before it is drawn. */
  text: (item: T) => string;
  /** Draws the end at once, for a list that grows while someone watches. */
  live?: boolean;
};

/** Draws each piece of a list when it first comes near the screen, so that length costs next to nothing. */
export function LongList<T>({ items, live, ...rest }: Props<T>) {
  return Array.from({ length: Math.ceil(items.length / PIECE) }, (_, index) => {
    const start = index * PIECE;
    const end = start + PIECE;
    return <Piece key={index} items={items.slice(start, end)} live={live && end >= items.length} {...rest} />;
  });
}

function Piece<T>({ items, height, render, text, live }: Props<T>) {
  const ref = useRef<HTMLDivElement>(null);
  const [drawn, setDrawn] = useState(live);
  useEffect(() => {
    if (drawn || !ref.current) return;
    const notice: IntersectionObserverCallback = (seen) => setDrawn(seen.some((it) => it.isIntersecting));
    const observer = new IntersectionObserver(notice, { rootMargin: "1500px" });
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, [drawn]);
  const size = items.length * height;
  if (!drawn) {
    return (
      <div ref={ref} className="undrawn" style={{ height: size, lineHeight: `${height}px` }}>
        <PlainText items={items} text={text as Plain["text"]} />
      </div>
    );
  }
  const offScreen = { contentVisibility: "auto", containIntrinsicHeight: `auto ${size}px` } as const;
  return <div style={live ? undefined : offScreen}>{items.map(render)}</div>;
}

type Plain = { items: unknown[]; text: (item: unknown) => string };

const areSame = ({ items: before }: Plain, { items: after }: Plain) =>
  before.length === after.length && before.every((item, index) => item === after[index]);

/** A line for each item. It can be megabytes, so it is not put together again each time the list grows. */
const PlainText = memo(function PlainText({ items, text }: Plain) {
  return items.map((item) => text(item).replaceAll("\n", " ")).join("\n");
}, areSame);
