use base64::prelude::{BASE64_STANDARD, Engine};
use fake_github::{APP_ID, BOT, Fault, IssuedToken, app_key};
use pullwright_github::{AppReport, GitHub, PERMISSIONS, is_lasting, outbound};

use crate::{assert_fails, endpoints, start_app, widgets};

#[tokio::test]
async fn a_key_is_read_however_it_was_pasted() {
    let (fake, _repo, _) = start_app().await;
    let pem = app_key();
    let der = BASE64_STANDARD
        .decode(String::from_iter(
            pem.lines().filter(|it| !it.contains('-')),
        ))
        .unwrap();
    let mut pkcs8 = hex::decode(format!(
        "3082{:04x}020100300d06092a864886f70d01010105000482{:04x}",
        der.len() + 22,
        der.len()
    ))
    .unwrap();
    pkcs8.extend(der);
    let label = "PRIVATE KEY";
    let pkcs8 = format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----",
        BASE64_STANDARD.encode(pkcs8)
    );

    for key in [
        pem.replace('\n', "\r\n"),
        pem.replace('\n', " "),
        format!("{pem:?}"),
        pkcs8,
    ] {
        let github = GitHub::as_app(endpoints(&fake.url()), APP_ID, key.as_str().into()).unwrap();
        assert_eq!(github.app_report().await.unwrap().slug, "pullwright");
        assert_eq!(
            outbound::plain(&key, None).trim_matches(['"', '\n', ' ', '\\', 'n']),
            "REDACTED"
        );
    }
    for key in ["", "/etc/app.pem", &pem[..500], &pem.replacen("MII", "", 1)] {
        assert_fails(
            GitHub::as_app(endpoints(&fake.url()), APP_ID, key.into()),
            "GITHUB_PRIVATE_KEY",
        );
    }
    assert_fails(
        GitHub::as_app(endpoints(&fake.url()), "", pem.as_str().into()),
        "GITHUB_APP_ID",
    );
    let another_app = GitHub::as_app(endpoints(&fake.url()), "1", pem.into()).unwrap();
    assert_fails(
        another_app.app_report().await,
        "check GITHUB_APP_ID, GITHUB_PRIVATE_KEY",
    );
}

#[test]
fn a_key_is_redacted_in_a_listing_but_its_mention_is_not() {
    let numbered: String = app_key()
        .lines()
        .enumerate()
        .map(|(n, line)| format!("{n:6}\t{line}\n"))
        .collect();
    assert_eq!(
        outbound::plain(&format!("{numbered}after"), None).trim(),
        "0\tREDACTED\nafter"
    );
    let code = format!(
        "if line == {:?} {{ parse() }}",
        app_key().lines().next().unwrap()
    );
    assert_eq!(outbound::plain(&code, None), code);
}

#[tokio::test]
async fn a_token_is_narrowed_shared_and_renewed() {
    let (fake, repo, github) = start_app().await;
    fake.grant("administration", "write");
    repo.issue(7, "alice", "Title", None);
    let read = async || github.patient().thread(&widgets(7), None).await.unwrap();

    tokio::join!(read(), read(), read());
    let permissions = PERMISSIONS
        .iter()
        .chain(&[("statuses", "read")])
        .map(|(name, level)| (name.to_string(), level.to_string()))
        .collect();
    assert_eq!(
        fake.tokens(),
        [IssuedToken {
            repositories: vec!["widgets".into()],
            permissions
        }]
    );

    fake.expire_tokens();
    fake.fail_next("POST", "/access_tokens", Fault::Status(502));
    read().await;
    assert_eq!(fake.tokens().len(), 2);
}

#[tokio::test]
async fn a_missing_permission_spoils_nothing_else_and_counts_once_granted() {
    let (fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("a", "b")]);
    repo.pull(8, "alice", "Title", "fix");
    fake.revoke("pull_requests");
    fake.grant("contents", "read");
    fake.unsubscribe("issues");

    assert!(!github.can_write(&widgets(8).repo, "alice").await.unwrap());
    assert_fails(
        github.pull_facts(&widgets(8)).await,
        "the GitHub App lacks a permission",
    );
    assert_eq!(
        github.app_report().await.unwrap(),
        AppReport {
            slug: "pullwright".into(),
            missing_permissions: vec!["contents: write".into(), "pull_requests: write".into()],
            missing_events: vec!["issues".into()],
            hears_statuses: true,
            writes_workflows: false,
        }
    );
    fake.grant("pull_requests", "write");
    assert_eq!(
        github.pull_facts(&widgets(8)).await.unwrap().head.as_str(),
        repo.git(&["rev-parse", "fix"])
    );
}

#[tokio::test]
async fn a_failed_look_up_is_neither_a_yes_nor_a_no() {
    let (fake, repo, github) = start_app().await;
    let can_write = async |login| github.can_write(&widgets(7).repo, login).await;
    for (role, may) in [
        ("admin", true),
        ("maintain", true),
        ("write", true),
        ("triage", false),
        ("none", false),
    ] {
        repo.collaborator("alice", role);
        assert_eq!(can_write("alice").await.unwrap(), may, "{role}");
    }
    assert!(!can_write("ghost").await.unwrap());
    assert!(!can_write("../maintainer").await.unwrap());

    (0..5).for_each(|_| fake.fail_next("GET", "/permission", Fault::Status(503)));
    assert!(!is_lasting(&can_write("maintainer").await.unwrap_err()));

    repo.uninstall();
    fake.expire_tokens();
    let error = can_write("maintainer").await.unwrap_err();
    assert!(is_lasting(&error));
    assert!(format!("{error:#}").contains("the GitHub App is not installed on acme/widgets"));
}

#[tokio::test]
async fn a_patient_client_outlasts_what_another_reports() {
    let (fake, _repo, github) = start_app().await;
    (0..5).for_each(|_| fake.fail_next("GET", "/installation", Fault::Status(503)));

    github.patient().git_token(&widgets(7).repo).await.unwrap();

    assert_eq!(fake.requests().len(), 7);
}

#[tokio::test]
async fn the_bot_is_looked_up_once_also_on_a_private_server() {
    let (fake, _repo, github) = start_app().await;
    fake.fail_next("GET", "/users/pullwright%5Bbot%5D", Fault::Status(401));

    let identity = github.bot_identity().await.unwrap();

    assert!(
        identity
            .email
            .ends_with("+pullwright[bot]@users.noreply.127.0.0.1"),
        "{identity}"
    );
    assert_eq!(
        Vec::from_iter(fake.tokens()[0].permissions.keys()),
        ["metadata"]
    );
    let requests = fake.requests();
    assert_eq!(github.login().await.unwrap(), BOT);
    assert_eq!(fake.requests(), requests);
}
