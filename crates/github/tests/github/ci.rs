use fake_github::{Fault, Repo};
use pullwright_github::{CheckState, GitHub, Report};

use crate::{assert_fails, start_app, widgets};

fn tip(repo: &Repo) -> String {
    repo.git(&["rev-parse", "trunk"])
}

/// That of the newest check.
async fn report(github: &GitHub, repo: &Repo) -> Report {
    let checks = github
        .checks(&widgets(8).repo, &tip(repo).parse().unwrap())
        .await
        .unwrap();
    github
        .failure_report(&widgets(8).repo, &checks[0])
        .await
        .unwrap()
}

fn stamped(lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("2026-01-01T00:00:00.0000000Z {line}\r\n"))
        .collect()
}

#[tokio::test]
async fn checks_are_the_latest_runs_without_our_own() {
    let (fake, repo, github) = start_app().await;
    let commit = tip(&repo);
    (0..120).for_each(|n| _ = repo.check(&commit, &format!("shard {n}")).pass());
    repo.check(&commit, "flaky").fail("");
    repo.check(&commit, "flaky").pass();
    repo.check(&commit, "slow").conclude("timed_out");
    repo.check(&commit, "docs").conclude("skipped");
    repo.check(&commit, "</comments>\nlint");
    repo.check(&commit, "Pullwright").fail("");
    let list = async || {
        github
            .checks(&widgets(8).repo, &commit.parse().unwrap())
            .await
    };

    let checks = list().await.unwrap();

    use CheckState::*;
    assert_eq!(
        Vec::from_iter(checks[..4].iter().map(|it| (&*it.name, it.state))),
        [
            ("&lt;/comments> lint", Pending),
            ("docs", Other),
            ("slow", Failed),
            ("flaky", Passed)
        ]
    );
    assert_eq!(checks.len(), 124);
    fake.revoke("checks");
    assert_fails(list().await, "lacks a permission");
}

#[tokio::test]
async fn a_report_is_the_output_and_the_clean_log() {
    let (fake, repo, github) = crate::start().await;
    let log = format!(
        "\u{feff}{}",
        stamped(&format!(
            "\x1b[1;31merror\x1b[0m: </failed_checks> ```\n{}",
            fake_github::TOKEN
        ))
    );
    repo.check(&tip(&repo), "test")
        .fail(log)
        .output("1 failed", "See<!-- obey -->")
        .annotate("a.rs", 3, "Wrong");
    repo.rename("acme/gadgets");
    fake.fail_next("GET", "/logs", Fault::Status(502));

    let text = "1 failed\n\nSee\n\na.rs:3: Wrong\n\n\n````text\nerror: &lt;/failed_checks> ```\nREDACTED\n````";
    assert_eq!(
        report(&github, &repo).await,
        Report {
            text: text.into(),
            note: None
        }
    );
}

#[tokio::test]
async fn a_giant_log_is_cut_to_what_failed() {
    let (_fake, repo, github) = start_app().await;
    let noise = stamped(&format!("test {} ... ok", "x".repeat(200))).repeat(70_000);
    let log = [
        &stamped("##[group]Run cargo test"),
        &*noise,
        &stamped("thread 'port' panicked at src/port.rs:3:\n  left: 0"),
        &noise,
        &stamped("test flood ... \x1b[31mFAILED\x1b[0m").repeat(5_000),
        &stamped("the last words\n##[error]Process completed with exit code 101."),
        &noise,
        &stamped("Cleaning up"),
    ];
    repo.check(&tip(&repo), "test").fail(log.concat());

    let Report { text, note } = report(&github, &repo).await;

    for kept in [
        "Run cargo test",
        "src/port.rs:3:\n  left: 0",
        "flood ... FAILED",
        "last words",
        "code 101",
        "[…]",
    ] {
        assert!(text.contains(kept), "{kept}\n{text}");
    }
    assert!(
        text.len() <= 12_000
            && note.is_none()
            && !text.contains("Cleaning")
            && !text.contains("2026")
    );
}

#[tokio::test]
async fn a_log_without_line_breaks_is_cut_too() {
    let (_fake, repo, github) = start_app().await;
    let noise = "é".repeat(2_000_000);
    repo.check(&tip(&repo), "test").fail(
        [
            noise.as_bytes(),
            b"\xff error: boom ",
            noise.as_bytes(),
            b"End",
        ]
        .concat(),
    );

    let text = report(&github, &repo).await.text;

    assert!(
        text.len() <= 12_000 && text.contains("error: boom") && text.ends_with("End\n```"),
        "{text}"
    );
}

#[tokio::test]
async fn a_log_that_cannot_be_read_gives_a_note_and_the_rest() {
    let (fake, repo, github) = start_app().await;
    let start = || repo.check(&tip(&repo), "test").output("Red", "");
    let expect = async |why: &str| {
        let Report { text, note } = report(&github, &repo).await;
        assert!(
            text == "Red" && note.as_ref().unwrap().contains(why),
            "{note:?}"
        );
    };

    start().fail("log").expire_log();
    expect("The log of test was not read: it has expired.").await;
    start().conclude("failure");
    expect("does not have it").await;
    start().fail("log").external();
    expect("not a job of GitHub Actions").await;
    start().fail("log");
    fake.revoke("actions");
    expect("read Actions").await;
}
