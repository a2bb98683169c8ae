use std::collections::HashMap;

use fake_github::{BOT, FakeGitHub, Fault, Issue, LOGIN, Repo, ReviewComment};
use pullwright_github::{DiffLines, Fingerprints, GitHub};
use pullwright_protocol::{Review, ReviewFinding};
use serde_json::json;

use crate::{assert_fails, start, start_app, trigger, widgets};

/// Number 8, which changes lines 10 and 30 of forty.
fn pull(repo: &Repo) -> Issue {
    let file: String = (1..=40).map(|n| format!("line {n}\n")).collect();
    repo.commit("trunk", "Add ports", &[("port.rs", &file)]);
    repo.commit(
        "fix",
        "Fix",
        &[(
            "port.rs",
            &file.replace("line 10", "ten").replace("line 30", "thirty"),
        )],
    );
    repo.pull(8, "alice", "Title", "fix")
}

fn diff() -> DiffLines {
    DiffLines(HashMap::from([("port.rs".into(), vec![7..=13, 27..=33])]))
}

fn finding(line: u32, body: &str) -> ReviewFinding {
    ReviewFinding {
        path: "port.rs".into(),
        line,
        start_line: None,
        body: body.into(),
        suggestion: None,
    }
}

fn suggesting(start_line: u32, line: u32, code: &str) -> ReviewFinding {
    ReviewFinding {
        start_line: Some(start_line),
        suggestion: Some(code.into()),
        ..finding(line, "Try")
    }
}

fn review(findings: impl Into<Vec<ReviewFinding>>) -> Review {
    Review {
        summary: "Nearly, @alice.".into(),
        findings: findings.into(),
    }
}

async fn post(github: &GitHub, key: &str, commit: &str, review: &Review) -> anyhow::Result<String> {
    github
        .post_review(
            &widgets(8),
            key,
            &commit.parse().unwrap(),
            review,
            &diff(),
            "Footer",
        )
        .await
}

fn writes(fake: &FakeGitHub) -> usize {
    fake.requests()
        .iter()
        .filter(|it| it.starts_with("POST") && it.ends_with("/reviews"))
        .count()
}

#[tokio::test]
async fn a_review_is_posted_once_on_the_commit_that_was_read() {
    for ((fake, repo, github), us) in [(start_app().await, BOT), (start().await, LOGIN)] {
        let pull = pull(&repo);
        let read = pull.head();
        repo.commit("fix", "Move on", &[("other.rs", "x\n")]);
        pull.review("other[bot]", "COMMENTED", "<!-- pullwright k -->\nForged");
        fake.fail_next("POST", "/reviews", Fault::LostReply);
        let review = review([finding(10, "/code fix it")]);

        let url = post(&github, "k", &read, &review).await.unwrap();

        assert_eq!(post(&github, "k", &read, &review).await.unwrap(), url);
        assert!(url.starts_with(&format!("{}#pullrequestreview-", pull.url())));
        let [_, ours] = &pull.reviews()[..] else {
            panic!()
        };
        assert_eq!(
            (&*ours.author, &*ours.state, &ours.commit),
            (us, "COMMENTED", &read)
        );
        assert!(
            ours.body.ends_with(" -->\nNearly, `@alice`.\n\nFooter"),
            "{}",
            ours.body
        );
        assert_eq!(trigger(&pull.review_at(1).delivery()), None);
        assert_eq!(trigger(&pull.threads()[0].first().delivery()), None);
    }
}

#[tokio::test]
async fn suggestions_can_be_applied_and_strays_move_to_the_body() {
    let (fake, repo, github) = start_app().await;
    let pull = pull(&repo);
    let findings = [
        suggesting(9, 11, "\t@a <b> ```\n"),
        suggesting(30, 31, "x\n/deploy now"),
        suggesting(7, 7, fake_github::TOKEN),
        suggesting(8, 8, &"x".repeat(70_000)),
        suggesting(13, 27, "across"),
        finding(20, "Between"),
        ReviewFinding {
            path: "a`\n@b".into(),
            ..finding(0, "Elsewhere")
        },
    ];

    post(&github, "k", &pull.head(), &review(findings))
        .await
        .unwrap();

    let comment = |start_line, line, text: &str| ReviewComment {
        path: "port.rs".into(),
        start_line,
        line,
        body: format!("<!-- pullwright finding -->\nTry\n\n{text}"),
    };
    let posted = &pull.reviews()[0];
    assert_eq!(
        posted.comments,
        [
            comment(Some(9), 11, "````suggestion\n\t@a <b> ```\n````"),
            comment(Some(30), 31, " ```suggestion\n x\n /deploy now\n ```"),
            comment(None, 7, "Suggestion:\n\n```\nREDACTED\n```"),
            comment(None, 8, "*The suggestion is too long to show.*"),
        ]
    );
    let moved = "**`port.rs:13-27`**\n\nTry\n\nSuggestion:\n\n```\nacross\n```\n\n\
        **`port.rs:20`**\n\nBetween\n\n**`a' @b:0`**\n\nElsewhere\n\nFooter";
    assert!(posted.body.ends_with(moved), "{}", posted.body);
    assert_eq!(writes(&fake), 1);
}

