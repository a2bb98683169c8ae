use fake_github::{FakeGitHub, Fault, LOGIN, PullRequest, Repo};
use pullwright_github::{GitHub, NewPull, OpenedPull, STATUS_MARKER};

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
        key: "run1".into(),
    }
}

/// The same run's next solution.
fn revision() -> NewPull {
    NewPull {
        title: "Fix #7: Refuse ports 0 and 65536".into(),
        body: "Proven again. Closes #7".into(),
        ..fix()
    }
}

/// A posted body without the marker that must end it.
fn unmarked(body: &str) -> &str {
    let (text, marker) = body.rsplit_once("\n\n").unwrap();
    assert!(marker.starts_with(STATUS_MARKER), "{marker}");
    assert!(
        marker.contains(" run1 ") && marker.ends_with(" -->"),
        "{marker}"
    );
    text
}

fn writes(fake: &FakeGitHub) -> usize {
    fake.requests()
        .iter()
        .filter(|request| !request.starts_with("GET"))
        .count()
}

#[tokio::test]
async fn a_pull_request_is_opened_once() {
    let (fake, repo, github) = start().await;

    assert_eq!(
        github.find_open_pull(&fix().repo, BRANCH).await.unwrap(),
        None
    );
    let url = github.open_pull(&fix()).await.unwrap().url;

    assert_eq!(
        github.find_open_pull(&fix().repo, BRANCH).await.unwrap(),
        Some(pullwright_github::OpenPull {
            url: url.clone(),
            base: fix().base
        })
    );
    assert_eq!(github.open_pull(&fix()).await.unwrap().url, url);
    let NewPull {
        title,
        body,
        head,
        base,
        draft,
        ..
    } = fix();
    let mut pulls = repo.pulls();
    pulls[0].body = unmarked(&pulls[0].body).into();
    assert_eq!(
        pulls,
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

    assert!(
        github
            .open_pull(&fix())
            .await
            .unwrap()
            .url
            .ends_with("/pull/4")
    );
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

        let url = github.open_pull(&fix()).await.unwrap().url;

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
            github.open_pull(&fix()).await.unwrap().url,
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
    assert!(unmarked(body).ends_with("\n```\n\n*Shortened to fit.*\n\nCloses #7"));
}

#[tokio::test]
async fn a_body_that_fits_only_without_its_marker_is_shortened() {
    let (fake, repo, github) = start().await;
    let pull = NewPull {
        body: "a".repeat(65_536),
        ..fix()
    };

    github.open_pull(&pull).await.unwrap();
    github.open_pull(&pull).await.unwrap();

    assert!(unmarked(&repo.pulls()[0].body).contains("Shortened to fit"));
    assert_eq!(writes(&fake), 1);
}

#[tokio::test]
async fn opening_takes_one_look_and_one_write() {
    let (fake, _repo, github) = start().await;

    assert!(github.open_pull(&fix()).await.unwrap().is_open);

    assert_eq!(
        fake.requests(),
        [
            "GET /api/v3/repos/acme/widgets/pulls",
            "POST /api/v3/repos/acme/widgets/pulls"
        ]
    );
}

#[tokio::test]
async fn a_pull_request_that_was_closed_is_not_opened_again() {
    let (fake, repo, github) = start().await;
    let url = github.open_pull(&fix()).await.unwrap().url;
    repo.close_pull_from(BRANCH);

    let found = github.open_pull(&fix()).await.unwrap();

    let closed = OpenedPull {
        url,
        is_open: false,
    };
    assert_eq!(found, closed);
    assert_eq!(writes(&fake), 1);
    assert_eq!(github.open_pull(&revision()).await.unwrap(), closed);
    assert_eq!(repo.pulls().len(), 1);
    assert_eq!(
        github.find_open_pull(&fix().repo, BRANCH).await.unwrap(),
        None
    );
}

#[tokio::test]
async fn another_runs_closed_pull_request_is_left_alone() {
    let (_fake, repo, github) = start().await;
    let earlier = NewPull {
        key: "run12".into(),
        ..fix()
    };
    github.open_pull(&earlier).await.unwrap();
    repo.close_pull_from(BRANCH);
    let closed = repo.pulls().remove(0);

    let opened = github.open_pull(&fix()).await.unwrap();

    assert!(opened.is_open && opened.url.ends_with("/pull/2"));
    assert_eq!(repo.pulls()[0], closed);
}

#[tokio::test]
async fn an_open_pull_request_comes_before_our_closed_one() {
    let (_fake, repo, github) = start().await;
    github.open_pull(&fix()).await.unwrap();
    repo.close_pull_from(BRANCH);
    let open = repo.pull(2, "alice", "By hand", BRANCH);

    let found = github.open_pull(&fix()).await.unwrap();

    assert!(found.is_open && found.url == open.url());
    assert_eq!(unmarked(&repo.pulls()[1].body), fix().body);
}

#[tokio::test]
async fn a_revision_replaces_the_title_and_the_body_once() {
    let (fake, repo, github) = start().await;
    let opened = github.open_pull(&fix()).await.unwrap();
    fake.fail_next("PATCH", "/pulls/1", Fault::LostReply);

    assert_eq!(github.open_pull(&revision()).await.unwrap(), opened);

    let pull = &repo.pulls()[0];
    assert_eq!(pull.title, revision().title);
    assert_eq!(unmarked(&pull.body), revision().body);
    assert_eq!(writes(&fake), 2);
}

#[tokio::test]
async fn a_new_title_alone_is_a_revision() {
    let (_fake, repo, github) = start().await;
    github.open_pull(&fix()).await.unwrap();
    let retitled = NewPull {
        title: "Better".into(),
        ..fix()
    };

    github.open_pull(&retitled).await.unwrap();

    assert_eq!(repo.pulls()[0].title, "Better");
}

#[tokio::test]
async fn a_maintainers_edits_outlast_a_repeat() {
    let (fake, repo, github) = start().await;
    github.open_pull(&fix()).await.unwrap();
    let body = format!("Before\r\n{}\r\nAfter", repo.pulls()[0].body);
    repo.get(1).edit(&body);
    repo.get(1).retitle("Mine");

    github.open_pull(&fix()).await.unwrap();

    assert_eq!(repo.pulls()[0].title, "Mine");
    assert_eq!(repo.pulls()[0].body, body);
    assert_eq!(writes(&fake), 1);
}
