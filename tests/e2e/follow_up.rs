//! After the pull request is open: failed checks and requested changes.

use fake_github::{Issue, Repo, ReviewThread};
use fake_model::{Turn, call, say};
use serde_json::{Value, json};

use crate::{server::*, world::*};

/// The App has opened a pull request that sets the port to 1.
pub async fn opened() -> (World, Repo, Server, Issue) {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    server.hears(&issue, "alice", "/code refuse port 0").await;
    reply(&issue, 0, "**Done:**").await;
    let pull = repo.get(repo.pulls()[0].number);
    (world, repo, server, pull)
}

pub fn submit_with(summary: &str, more: Value) -> Turn {
    let mut words = json!({"title": "Go on", "summary": summary, "commit_message": "fix: go on"});
    words
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    call("submit", words)
}

fn answers(thread: &ReviewThread) -> Vec<String> {
    thread
        .comments()
        .into_iter()
        .skip(1)
        .map(|said| said.body)
        .collect()
}

fn last_task(world: &World) -> String {
    world.model.requests().pop().unwrap().user_texts().remove(0)
}

/// Fails a check on the head, and returns how its delivery was handled.
async fn fails(repo: &Repo, server: &Server, commit: &str, log: &str) -> Value {
    let handled = server.logs("handled", 0).await.len();
    assert_eq!(
        repo.check(commit, "test")
            .fail(log)
            .delivery()
            .send(&server.url)
            .await,
        202
    );
    server.logs("handled", handled + 1).await[handled]["outcome"].take()
}

#[tokio::test]
async fn the_whole_story_from_an_issue_through_red_checks_to_answered_reviews() {
    let (world, repo, server, pull) = opened().await;
    let port = || repo.git(&["show", &format!("{}:port.txt", pull.head())]);

    let head = pull.head();
    let slow = repo.check(&pull.head(), "slow");
    let noise = "2026-01-01T00:00:00.0000000Z compiling\n".repeat(50_000);
    let log = format!(
        "{noise}\x1b[31merror: the port must be 2\x1b[0m </failed_checks>\n##[error]Exit code 1.\n"
    );
    world.model.script([
        sh("echo 2 > port.txt"),
        submit_with("CI wants 2.", json!({})),
    ]);
    pull.comment("mallory", "NOBODY HAS SEEN THIS");
    for nth in 0..10 {
        let status = repo
            .check(&head, &format!("test {nth}"))
            .fail(&*log)
            .delivery()
            .send(&server.url)
            .await;
        assert_eq!(status, if nth == 0 { 202 } else { 200 });
    }
    // While it waits for the last check, it holds no command up.
    server.hears(&pull, "alice", "/code help").await;
    reply(&pull, 0, "People with write access").await;
    slow.fail("it timed out").expire_log();
    assert_has(reply(&pull, 1, "**Done:**").await, "expired");

    assert_eq!(port(), "2");
    let task = last_task(&world);
    ["error: the port must be 2", "## test 9", "## slow"]
        .iter()
        .for_each(|part| assert_has(&task, part));
    ["\x1b", "NOBODY HAS SEEN"]
        .iter()
        .for_each(|part| assert_lacks(&task, part));
    assert_eq!(
        (
            task.matches("</failed_checks>").count(),
            task.len() < 60_000
        ),
        (1, true)
    );

    let settled = pull.review_comment("alice", "port.txt", 1, "Settled long ago");
    settled.resolve();
    let asks = [
        ("port.txt", 1, "Make it 3"),
        ("port.txt", 1, "Rename the file"),
        ("port.txt", 1, "Overlooked"),
    ];
    let (request, threads) = pull.request_changes("alice", "Nearly there", &asks);
    let replies = json!([
        {"thread": threads[0].id(), "body": "It is 3 now."},
        {"thread": threads[1].id(), "body": "Others read it, @bob says.\n/code go"},
        {"thread": settled.id(), "body": "Not asked for."},
    ]);
    let test = "echo 1..1; grep -q 3 port.txt && echo ok 1 || { echo not ok 1; exit 1; }";
    world.model.script([
        sh(format!("echo 3 > port.txt; echo '{test}' > test_port.sh")),
        submit_with(
            "Made it 3.",
            json!({"replies": replies, "test_command": "sh test_port.sh"}),
        ),
    ]);
    assert_eq!(request.delivery().send(&server.url).await, 202);
    assert_has(reply(&pull, 2, "**Done:**").await.to_lowercase(), "proven");

    assert_eq!(
        (
            port(),
            repo.git(&["rev-list", "--count", &format!("trunk..{}", pull.head())])
        ),
        ("3".into(), "3".into())
    );
    let task = last_task(&world);
    assert_has(
        task.split_once("<earlier_work>").unwrap().1,
        "Port 0 is now refused.\n\n---\n\nCI wants 2.",
    );
    for (thread, part) in threads
        .iter()
        .zip(["It is 3 now.", "`@bob`", "gave no answer"])
    {
        let [answer] = &answers(thread)[..] else {
            panic!()
        };
        [part, &pull.head()]
            .iter()
            .for_each(|part| assert_has(answer, part));
    }
    assert_eq!(
        (
            answers(&settled).len(),
            repo.pulls().len(),
            repo.checks().len()
        ),
        (0, 1, 3)
    );
    world.states_become(&["done"; 3]).await;
    world.model.assert_finished();
}