#[tokio::test]
async fn a_refused_line_or_commit_does_not_cost_the_review() {
    let (_fake, repo, github) = start_app().await;
    let pull = pull(&repo);
    let read = pull.head();
    let review = review([finding(10, "Inside"), finding(20, "Outside")]);
    let wrong = DiffLines(HashMap::from([("port.rs".into(), vec![1..=40])]));
    github
        .post_review(
            &widgets(8),
            "a",
            &read.parse().unwrap(),
            &review,
            &wrong,
            "",
        )
        .await
        .unwrap();
    repo.force_push(
        "fix",
        &repo.commit("other", "Start over", &[("new.rs", "x\n")]),
    );
    post(&github, "b", &read, &review).await.unwrap();

    let reviews = pull.reviews();
    assert!(
        reviews
            .iter()
            .all(|it| it.comments.is_empty() && it.body.contains("port.rs:10`**\n\nInside"))
    );
    assert_eq!(
        [&reviews[0].commit, &reviews[1].commit],
        [&read, &pull.head()]
    );
    assert!(
        reviews[1]
            .body
            .contains(&format!("a review of commit {read}"))
    );
    let seen = github
        .thread(&widgets(8), None)
        .await
        .unwrap()
        .pull
        .unwrap();
    assert_eq!(seen.last_reviewed().unwrap().as_str(), read);

    pull.lock();
    assert_fails(
        post(&github, "c", &read, &review).await,
        "lock prevents review",
    );
}

#[tokio::test]
async fn a_giant_review_fits_and_what_was_left_out_may_come_again() {
    let (_fake, repo, github) = start_app().await;
    let pull = pull(&repo);
    let mut findings: Vec<_> = (0..50)
        .map(|n| {
            finding(
                if n < 10 { 10 } else { 20 },
                &format!("{n} {}", "é".repeat(2000)),
            )
        })
        .collect();
    findings[0].body = "word ".repeat(20_000);
    let review = Review {
        summary: "é".repeat(70_000),
        findings,
    };

    post(&github, "k", &pull.head(), &review).await.unwrap();

    let seen = github
        .thread(&widgets(8), None)
        .await
        .unwrap()
        .pull
        .unwrap();
    let posted = &pull.reviews()[0];
    let left_out = seen.fingerprints().without_repeats(review).findings.len();
    assert_eq!(posted.comments.len(), 10);
    assert!(
        posted
            .body
            .ends_with(&format!("left out for length: {left_out}.*\n\nFooter"))
    );
    assert!(seen.earlier_findings().len() <= 12_000);
}

#[tokio::test]
async fn a_second_review_repeats_nothing_and_a_stranger_cannot_silence_it() {
    let (fake, repo, github) = start_app().await;
    let pull = pull(&repo);
    let read = async || {
        github
            .thread(&widgets(8), None)
            .await
            .unwrap()
            .pull
            .unwrap()
    };
    let mallory = crate::client(&fake.url(), &fake.token_of("mallory"));
    post(
        &mallory,
        "k",
        &pull.head(),
        &review([finding(10, "A back door")]),
    )
    .await
    .unwrap();
    assert_eq!(
        (
            read().await.last_reviewed(),
            &*read().await.earlier_findings()
        ),
        (None, "")
    );

    let first = pull.head();
    post(
        &github,
        "k",
        &first,
        &review([finding(10, "Off by one"), finding(20, "Unused")]),
    )
    .await
    .unwrap();
    repo.commit("fix", "Move on", &[("other.rs", "x\n")]);

    let seen = read().await;
    let new = [
        finding(10, "A back door"),
        ReviewFinding {
            path: "other.rs".into(),
            ..finding(1, "Unused")
        },
    ];
    let second = review(
        [
            &[finding(12, "off  by\nONE"), finding(21, "Unused ")],
            &new[..],
        ]
        .concat(),
    );
    let stored: Fingerprints = serde_json::from_value(json!(seen.fingerprints())).unwrap();
    assert_eq!(stored.without_repeats(second.clone()), review(new.clone()));
    assert_eq!(seen.fingerprints().without_repeats(second), review(new));
    assert_eq!(seen.last_reviewed().unwrap().as_str(), first);
    assert_eq!(
        seen.earlier_findings(),
        format!(
            "(review of {first}) Nearly, `@alice`.\n\n**`port.rs:20`**\n\nUnused\n\nFooter\n\n(on port.rs:10) Off by one"
        )
    );
}

#[tokio::test]
async fn our_finding_is_an_open_thread_once_a_person_replies() {
    let (_fake, repo, github) = start_app().await;
    let pull = pull(&repo);
    let findings = [
        finding(10, "Answered"),
        finding(11, "Ignored"),
        finding(12, "Echoed"),
    ];
    post(&github, "k", &pull.head(), &review(findings))
        .await
        .unwrap();
    let threads = pull.threads();
    threads[0].reply("alice", "Do that");
    threads[2].reply("other[bot]", "Beep");

    let thread = github.thread(&widgets(8), None).await.unwrap();

    let prompt = thread.format(usize::MAX);
    assert!(
        prompt.contains(&format!(
            "(on port.rs:10, thread {}) Answered",
            threads[0].id()
        )),
        "{prompt}"
    );
    assert!(prompt.contains(&format!("[{BOT} at ")) && prompt.contains("Ignored"));
    let open = thread
        .pull
        .unwrap()
        .open_threads()
        .into_iter()
        .map(|(id, _)| id);
    assert!(open.eq(threads.iter().map(|thread| thread.id())));
}
