import { useState } from "react";
import { order, useAction } from "../api";
import { bound } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { ActionError, Alert } from "../parts/notices";
import type { Confirm, Proposed, Publishes, RunDetail } from "../protocol";
import { type Log, orderedAttempt } from "./log";
import type { Editor } from "./useEdits";
import { type Draft, draftOf, type Field, FIELDS } from "./words";
import { WordsView } from "./WordsView";

const VERBS: Partial<Record<Publishes, string>> = { commit: "Push the commit", local_branch: "Create the branch" };
/** GitHub's limit. */
const MAX_TITLE = 256;

type Editing = { proposed: Proposed; editor: Editor };
type Props = Editing & { run: RunDetail; leftOut: string[]; log: Log };

/** The words of a solution that this person can approve. It is no form, so that no key publishes from a field. */
export function Approval({ run, proposed, editor, leftOut, log }: Props) {
  const [isEditing, setEditing] = useState(false);
  const { act, busy, error } = useAction();
  const draft = draftOf(run, proposed, editor.edits);
  const publishes = run.publishes ?? "pull_request";
  const isPull = publishes === "pull_request";
  const confirm: Confirm = { ...draft.confirm, attempt: orderedAttempt(log) };
  const approve = () => order(`/api/runs/${run.run_id}/approve`, confirm, log.status?.seq);
  const follows = run.closes ? `The proof and “Closes #${run.closes}” follow` : "The proof follows";

  return (
    <>
      {isEditing ? (
        <Fields {...{ draft, proposed, editor }} hasBranch={publishes !== "commit"} />
      ) : (
        <WordsView words={draft.words} leftOut={leftOut} remark={isPull ? `${follows} this description.` : undefined} />
      )}
      {draft.clashes.map((field) => (
        <Clash key={field} field={field} mine={draft.typed[field]} {...{ proposed, editor }} />
      ))}
      <Alert tone="warning">
        {editor.failure && `Your edits are kept only in this browser so far. ${editor.failure.message}`}
      </Alert>
      <ActionError message={busy ? undefined : (error ?? log.fault)} />
      <div className="row actions">
        <button onClick={() => setEditing(!isEditing)}>
          <Icon name={isEditing ? "file" : "edit"} />
          {isEditing ? "Preview" : "Edit details"}
        </button>
        <span className="grow" />
        {isPull && (
          <label>
            <input
              type="checkbox"
              checked={draft.isDraftPull}
              onChange={() => editor.edit({ draft: !draft.isDraftPull })}
            />
            Draft
          </label>
        )}
        <button className="primary" disabled={busy || draft.clashes.length > 0} onClick={() => act(approve)}>
          <Icon name="pull" />
          {VERBS[publishes] ?? "Create pull request"}
        </button>
      </div>
    </>
  );
}

function Fields({ draft, proposed, editor, hasBranch }: Editing & { draft: Draft; hasBranch: boolean }) {
  function field(name: Field) {
    // Typing settles no clash: the person has yet to choose.
    const original = draft.clashes.includes(name) ? editor.edits[name]?.original : proposed[name];
    return bound(draft.typed[name], (text) => editor.edit({ [name]: { text, original } }));
  }
  return (
    <div className="stack">
      {draft.fields.includes("title") && (
        <>
          <label>
            {FIELDS.title}
            <input maxLength={MAX_TITLE} placeholder={proposed.title} {...field("title")} />
          </label>
          <label>
            {FIELDS.summary}
            <textarea rows={4} {...field("summary")} />
          </label>
        </>
      )}
      <div className="field">
        <label>
          {FIELDS.commit_message}
          <textarea rows={3} className="mono" readOnly={!!draft.pushedTo} {...field("commit_message")} />
        </label>
        {draft.pushedTo && (
          <small>
            The commit is on <code>{draft.pushedTo}</code> already. To give it another message, name another branch.
          </small>
        )}
      </div>
      {hasBranch && (
        <label>
          Branch
          <input
            className="mono"
            spellCheck={false}
            placeholder={proposed.branch ?? "Empty for the default name"}
            {...bound(editor.edits.branch ?? "", (branch) => editor.edit({ branch }))}
          />
        </label>
      )}
    </div>
  );
}

/** A field that the model has changed since the person did. */
function Clash({ field, mine, proposed, editor }: Editing & { field: Field; mine: string }) {
  const models = proposed[field];
  const choice = (text: string, label: string) => (
    <div className="card stack">
      <p className="verbatim grow">{text}</p>
      <button onClick={() => editor.edit({ [field]: { text, original: models } })}>{label}</button>
    </div>
  );
  return (
    <Alert tone="warning">
      <b>The model has changed the {FIELDS[field].toLowerCase()}, which you had edited. Choose one.</b>
      <div className="clash">
        {choice(mine, "Keep mine")}
        {choice(models, "Take the model’s")}
      </div>
    </Alert>
  );
}
