import { useEffect, useState } from "react";
import { Link, Route, Switch, useLocation, useSearchParams } from "wouter";
import { post, SIGNED_OUT, useAction, useGet } from "./api";
import { withStorage } from "./hooks";
import logo from "./logo.svg";
import { NewRun } from "./pages/NewRun";
import { OverviewPage } from "./pages/OverviewPage";
import { Runs } from "./pages/Runs";
import { SetupPage } from "./pages/SetupPage";
import { SignIn, SignInError } from "./pages/SignIn";
import { Icon } from "./parts/Icon";
import { Alert, Blank, Pending } from "./parts/notices";
import type { Session } from "./protocol";
import { AgentPanel } from "./run/AgentPanel";

export function App() {
  const { data: session, error } = useGet<Session>("/auth/session");
  const [query] = useSearchParams();
  const [expired, setExpired] = useState(false);
  useEffect(() => {
    const expire = () => setExpired(true);
    addEventListener(SIGNED_OUT, expire);
    return () => removeEventListener(SIGNED_OUT, expire);
  }, []);

  // Someone else may be signed in where the operator comes back from making the App.
  const needsOperator = query.get("error") === "not_operator" && !session?.is_operator;
  if (session?.login && !expired && !needsOperator) return <SignedIn session={session} />;
  if (session) return <SignIn session={session} expired={expired} />;
  return (
    <main>
      <title>Pullwright</title>
      <Pending error={error} />
    </main>
  );
}

function SignedIn({ session }: { session: Session }) {
  const [path] = useLocation();
  const { act, error } = useAction();
  useEffect(() => {
    scrollTo(0, 0);
  }, [path]);
  async function signOut() {
    await post("/auth/logout");
    withStorage((storage) => storage.clear());
    location.assign("/");
  }
  const place = (href: string, name: string) => (
    <Link href={href} aria-current={path === href ? "page" : undefined}>
      {name}
    </Link>
  );
  return (
    <>
      <header className="bar">
        <Link href="/" className="brand" aria-label="Pullwright">
          <img src={logo} alt="" width={22} height={22} />
          <span className="wide">Pullwright</span>
        </Link>
        <nav aria-label="Main" className="grow">
          {place("/", "Runs")}
          {place("/new", "New run")}
          {session.is_operator && place("/overview", "Overview")}
          {session.is_operator && place("/setup", "Set-up")}
        </nav>
        <span className="muted wide">{session.login}</span>
        <button className="quiet" onClick={() => act(signOut)}>
          Sign out
        </button>
      </header>
      <main>
        {session.demo && <Alert tone="info">This is a demo. The model’s replies are recorded; the rest is real.</Alert>}
        <Alert>{error}</Alert>
        <SignInError />
        <Switch>
          <Route path="/">
            <Runs session={session} />
          </Route>
          <Route path="/new">
            <NewRun session={session} />
          </Route>
          <Route path="/overview">
            <OverviewPage />
          </Route>
          <Route path="/setup">
            <SetupPage />
          </Route>
          <Route path="/runs/:id">{({ id }) => <AgentPanel key={id} id={encodeURIComponent(id)} />}</Route>
          <Route>
            <title>Not found · Pullwright</title>
            <Blank icon={<Icon name="search" />} title="There is no such page">
              <Link href="/" className="button">
                See all runs
              </Link>
            </Blank>
          </Route>
        </Switch>
      </main>
    </>
  );
}
