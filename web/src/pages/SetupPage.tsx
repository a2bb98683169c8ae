import { useEffect, useRef, useState } from "react";
import { post, useAction, useGet } from "../api";
import { bound, submitting } from "../parts/forms";
import { Icon } from "../parts/Icon";
import { Markdown, Outside } from "../parts/Markdown";
import { Alert, Pending } from "../parts/notices";
import type { AppForm, AppOwner, Setup } from "../protocol";

const ICONS = { good: "done", absent: "queued", faulty: "failed" } as const;
/** The checks start a sandbox, whose image may have to be fetched first. */
const CHECKS_PATIENCE = 600_000;

export function SetupPage() {
  const [version, setVersion] = useState(0);
  const { data, error } = useGet<Setup>("/api/setup", { version, patience: CHECKS_PATIENCE });
  return (
    <div className="page narrow stack">
      <title>Set-up · Pullwright</title>
      <div className="row">
        <h1 className="grow">Set-up</h1>
        {data && <button onClick={() => setVersion(version + 1)}>Check again</button>}
      </div>
      {!data || error ? (
        <Pending error={error} />
      ) : (
        <>
          <section className="card rows">
            <h2>This server</h2>
            {data.findings.map(({ part, health, message }, index) => (
              <div key={index} className="finding">
                <Icon name={ICONS[health]} label={health} />
                <b>{part.replace("github", "GitHub")}</b>
                <Markdown text={message} />
              </div>
            ))}
          </section>
          <section className="card stack">
            <h2>GitHub App</h2>
            {data.has_app ? (
              <p>The App is connected. It works in the repositories where it is installed.</p>
            ) : (
              <CreateApp setup={data} />
            )}
            {data.install_url && (
              <p>
                <Outside href={data.install_url} className="button primary">
                  Install the App
                </Outside>
              </p>
            )}
            {data.has_app && data.can_make_app && (
              <details>
                <summary>Replace the App</summary>
                <div className="stack">
                  <p>
                    This one works until the new one is made. Then install that, and delete this one on GitHub. Everyone
                    signs in again.
                  </p>
                  <CreateApp setup={data} />
                </div>
              </details>
            )}
          </section>
        </>
      )}
    </div>
  );
}

/** Who will be able to install an App, and to sign in with it. */
function audience(organisation: string, isPublic: boolean): string {
  if (isPublic) {
    return "Any account can install it. It serves only its owner and those in `PULLWRIGHT_ALLOWED_OWNERS`, and only those in `PULLWRIGHT_ALLOWED_USERS` can sign in.";
  }
  return organisation
    ? "It can be installed only on that organisation, and only its members can sign in."
    : "It can be installed only on your personal account, and only you can sign in. For a team, name its organisation.";
}

function CreateApp({ setup: { public_url: url, gets_webhook } }: { setup: Setup }) {
  const [isPublic, setPublic] = useState(false);
  const [organisation, setOrganisation] = useState("");
  const [form, setForm] = useState<AppForm>();
  const { act, busy, error } = useAction();
  // GitHub takes a manifest only from a form that the browser itself posts.
  const toGitHub = useRef<HTMLFormElement>(null);
  useEffect(() => toGitHub.current?.submit(), [form]);
  async function create() {
    const owner: AppOwner = { organisation: organisation.trim() || undefined, public: isPublic };
    setForm(await post<AppForm>("/api/setup/app", owner));
  }
  // GitHub hands the App's keys to that address, and only to a browser that began there.
  if (location.origin !== url) {
    return (
      <Alert tone="warning">
        An App is made at this server’s public address. <a href={`${url}/setup`}>Go on at {url}</a>, or change{" "}
        <code>PULLWRIGHT_PUBLIC_URL</code> if that is wrong.
      </Alert>
    );
  }
  return (
    <>
      <p className="muted">
        An App lets people sign in with GitHub, and start runs from a comment. Its keys are stored here, encrypted. For
        comments to arrive, GitHub must reach <code>{url}</code>; <code>PULLWRIGHT_PUBLIC_URL</code> changes that
        address.
      </p>
      <form className="stack" {...submitting(() => act(create))}>
        <label>
          Organisation (optional)
          <input placeholder="Empty for your personal account" {...bound(organisation, setOrganisation)} />
        </label>
        <label className="row">
          <input type="checkbox" checked={isPublic} onChange={() => setPublic(!isPublic)} />
          Public, for several organisations or outside collaborators
        </label>
        <Markdown text={audience(organisation.trim(), isPublic)} />
        <Alert tone="warning">
          {!gets_webhook &&
            "GitHub cannot reach that address, so the App gets no webhook, and comments will start nothing. Set a public address first, or replace the App later."}
        </Alert>
        <Alert>{error}</Alert>
        <p>
          <button className="primary" disabled={busy}>
            Create the App on GitHub
          </button>
        </p>
      </form>
      {form && (
        <form ref={toGitHub} method="post" action={form.url} hidden>
          <input type="hidden" name="manifest" value={form.manifest} />
        </form>
      )}
    </>
  );
}
