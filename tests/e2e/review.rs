//! Reviews, from the terminal and from the App.

use fake_github::{BOT, Fault, Issue, LOGIN, Repo, When};
use fake_model::{Turn, call, say};
use serde_json::{Value, json};

use crate::{browser::*, server::*, world::*};

/// Pull request 8, by alice, changes line 2 of a file of 30 lines.
pub fn pull(repo: &Repo) -> Issue {
    let lines = |second: &str| format!("one\n{second}\n{}", "more\n".repeat(28));
    repo.commit("trunk", "Add lines", &[("my lines.txt", &lines("two"))]);
    repo.commit(
        "topic",
        "Change a line",
        &[("my lines.txt", &lines("++ b/tow"))],
    );
    // The diff is against the merge base.
    repo.commit(
        "trunk",
        "Move on",
        &[("my lines.txt", &lines("two").replace("more", "moved"))],
    );
    repo.pull(8, "alice", "Change a line", "topic")
}

pub fn review(findings: Value) -> Turn {
    call(
        "submit_review",
        json!({"summary": "One slip. Ask @bob.", "findings": findings}),
    )
}

fn typo() -> Value {
    json!({"path": "my lines.txt", "line": 2, "body": "A typo.", "suggestion": "two"})
}

#[tokio::test]
async fn a_terminal_shows_the_findings_and_posts_one_review_once_approved() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    let pull = pull(&repo);
    let far = json!({"path": "my lines.txt", "line": 25, "body": "Far from the diff."});
    let head = pull.head();
    world.model.script([
        sh("sed -n 2p my*; echo scratch > port.txt"),
        review(json!([typo(), far])),
    ]);

    world
        .text(&["review", &pull.url()])
        .await
        .exits(3)
        .says("my lines.txt:2\nA typo.\n+two");
    assert!(pull.reviews().is_empty());
    let moved = repo.commit("topic", "Meanwhile", &[("my lines.txt", "gone\n")]);
    let id = world.json(&["runs"]).await.id();
    world
        .github
        .fail_next("POST", "/reviews", Fault::Status(403));
    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("The review is kept");
    let done = world.json(&["approve", &id]).await.exits(0).last("done");

    let [posted] = &pull.reviews()[..] else {
        panic!()
    };
    assert_eq!(
        (&*posted.author, &*posted.state, &posted.commit),
        (LOGIN, "COMMENTED", &head)
    );
    ["One slip. Ask `@bob`.", "Far from the diff."]
        .iter()
        .for_each(|part| assert_has(&posted.body, part));
    let [on_line] = &posted.comments[..] else {
        panic!()
    };
    assert_eq!((&*on_line.path, on_line.line), ("my lines.txt", 2));
    assert_has(&on_line.body, "```suggestion\ntwo\n```");
    assert_has(done["review_url"].as_str().unwrap(), &pull.url());
    assert_eq!((pull.head(), repo.branches().len()), (moved, 2));
    let requests = world.model.requests();
    assert_has(requests[1].last_result(), "tow");
    assert!(!requests[0].tool_names().contains(&"submit".into()));
    world
        .text(&["review", &issue.url()])
        .await
        .exits(2)
        .says("Name a pull request");
}

#[tokio::test]
async fn a_review_can_be_revised_before_it_is_posted() {
    let world = World::empty().await;
    let pull = pull(&world.widgets().0);
    world.model.script([
        review(json!([typo()])),
        say("It is misspelt."),
        review(json!([])),
    ]);
    let id = world
        .json(&["review", "acme/widgets#8", "--task", "Mind the spelling"])
        .await
        .exits(3)
        .id();

    let asked = world.json(&["revise", &id, "Why?", "--yes"]).await.exits(3);
    assert!(asked.all("review").is_empty());
    world
        .json(&["revise", &id, "Drop the typo", "--yes"])
        .await
        .exits(0);

    let [posted] = &pull.reviews()[..] else {
        panic!()
    };
    assert!(posted.comments.is_empty());
    let texts = world.model.requests()[1].user_texts();
    assert_has(&texts[0], "Review this pull request.\nMind the spelling");
    assert_has(&texts[1], "has read your review");
}

#[tokio::test]
async fn a_second_review_looks_at_what_is_new_and_repeats_no_finding() {
    let (world, repo, _) = World::with_app().await;
    world.configure("[github]\napproval = \"required\"");
    let server = world.serve().await;
    let pull = pull(&repo);
    let first = pull.head();
    let new = json!({"path": "new.txt", "line": 1, "body": "Empty words."});
    world
        .model
        .script([review(json!([typo()])), review(json!([typo(), new]))]);

    server.hears(&pull, "alice", "/code review").await;
    reply(&pull, 0, "**Reviewed:**").await;
    server.hears(&pull, "alice", "/code review").await;
    reply(&pull, 1, "Nothing is new since the last review").await;
    repo.commit("topic", "Add more", &[("new.txt", "words\n")]);
    server.hears(&pull, "alice", "/code review").await;
    reply(&pull, 2, "**Reviewed:**").await;

    let paths = |nth: usize| {
        Vec::from_iter(
            pull.reviews()
                .remove(nth)
                .comments
                .into_iter()
                .map(|it| it.path),
        )
    };
    assert_eq!([paths(0), paths(1)], [["my lines.txt"], ["new.txt"]]);
    let task = world.model.requests()[1].user_texts().remove(0);
    assert_has(&task, &format!("{first}..HEAD"));
    assert_has(task.split_once("<earlier_findings>").unwrap().1, "A typo.");
    assert_eq!(pull.review_at(0).delivery().send(&server.url).await, 200);
}

