use chrono::Utc;
use fake_github::{BOT, Fault, When};
use pullwright_github::{PullFacts, webhook::Command};

use crate::{assert_fails, start_app, trigger, widgets};

#[tokio::test]
async fn requested_changes_name_their_open_threads() {
    let (_fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, BOT, "Title", "fix");
    pull.edit("Summary\n\n<!-- pullwright -->");
    pull.review_comment("bob", "port.rs", 1, "Settled")
        .resolve();
    let hidden = pull.review_comment("bob", "port.rs", 1, "Rude");
    hidden.first().minimise();
    hidden.reply("carol", "Polite");
    let (review, threads) = pull.request_changes("bob", "", &[("port.rs", 1, "Rename it")]);
    pull.review_comment("mallory", "port.rs", 1, "Late");
    let event = trigger(&review.delivery()).unwrap();

    let thread = github.thread(&widgets(8), Some(event.at)).await.unwrap();

    assert_eq!(event.command, Command::FollowUp);
    assert!(thread.format(10_000).contains(&format!(
        "(on port.rs:1, thread {}) Rename it",
        threads[0].id()
    )));
    let seen = thread.pull.unwrap();
    assert_eq!(
        seen.open_threads(),
        [
            (hidden.id(), vec!["carol".into()]),
            (threads[0].id(), vec!["bob".into()])
        ]
    );
}

#[tokio::test]
async fn each_thread_is_answered_once_and_a_later_run_reads_the_answer() {
    let (fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, BOT, "Title", "fix");
    let (_, threads) = pull.request_changes("bob", "No", &[("port.rs", 1, "Odd"); 4]);
    let replies: Vec<_> = threads
        .iter()
        .map(|it| (it.id(), format!("Done {}", it.id())))
        .collect();
    let since = Utc::now();
    let number = widgets(8);
    let reply = || github.reply_in_threads(&number, since, "k", &replies);
    threads[1].first().delete();
    fake.fail_next(
        "POST",
        &format!("{}/replies", replies[0].0),
        Fault::LostReply,
    );
    let gate = fake.hold_next("POST", &format!("{}/replies", replies[3].0), When::Before);

    let (slow, ()) = tokio::join!(reply(), async {
        gate.reached().await;
        reply().await.unwrap();
        gate.open();
    });

    slow.unwrap();
    assert_eq!(
        Vec::from_iter(threads.iter().map(|it| it.comments().len())),
        [2, 0, 2, 2]
    );
    assert_eq!(
        threads[2].comments()[1].body,
        format!("<!-- pullwright answer k -->\n{}", replies[2].1)
    );
    assert_eq!(
        fake.requests()
            .iter()
            .filter(|it| it.ends_with("/pulls/8/comments"))
            .count(),
        5
    );
    assert!(
        github
            .thread(&number, None)
            .await
            .unwrap()
            .format(10_000)
            .contains(&replies[3].1)
    );
}

#[tokio::test]
async fn the_facts_hold_the_bases_present_tip() {
    let (_fake, repo, github) = start_app().await;
    let head = repo
        .commit("fix", "Fix", &[("port.rs", "one\n")])
        .parse()
        .unwrap();
    repo.pull(8, "renovate[bot]", "Title", "fix");
    repo.issue(7, "alice", "Title", None);
    let base = repo
        .commit("trunk", "Move on", &[("a", "1")])
        .parse()
        .unwrap();

    assert_eq!(
        github.pull_facts(&widgets(8)).await.unwrap(),
        PullFacts {
            head,
            branch: Some("fix".into()),
            base,
            open: true,
            author: "renovate[bot]".into(),
            fork_pushed_at: None,
        }
    );
    for number in [7, 9] {
        assert_fails(
            github.pull_facts(&widgets(number)).await,
            "check the number",
        );
    }
}

#[tokio::test]
async fn a_file_is_read_at_its_commit() {
    let (_fake, repo, github) = start_app().await;
    let path = "a/b.toml";
    let text = "é = 1\n".repeat(50);
    let files = [(path, &*text), ("empty", ""), ("big", &"x".repeat(2 << 20))];
    let commit = repo.commit("trunk", "Add", &files).parse().unwrap();
    repo.commit("trunk", "Change", &[(path, "later")]);
    let read = async |path| github.file(&widgets(8).repo, &commit, path).await;

    assert_eq!(read(path).await.unwrap(), Some(text.clone().into_bytes()));
    assert_eq!(read("empty").await.unwrap(), Some(vec![]));
    for path in ["missing", "a"] {
        assert_eq!(read(path).await.unwrap(), None);
    }
    assert_fails(read("big").await, "over 1 MB");
}

#[tokio::test]
async fn a_pull_request_beyond_githubs_list_says_so() {
    let (fake, repo, github) = start_app().await;
    let paths: Vec<_> = (0..3_005).map(|n| format!("f{n}")).collect();
    repo.commit(
        "big",
        "Add much",
        &Vec::from_iter(paths.iter().map(|path| (&**path, "x\n"))),
    );
    let pull = repo.pull(8, "alice", "Big", "big");
    (0..500).for_each(|n| _ = pull.comment("bob", &format!("Comment {n}")));

    let prompt = github
        .thread(&widgets(8), None)
        .await
        .unwrap()
        .format(30_000);

    assert!(
        prompt.contains("[5 more that GitHub does not list]") && prompt.contains("Comment 499")
    );
    assert_eq!(
        fake.requests()
            .iter()
            .filter(|it| it.ends_with("/graphql"))
            .count(),
        30
    );
}
