import { useEffect, useRef, useState } from "react";
import { type Failure, PAUSE, post } from "../api";
import { useStoredValue } from "../hooks";
import type { Edits, RunDetail, StoredEdits } from "../protocol";

const NONE: Edits = {};
const TYPING_PAUSE = 300;

export type Editor = { edits: Edits; edit: (change: Edits) => void; failure?: Failure };

/** A person's edits to the words. They are stored with the run, and in the browser until that has worked. */
export function useEdits(run: RunDetail): Editor {
  const { run_id, can_act } = run;
  const [unsaved, setUnsaved] = useStoredValue(`${run_id} edits`, NONE);
  const [saved, setSaved] = useState(run.edits);
  const [failure, setFailure] = useState<Failure>();
  /** One save waits for the one before, so that older words cannot arrive last. */
  const lastSave = useRef(Promise.resolve());

  useEffect(() => {
    if (unsaved === NONE || !can_act) return;
    let isLatest = true;
    let timer = window.setTimeout(queueSave, TYPING_PAUSE);
    function queueSave() {
      lastSave.current = lastSave.current.then(save).catch(failed);
    }
    async function save() {
      setSaved(await post<StoredEdits>(`/api/runs/${run_id}/edits`, unsaved));
      setFailure(undefined);
      if (isLatest) setUnsaved(NONE);
    }
    function failed(cause: unknown) {
      setFailure(cause as Failure);
      if (isLatest && (cause as Failure).isPassing) timer = window.setTimeout(queueSave, PAUSE);
    }
    return () => {
      isLatest = false;
      clearTimeout(timer);
    };
  }, [run_id, can_act, unsaved, setUnsaved]);

  const stored = run.edits.version > saved.version ? run.edits : saved;
  return {
    edits: { ...stored.fields, ...unsaved },
    edit: (change) => setUnsaved({ ...unsaved, ...change }),
    failure,
  };
}
