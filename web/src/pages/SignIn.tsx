import { useSearchParams } from "wouter";
import logo from "../logo.svg";
import { Alert } from "../parts/notices";
import type { Session } from "../protocol";

const ERRORS = new Map([
  ["denied", "You declined the request on GitHub, so you were not signed in."],
  ["expired", "That link has expired or was already used. Start again from this page."],
  ["not_allowed", "Your GitHub account is not allowed here. Ask the operator to add it to PULLWRIGHT_ALLOWED_USERS."],
  ["bad_token", "That is not the operator’s token. Use the link that the server printed when it started."],
  ["not_operator", "The App is made. Sign in as the operator now, so that its keys are stored."],
  ["github", "GitHub did not complete the request. Try again; the server’s log has the cause."],
  ["unavailable", "Sign-in with GitHub is not set up on this server. Use the operator’s link."],
]);

export function SignInError() {
  const [query] = useSearchParams();
  return <Alert>{ERRORS.get(query.get("error") ?? "")}</Alert>;
}

/** The page to show after signing in: this one with its filters, unless the link names another. */
function nextPage() {
  const query = new URLSearchParams(location.search);
  query.delete("error");
  const search = query.size > 0 ? `?${query.toString()}` : "";
  return query.get("next") ?? location.pathname + search + location.hash;
}

export function SignIn({ session, expired }: { session: Session; expired: boolean }) {
  const next = nextPage();
  return (
    <main className="sign-in">
      <title>Sign in · Pullwright</title>
      <img src={logo} alt="" width={44} height={44} />
      <h1>Sign in to Pullwright</h1>
      <p className="muted">From an issue to a pull request, with your approval.</p>
      {expired ? <Alert tone="warning">You were signed out. Sign in again to go on.</Alert> : <SignInError />}
      {session.github_sign_in && (
        <a
          className="button primary"
          href={`${session.sign_in_origin}/auth/github/login?next=${encodeURIComponent(next)}`}
        >
          Sign in with GitHub
        </a>
      )}
      <details open={!session.github_sign_in}>
        <summary className="muted">I operate this server</summary>
        <form action="/auth/token" className="card stack">
          <p className="muted">Open the link that the server printed when it started, or enter its token.</p>
          <input type="hidden" name="next" value={next} />
          <label>
            Operator’s token
            <input type="password" name="token" required autoComplete="current-password" />
          </label>
          <button>Sign in as operator</button>
        </form>
      </details>
    </main>
  );
}