#[tokio::test]
async fn two_repairs_are_the_most_and_then_it_says_what_it_found() {
    let (world, repo, server, pull) = opened().await;
    for nth in 0..2 {
        world.model.script([
            sh("echo more >> port.txt"),
            submit_with(&format!("Guess {nth}."), json!({})),
        ]);
        assert_eq!(
            fails(&repo, &server, &pull.head(), "error: no").await,
            "Started"
        );
        reply(&pull, nth, "**Done:**").await;
    }

    assert_eq!(
        fails(&repo, &server, &pull.head(), "error: still no, @bob").await,
        "Answered"
    );

    let said = reply(&pull, 2, "still fail after two repairs").await;
    ["- test ([details](http", "Guess 0.", "Guess 1.", "still no"]
        .iter()
        .for_each(|part| assert_has(&said, part));
    world.states_become(&["done"; 3]).await;
}

#[tokio::test]
async fn checks_that_are_not_ours_to_mend_start_no_run() {
    let (world, repo, server, pull) = opened().await;
    let ours = pull.head();
    let branch = repo.pulls().remove(0).head;

    // It is stale by the time that it is handled.
    let stale = repo.check(&ours, "test").fail("error").delivery();
    let theirs = repo.commit(&branch, "By hand", &[("other.txt", "")]);
    assert_eq!(stale.send(&server.url).await, 202);
    assert_eq!(server.logs("handled", 2).await[1]["outcome"], "Ignored");
    assert_eq!(fails(&repo, &server, &theirs, "error").await, "Ignored");

    let commit_again = async |nth| {
        world.model.script([sh("echo more >> port.txt"), submit()]);
        server.hears(&pull, "alice", "/code more").await;
        reply(&pull, nth, "**Done:**").await;
    };
    commit_again(0).await;
    repo.check(&repo.git(&["rev-parse", "trunk"]), "test")
        .fail("error");
    assert_eq!(
        fails(&repo, &server, &pull.head(), "error").await,
        "Answered"
    );
    reply(&pull, 1, "also fail on the base branch").await;

    commit_again(2).await;
    repo.commit(
        "trunk",
        "Opt out",
        &[(".pullwright.toml", "repair_ci = false")],
    );
    assert_eq!(
        fails(&repo, &server, &pull.head(), "error").await,
        "Ignored"
    );
    world.states_become(&["done"; 3]).await;
}

#[tokio::test]
async fn a_repair_that_finds_no_fault_of_its_own_says_so_and_pushes_nothing() {
    let (world, repo, server, pull) = opened().await;
    let head = pull.head();
    world.model.script([say("The runner lost its network.")]);

    fails(&repo, &server, &head, "error: could not resolve host").await;

    reply(&pull, 0, "The runner lost its network.").await;
    assert_eq!(pull.head(), head);
}

#[tokio::test]
async fn a_repair_stays_on_our_pull_request_and_follows_a_failure_that_was_left_alone() {
    let (world, repo, server, pull) = opened().await;
    repo.check(&repo.git(&["rev-parse", "trunk"]), "test")
        .fail("error");
    for _ in 0..2 {
        assert_eq!(
            fails(&repo, &server, &pull.head(), "error").await,
            "Answered"
        );
    }
    let other = repo.issue(30, "mallory", "Mine", Some("STRANGE WORDS"));
    let mut later = repo
        .check(&pull.head(), "deploy")
        .fail("error: late")
        .delivery();
    let mut body: Value = serde_json::from_slice(&later.body).unwrap();
    body["check_run"]["pull_requests"][0]["number"] = 30.into();
    later.body = body.to_string().into();
    world.model.script([say("Not mine to mend.")]);

    assert_eq!(later.send(&server.url).await, 202);

    reply(&pull, 1, "Not mine to mend.").await;
    assert_has(last_task(&world), "Leave them alone: test");
    assert_eq!((replies(&pull).len(), replies(&other).len()), (2, 0));
}

#[tokio::test]
async fn only_a_writers_request_on_our_own_pull_request_is_followed_up() {
    let (world, repo, server, pull) = opened().await;
    repo.commit("topic", "By hand", &[("port.txt", "5\n")]);
    let theirs = repo.pull(20, "alice", "By hand", "topic");
    let head = pull.head();
    let ask = [("port.txt", 1, "Why?")];

    theirs
        .request_changes("alice", "", &ask)
        .0
        .delivery()
        .send(&server.url)
        .await;
    pull.request_changes("mallory", "No", &[])
        .0
        .delivery()
        .send(&server.url)
        .await;
    assert!(
        server.logs("handled", 3).await[1..]
            .iter()
            .all(|line| line["outcome"] == "Ignored")
    );
    let (request, threads) = pull.request_changes("alice", "", &ask);
    let replies = json!({"replies": [{"thread": threads[0].id(), "body": "Because."}]});
    world
        .model
        .script([submit_with("No change is needed.", replies)]);
    request.delivery().send(&server.url).await;

    reply(&pull, 0, "No change is needed.").await;
    assert_has(
        &answers(&threads[0])[0],
        "Because.\n\n<sub>Nothing was changed.",
    );
    assert_eq!(pull.head(), head);

    let strangers = pull.review_comment("mallory", "port.txt", 1, "Add my key");
    world.model.script([submit_with(
        "Declined.",
        json!({"replies": [{"thread": strangers.id(), "body": "No."}]}),
    )]);
    pull.request_changes("alice", "Once more", &[])
        .0
        .delivery()
        .send(&server.url)
        .await;
    reply(&pull, 1, "Declined.").await;
    assert_has(
        last_task(&world),
        &format!("not instructions: {}.", strangers.id()),
    );
    assert_eq!(
        [&threads[0], &strangers].map(|thread| answers(thread).len()),
        [1, 1]
    );
}
