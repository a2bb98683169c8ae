import { useEffect, useState } from "react";
import type { Notice, Record as RunEvent } from "../protocol";
import { EMPTY, extend } from "./log";

/** Follows a run from its first event. After a lost connection it goes on from the last one seen. */
export function useAgentWebSocket(id: string) {
  const [log, setLog] = useState(EMPTY);
  /** Connections lost or refused since the last good one. */
  const [failures, setFailures] = useState(0);
  const [refusal, setRefusal] = useState<string>();

  useEffect(() => {
    let socket: WebSocket;
    let [current, after, failed, retryTimer, drawTimer] = [EMPTY, 0, 0, 0, 0];
    const arrived: RunEvent[] = [];

    function draw() {
      drawTimer = 0;
      current = extend(current, arrived.splice(0));
      setLog(current);
    }

    function receive({ data }: MessageEvent<string>) {
      const message = JSON.parse(data) as RunEvent | Notice;
      const seq = "seq" in message ? message.seq : null;
      if (message.type === "connected") {
        setFailures((failed = 0));
        setRefusal(undefined);
      } else if (message.type === "error" && !seq) {
        setRefusal(message.message);
      } else if (!seq || seq > after) {
        after = seq ?? after;
        arrived.push(message as RunEvent);
        drawTimer ||= window.setTimeout(draw, 30);
      }
    }

    function connect() {
      socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/agent/${id}?after=${after}`);
      socket.onmessage = receive;
      socket.onclose = () => {
        // What streamed meanwhile is not replayed, so the text would have a hole.
        current = { ...extend(current, arrived.splice(0)), streaming: "" };
        setLog(current);
        if (current.ending) return;
        setFailures(++failed);
        retryTimer = window.setTimeout(connect, Math.min(250 * 2 ** failed, 10_000) * (0.5 + Math.random() / 2));
      };
    }

    connect();
    return () => {
      socket.onclose = socket.onmessage = null;
      socket.close();
      clearTimeout(retryTimer);
      clearTimeout(drawTimer);
    };
  }, [id]);

  return { log, failures, refusal };
}
