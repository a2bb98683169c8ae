//! What the web app needs: signing in, access, lists, and creating the App.

use std::{collections::HashMap, sync::Arc};

use fake_github::{CLIENT_ID, CLIENT_SECRET, FakeGitHub, Fault};
use pullwright_github::{
    Access, GitHub, Grant, NewPull, OAuth, Tokens, User, is_signed_out, manifest,
};
use pullwright_protocol::RepoName;
use secrecy::SecretString;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded::Serializer};

use crate::{assert_fails, endpoints, start, start_app, widgets};

fn callback() -> Url {
    "https://pullwright.test/auth/github/callback"
        .parse()
        .unwrap()
}

fn oauth(fake: &FakeGitHub, secret: &str) -> OAuth {
    OAuth::new(endpoints(&fake.url()), CLIENT_ID.into(), secret.into()).unwrap()
}

/// Where GitHub sends a browser back to, and with which parameters. With `form`, it posts.
async fn visit(url: Url, form: Option<String>) -> (String, HashMap<String, String>) {
    let browser = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let browser = browser.build().unwrap();
    let request = match form {
        Some(form) => browser
            .post(url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form),
        None => browser.get(url),
    };
    let back: Url = request.send().await.unwrap().headers()["location"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    (
        back[..url::Position::AfterPath].into(),
        back.query_pairs().into_owned().collect(),
    )
}

const VERIFIER: &str = "an-invented-verifier-of-forty-three-letters";

async fn grant(fake: &FakeGitHub, login: &str) -> Grant {
    fake.sign_in_as(Some(login));
    let (_, back) = visit(
        oauth(fake, CLIENT_SECRET).begin(&callback(), "state", VERIFIER),
        None,
    )
    .await;
    oauth(fake, CLIENT_SECRET)
        .exchange(&back["code"], VERIFIER, &callback())
        .await
        .unwrap()
}

/// Refreshes its grant once GitHub has rejected it.
struct Session(OAuth, Mutex<(Grant, bool)>);

#[async_trait::async_trait]
impl Tokens for Session {
    async fn token(&self, _: Option<&RepoName>) -> anyhow::Result<SecretString> {
        let (grant, is_stale) = &mut *self.1.lock().await;
        if *is_stale {
            *grant = self
                .0
                .refresh(grant.refresh_token.as_ref().unwrap())
                .await?;
            *is_stale = false;
        }
        Ok(grant.access_token.as_str().into())
    }

    async fn forget(&self, _: Option<&RepoName>) -> bool {
        self.1.lock().await.1 = true;
        true
    }
}

async fn sign_in(fake: &FakeGitHub, login: &str) -> GitHub {
    let session = Session(
        oauth(fake, CLIENT_SECRET),
        Mutex::new((grant(fake, login).await, false)),
    );
    GitHub::with_tokens(endpoints(&fake.url()), Arc::new(session)).unwrap()
}

#[tokio::test]
async fn a_code_works_once_and_only_with_its_verifier() {
    let fake = FakeGitHub::start().await;
    let ours = oauth(&fake, CLIENT_SECRET);
    let impostor = oauth(&fake, "wrong");
    let begun = ours.begin(&callback(), "a&b", VERIFIER);
    let other = ours.begin(&callback(), "c", &VERIFIER.to_uppercase());
    let (place, back) = visit(begun, None).await;
    let (_, stolen) = visit(other.clone(), None).await;
    let exchange = async |oauth: &OAuth, code| oauth.exchange(code, VERIFIER, &callback()).await;

    assert_eq!(
        (place.as_str(), &*back["state"]),
        (callback().as_str(), "a&b")
    );
    assert_fails(exchange(&ours, &stolen["code"]).await, "sign in again");
    assert_fails(
        exchange(&impostor, &back["code"]).await,
        "GITHUB_CLIENT_SECRET",
    );
    assert!(
        exchange(&ours, &back["code"])
            .await
            .unwrap()
            .expires_at
            .is_some()
    );
    assert_fails(exchange(&ours, &back["code"]).await, "already used");
    fake.sign_in_as(None);
    assert_eq!(visit(other, None).await.1["error"], "access_denied");
}

#[tokio::test]
async fn a_sign_in_is_refreshed_until_it_is_revoked() {
    let fake = FakeGitHub::start().await;
    let github = sign_in(&fake, "alice").await;
    fake.expire_tokens();
    assert_eq!(github.user().await.unwrap().login, "alice");

    let old = grant(&fake, "bob").await;
    let refresh = async || {
        oauth(&fake, CLIENT_SECRET)
            .refresh(old.refresh_token.as_ref().unwrap())
            .await
    };
    refresh().await.unwrap();
    assert!(is_signed_out(&refresh().await.err().unwrap()));
    assert!(is_signed_out(
        &crate::client(&fake.url(), &old.access_token)
            .user()
            .await
            .unwrap_err()
    ));

    fake.fail_next("GET", "/user", Fault::Status(403));
    assert!(!is_signed_out(&github.user().await.unwrap_err()));
    fake.sign_out("alice");
    assert!(is_signed_out(
        &github.thread(&widgets(7), None).await.unwrap_err()
    ));
}

#[test]
fn any_name_makes_an_author() {
    for (name, author) in [
        (Some("Al <Ice>\n"), "Al Ice"),
        (Some(" . "), "alice"),
        (None, "alice"),
    ] {
        let user = User {
            id: 7,
            login: "alice".into(),
            name: name.map(Into::into),
        };
        let identity = user.identity(&endpoints("https://github.com"));
        assert_eq!(
            identity.to_string(),
            format!("{author} <7+alice@users.noreply.github.com>")
        );
    }
}

#[tokio::test]
async fn an_invitation_is_not_membership() {
    let fake = FakeGitHub::start().await;
    let github = sign_in(&fake, "alice").await;
    fake.member("acme", "alice");
    fake.invite("globex", "alice");
    fake.member("initech", "bob");

    for (organisation, is_member) in [
        ("Acme", true),
        ("globex", false),
        ("initech", false),
        ("x/../acme", false),
    ] {
        assert_eq!(
            github.is_member(organisation).await.unwrap(),
            is_member,
            "{organisation}"
        );
    }
    fake.fail_next("GET", "/orgs/acme", Fault::Status(403));
    assert_fails(github.is_member("acme").await, "let it read members");
}

#[tokio::test]
async fn a_person_does_what_their_role_allows() {
    let (fake, repo, _) = start().await;
    let github = sign_in(&fake, "alice").await;
    let name = widgets(7).repo;
    repo.commit("fix", "Fix", &[("a", "b")]);
    let pull = NewPull {
        repo: name.clone(),
        head_repo: None,
        head: "fix".into(),
        base: "trunk".into(),
        title: "Fix".into(),
        body: String::new(),
        draft: false,
        key: "run1".into(),
    };

    assert_eq!(github.access(&name).await.unwrap(), Access::Read);
    assert_fails(github.open_pull(&pull).await, "you need write access");
    repo.make_private();
    assert_eq!(github.access(&name).await.unwrap(), Access::None);
    repo.collaborator("alice", "write");
    assert_eq!(github.access(&name).await.unwrap(), Access::Write);
    github.open_pull(&pull).await.unwrap();
    assert_eq!(repo.pulls()[0].author, "alice");
    repo.rename("acme/gadgets");
    assert_eq!(
        github.default_branch(&name).await.unwrap(),
        ("acme/gadgets".parse().unwrap(), "trunk".into())
    );
}

#[tokio::test]
async fn repositories_are_the_writable_ones_and_the_latest_come_first() {
    let (fake, repo, app) = start_app().await;
    let gadgets = fake.repo("globex/gadgets", "main");
    let archive = fake.repo("acme/archive", "main");
    gadgets.commit("main", "Start", &[("a", "b")]);
    repo.fork("bob/widgets").collaborator("alice", "read");
    gadgets.collaborator("alice", "write");
    archive.collaborator("alice", "admin");
    archive.archive();
    let names = async |github: &GitHub| {
        Vec::from_iter(
            github
                .repositories()
                .await
                .unwrap()
                .iter()
                .map(RepoName::to_string),
        )
    };

    assert_eq!(
        names(&sign_in(&fake, "alice").await).await,
        ["globex/gadgets"]
    );
    assert_eq!(names(&app).await, ["globex/gadgets", "acme/widgets"]);
    repo.commit("trunk", "More", &[("a", "b")]);
    assert_eq!(names(&app).await, ["acme/widgets", "globex/gadgets"]);
    for (name, access) in [
        ("acme/widgets", Access::Write),
        ("acme/archive", Access::Read),
        ("bob/widgets", Access::None),
    ] {
        assert_eq!(
            app.access(&name.parse().unwrap()).await.unwrap(),
            access,
            "{name}"
        );
    }
}

#[tokio::test]
async fn open_issues_are_the_hundred_latest() {
    let (_fake, repo, github) = start().await;
    (1..=120).for_each(|number| _ = repo.issue(number, "alice", "Ti\u{200b}tle", None));
    repo.commit("fix", "Fix", &[("a", "b")]);
    repo.pull(121, "alice", "Title", "fix");
    repo.get(120).close();
    repo.get(1).comment("bob", "Still broken");

    let issues = github.open_issues(&widgets(7).repo).await.unwrap();

    assert_eq!(issues.len(), 100);
    let first = issues[..3]
        .iter()
        .map(|it| (it.number, it.title.as_str(), it.is_pull));
    assert_eq!(
        Vec::from_iter(first),
        [
            (1, "Title", false),
            (121, "Title", true),
            (119, "Title", false)
        ]
    );
}

#[tokio::test]
async fn the_manifest_makes_an_app_that_lacks_nothing() {
    let fake = FakeGitHub::start().await;
    let server = endpoints(&fake.url());
    let public = "https://pullwright.test/at/".parse().unwrap();
    let (url, manifest) = manifest::form(&server, &public, &owner("acme"), "a&b").unwrap();
    assert_eq!(url.path(), "/organizations/acme/settings/apps/new");
    assert_eq!(
        manifest["hook_attributes"]["url"],
        "https://pullwright.test/at/webhook"
    );

    let form = Serializer::new(String::new())
        .append_pair("manifest", &manifest.to_string())
        .finish();
    let (place, back) = visit(url, Some(form)).await;
    let app = manifest::convert(&server, &back["code"]).await.unwrap();

    assert_eq!(
        (place.as_str(), back["state"].as_str()),
        ("https://pullwright.test/at/setup/callback", "a&b")
    );
    for code in [&back["code"], "../../user"] {
        assert_fails(
            manifest::convert(&server, code).await,
            "start the set-up again",
        );
    }
    let report = GitHub::as_app(server, &app.id.to_string(), app.pem.into())
        .unwrap()
        .app_report()
        .await
        .unwrap();
    assert_eq!(
        (report.missing_permissions, report.missing_events),
        (vec![], vec![])
    );
}

#[test]
fn an_app_for_a_laptop_has_no_webhook() {
    let form = |name| {
        manifest::form(
            &endpoints("https://github.com"),
            &"http://localhost:8080".parse().unwrap(),
            &owner(name),
            "s",
        )
    };
    let (url, manifest) = form(" ").unwrap();

    assert_eq!(url.as_str(), "https://github.com/settings/apps/new?state=s");
    assert_eq!(
        manifest["callback_urls"][0],
        "http://localhost:8080/auth/github/callback"
    );
    assert_eq!(manifest.get("hook_attributes"), None);
    assert_fails(form("../acme"), "not an organisation's name");
}

fn owner(organisation: &str) -> pullwright_protocol::api::AppOwner {
    pullwright_protocol::api::AppOwner {
        organisation: Some(organisation.into()),
        public: None,
    }
}

#[test]
fn only_a_companys_own_server_reaches_a_private_address() {
    for (address, from_github, from_company) in [
        ("https://pullwright.example.com", true, true),
        ("http://192.168.1.5:3000", false, true),
        ("http://100.101.1.5", false, true),
        ("http://[fd00::1]", false, true),
        ("http://box:3000", false, true),
        ("http://box.local", false, true),
        ("http://127.0.0.2", false, false),
    ] {
        let reaches = |server| manifest::can_reach(&endpoints(server), &address.parse().unwrap());
        assert_eq!(
            (
                reaches("https://github.com"),
                reaches("https://git.example.com")
            ),
            (from_github, from_company),
            "{address}"
        );
    }
}