#[tokio::test]
async fn a_repository_can_ask_for_a_review_of_each_pull_request_from_a_writer() {
    let (world, repo, _) = World::with_app().await;
    let server = world.serve().await;
    let pull = pull(&repo);
    // Only the base branch can ask.
    repo.commit("asks", "Ask", &[(".pullwright.toml", "auto_review = true")]);
    repo.pull(9, "alice", "Ask for reviews", "asks")
        .opened_delivery()
        .send(&server.url)
        .await;
    server.logs("handled", 2).await;
    repo.commit(
        "trunk",
        "Ask",
        &[(".pullwright.toml", "auto_review = true")],
    );
    repo.commit("strange", "Try", &[("port.txt", "1\n")]);
    let strangers = repo.pull(10, "mallory", "From a stranger", "strange");
    strangers.opened_delivery().send(&server.url).await;
    strangers.ready("alice").send(&server.url).await;
    world.model.script([review(json!([typo()]))]);

    assert_eq!(pull.opened_delivery().send(&server.url).await, 202);

    world.states_become(&["done"]).await;
    let [posted] = &pull.reviews()[..] else {
        panic!()
    };
    assert_eq!(
        (
            &*posted.author,
            replies(&pull).len(),
            world.model.request_count()
        ),
        (BOT, 0, 1)
    );
}

#[tokio::test]
async fn a_change_sees_the_findings_and_while_it_waits_holds_no_review_up() {
    let (world, repo, _) = World::with_app().await;
    world.configure("[github]\napproval = \"required\"");
    let server = world.serve().await;
    let pull = pull(&repo);
    world.model.script([
        review(json!([typo()])),
        sh("echo 1 > port.txt"),
        submit(),
        say("Still so."),
    ]);

    for (nth, (text, state)) in [
        ("review", "Reviewed"),
        ("mend your findings", "Waiting"),
        ("review again", "Reviewed"),
    ]
    .into_iter()
    .enumerate()
    {
        server.hears(&pull, "alice", &format!("/code {text}")).await;
        reply(&pull, nth, state).await;
    }

    let task = world.model.requests()[1].user_texts().remove(0);
    ["A typo.", "One slip."]
        .iter()
        .for_each(|part| assert_has(&task, part));
    assert_lacks(&task, "Repeat none");
}

#[tokio::test]
async fn a_crash_as_a_review_is_posted_leaves_one() {
    let (world, repo, _) = World::with_app().await;
    let server = world.serve().await;
    let pull = pull(&repo);
    let gate = world.github.hold_next("POST", "/reviews", When::After);
    world.model.script([review(json!([typo()]))]);
    server.hears(&pull, "alice", "/code review").await;

    gate.reached().await;
    server.kill().await;
    let _server = world.serve().await;

    reply(&pull, 0, "**Reviewed:**").await;
    assert_eq!(pull.reviews().len(), 1);
}

#[tokio::test]
async fn a_pull_request_of_more_files_than_github_lists_gets_a_note_and_its_review() {
    let world = World::empty().await;
    let repo = world.widgets().0;
    let names = Vec::from_iter((0..3001).map(|nth| format!("many/{nth:04}")));
    repo.commit(
        "topic",
        "Add many",
        &Vec::from_iter(names.iter().map(|name| (name.as_str(), "x\n"))),
    );
    let pull = repo.pull(8, "alice", "Many", "topic");
    world.model.script([review(
        json!([{"path": "many/0001", "line": 1, "body": "Why?"}]),
    )]);

    world
        .json(&["review", &pull.url(), "--yes"])
        .await
        .exits(0)
        .says("changes 3001 files");

    assert_eq!(pull.reviews()[0].comments.len(), 1);
}

#[tokio::test]
async fn an_approval_is_for_the_review_that_was_read() {
    let mut world = World::empty().await;
    world.set("PULLWRIGHT_TOKEN", OPERATOR_TOKEN);
    let pull = pull(&world.widgets().0);
    let server = world.serve().await;
    world
        .model
        .script([review(json!([])), review(json!([typo()]))]);
    let first = world.json(&["review", &pull.url()]).await.exits(3);
    let second = world
        .json(&["revise", &first.id(), "Look closer"])
        .await
        .exits(3);
    let operator = Browser::operator(&server).await;
    let approve = format!("/api/runs/{}/approve", first.id());

    for (read, status) in [(first, 409), (second, 202)] {
        assert_eq!(
            operator
                .post(&approve, json!({"review": read.last("review")["data"]}))
                .await
                .0,
            status
        );
    }

    world.states_become(&["done"]).await;
    assert_eq!(pull.reviews()[0].comments.len(), 1);
}
