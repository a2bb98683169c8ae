import { useEffect, useState } from "react";
import { RECONNECTED } from "../api";
import type { ClientMessage, Notice, Record as RunEvent } from "../protocol";
import { EMPTY, extend, withoutStreaming } from "./log";

/** How often the server is pinged. A connection that is silent from one ping to the next counts as lost. */
const PING_INTERVAL = 25_000;

/** Follows a run from its first event. After a lost connection it goes on from the last one seen. */
export function useAgentWebSocket(id: string) {
  const [journal, setJournal] = useState(EMPTY);
  /** Connections lost or refused since the last good one. */
  const [failures, setFailures] = useState(0);
  const [refusal, setRefusal] = useState<string>();

  useEffect(() => {
    let socket: WebSocket;
    let current = EMPTY;
    let after = 0;
    let failed = 0;
    let hasHeard = false;
    let retryTimer = 0;
    let drawTimer = 0;
    let pingTimer = 0;
    const arrived: RunEvent[] = [];

    function draw() {
      drawTimer = 0;
      current = extend(current, arrived.splice(0));
      setJournal(current);
    }

    function receive({ data }: MessageEvent<string>) {
      hasHeard = true;
      const message = JSON.parse(data) as RunEvent | Notice;
      if (message.type === "pong") return;
      const seq = "seq" in message ? message.seq : null;
      if (message.type === "connected") {
        if (failed > 0) dispatchEvent(new Event(RECONNECTED));
        failed = 0;
        setFailures(0);
        setRefusal(undefined);
      } else if (message.type === "error" && !seq) {
        setRefusal(message.message);
      } else if (!seq || seq > after) {
        after = seq ?? after;
        arrived.push(message as RunEvent);
        drawTimer ||= window.setTimeout(draw, 30);
      }
    }

    function ping() {
      if (!hasHeard) {
        reconnect();
        return;
      }
      hasHeard = false;
      socket.send(JSON.stringify({ type: "ping" } satisfies ClientMessage));
    }

    function connect() {
      hasHeard = false;
      socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/agent/${id}?after=${after}`);
      socket.onmessage = receive;
      socket.onclose = reconnect;
      pingTimer = window.setInterval(ping, PING_INTERVAL);
    }

    /** It waits for no `close` event, which a silent connection would be slow to give. */
    function disconnect() {
      socket.onclose = null;
      socket.onmessage = null;
      socket.close();
      clearInterval(pingTimer);
    }

    function reconnect() {
      disconnect();
      // What streamed meanwhile is not replayed, so the text would have a hole.
      current = withoutStreaming(extend(current, arrived.splice(0)));
      setJournal(current);
      if (current.progress.ending) return;
      failed += 1;
      setFailures(failed);
      retryTimer = window.setTimeout(connect, Math.min(250 * 2 ** failed, 10_000) * (0.5 + Math.random() / 2));
    }

    connect();
    return () => {
      disconnect();
      clearTimeout(retryTimer);
      clearTimeout(drawTimer);
    };
  }, [id]);

  return { journal, failures, refusal };
}
