use fake_github::{FakeGitHub, Fault, LOGIN, TOKEN};
use pullwright_github::{Endpoints, GitHub};
use tokio::net::TcpListener;

use crate::{assert_fails, client, start, widgets};

#[tokio::test]
async fn a_lasting_fault_names_its_remedy_and_is_not_retried() {
    let (fake, _repo, github) = start().await;
    let elsewhere = github.endpoints().parse_issue("acme/gadgets#1").unwrap();

    assert_fails(
        github.thread(&widgets(9), None).await,
        "acme/widgets#9: the repository has no such issue",
    );
    assert_fails(
        github.thread(&elsewhere, None).await,
        "no such repository, or the token cannot see it",
    );
    assert_fails(
        client(&fake.url(), "expired")
            .thread(&widgets(9), None)
            .await,
        "set GITHUB_TOKEN",
    );
    fake.fail_next("POST", "/graphql", Fault::Status(403));
    assert_fails(github.thread(&widgets(9), None).await, "lacks a permission");
    assert_fails(
        client(&format!("{}/wrong", fake.url()), TOKEN)
            .login()
            .await,
        "check GITHUB_SERVER_URL",
    );
    assert_eq!(fake.requests().len(), 5);
}

#[tokio::test]
async fn a_pasted_token_is_trimmed_or_refused() {
    let (fake, _repo, _) = start().await;
    assert_eq!(
        client(&fake.url(), &format!("{TOKEN}\n"))
            .login()
            .await
            .unwrap(),
        LOGIN
    );
    for token in ["", "two\nlines", "“quoted”"] {
        let endpoints = Endpoints::new(fake.url().parse().unwrap(), None, None);
        assert_fails(GitHub::with_token(endpoints, token.into()), "GITHUB_TOKEN");
    }
}

#[tokio::test]
async fn a_read_outlasts_passing_faults() {
    let (fake, repo, github) = start().await;
    repo.issue(7, "alice", "Title", None);
    fake.fail_next("POST", "/graphql", Fault::Status(503));
    fake.fail_next("POST", "/graphql", Fault::RateLimit);

    assert_eq!(
        github
            .thread(&widgets(7), None)
            .await
            .unwrap()
            .title
            .sanitise_line(),
        "Title"
    );
    assert_eq!(fake.requests().len(), 3);
}

#[tokio::test]
async fn retries_end() {
    let (fake, _repo, github) = start().await;
    (0..10).for_each(|_| fake.fail_next("GET", "/user", Fault::Status(502)));
    let hangs_up = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let unreachable = client(&format!("http://{}", hangs_up.local_addr().unwrap()), TOKEN);
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });

    let (failing, unreachable) = tokio::join!(github.login(), unreachable.login());

    assert_fails(failing, "GitHub is failing (Bad Gateway): try again later");
    assert_fails(unreachable, "cannot reach GitHub at http://127.0.0.1:");
    assert_eq!(fake.requests().len(), 5);
}

#[tokio::test]
async fn the_token_does_not_follow_a_redirect_to_another_server() {
    let (fake, _repo, github) = start().await;
    let other = FakeGitHub::start().await;
    fake.fail_next(
        "GET",
        "/user",
        Fault::Redirect(format!("{}/api/v3/user", other.url())),
    );

    assert_fails(github.login().await, "307");
    assert!(other.requests().is_empty());
}
