use fake_github::{FakeGitHub, Fault, LOGIN, PullRequest, Repo};
use pullwright_github::{GitHub, NewPull};

use crate::{assert_fails, widgets};

const BRANCH: &str = "swe/c++&#7";

async fn start() -> (FakeGitHub, Repo, GitHub) {
    let (fake, repo, github) = crate::start().await;
    repo.commit(BRANCH, "Refuse port 0", &[("port.rs", "x")]);
    (fake, repo, github)
}

fn fix() -> NewPull {
    NewPull {
        repo: widgets(7).repo,
        head_repo: None,
        head: BRANCH.into(),
        base: "trunk".into(),
        title: "Fix #7: Refuse port 0".into(),
        body: "Closes #7".into(),
        draft: true,
    }
}

fn writes(fake: &FakeGitHub) -> usize {
    fake.requests()
        .iter()
        .filter(|request| request.starts_with("POST"))
        .count()
}

#[tokio::test]
async fn a_pull_request_is_opened_once() {
    let (fake, repo, github) = start().await;

    assert_eq!(
        github.find_open_pull(&fix().repo, BRANCH).await.unwrap(),
        None
    );
    let url = github.open_pull(&fix()).await.unwrap();

    assert_eq!(
        github.find_open_pull(&fix().repo, BRANCH).await.unwrap(),
        Some(url.clone())
    );
    assert_eq!(github.open_pull(&fix()).await.unwrap(), url);
    let NewPull {
        title,
        body,
        head,
        base,
        draft,
        ..
    } = fix();
    assert_eq!(
        repo.pulls(),
        [PullRequest {
            number: 1,
            url,
            author: LOGIN.into(),
            title,
            body,
            head,
            base,
            draft
        }]
    );
    assert_eq!(writes(&fake), 1);
}

#[tokio::test]
async fn a_closed_pull_request_or_one_from_a_fork_is_not_ours() {
    let (_fake, repo, github) = start().await;
    repo.pull(1, "alice", "Closed", BRANCH).close();
    repo.pull_from(
        &repo.fork("bob/widgets"),
        2,
        "bob",
        "Same branch name",
        BRANCH,
    );
    repo.pull_from(&repo.fork("acme/copy"), 3, "bob", "Same owner too", BRANCH);

    assert!(github.open_pull(&fix()).await.unwrap().ends_with("/pull/4"));
}

#[tokio::test]
async fn a_write_is_repeated_only_where_it_had_no_effect() {
    for (fault, expected) in [
        (Fault::LostReply, 1),
        (Fault::Status(500), 2),
        (Fault::RateLimit, 2),
    ] {
        let (fake, repo, github) = start().await;
        fake.fail_next("POST", "/pulls", fault);

        let url = github.open_pull(&fix()).await.unwrap();

        assert_eq!(
            repo.pulls()
                .into_iter()
                .map(|pull| pull.url)
                .collect::<Vec<_>>(),
            [url]
        );
        assert_eq!(writes(&fake), expected);
    }
}

#[tokio::test]
async fn a_repository_that_moved_still_gets_one_pull_request() {
    let (fake, repo, github) = start().await;
    repo.rename("globex/gadgets");

    for _ in 0..2 {
        assert_eq!(
            github.open_pull(&fix()).await.unwrap(),
            format!("{}/globex/gadgets/pull/1", fake.url())
        );
    }
}

#[tokio::test]
async fn a_refusal_says_why() {
    let (fake, repo, github) = start().await;
    repo.git(&["branch", "same", "trunk"]);

    assert_fails(
        github
            .open_pull(&NewPull {
                head: "nowhere".into(),
                ..fix()
            })
            .await,
        "head is invalid",
    );
    assert_fails(
        github
            .open_pull(&NewPull {
                base: "main".into(),
                ..fix()
            })
            .await,
        "base is invalid",
    );
    assert_fails(
        github
            .open_pull(&NewPull {
                head: "same".into(),
                ..fix()
            })
            .await,
        "No commits between",
    );
    fake.fail_next("POST", "/pulls", Fault::Status(403));
    assert_fails(
        github.open_pull(&fix()).await,
        "write its contents and pull requests",
    );
    repo.refuse_drafts();
    assert_fails(
        github.open_pull(&fix()).await,
        "does not support draft pull requests",
    );
    assert_eq!((repo.pulls(), writes(&fake)), (vec![], 5));
}

#[tokio::test]
async fn an_overlong_body_keeps_its_closing_words_outside_code() {
    let (_fake, repo, github) = start().await;
    let body = format!(
        "Summary\n\n```\n{}```\n\nCloses #7",
        "é @alice\n".repeat(10_000)
    );

    github
        .open_pull(&NewPull {
            title: "é".repeat(300),
            body,
            ..fix()
        })
        .await
        .unwrap();

    let PullRequest { title, body, .. } = &repo.pulls()[0];
    assert_eq!(*title, "é".repeat(255) + "…");
    assert!(body.starts_with("Summary\n\n```\né @alice\n"));
    assert!(body.ends_with("\n```\n\n*Shortened to fit.*\n\nCloses #7"));
}
