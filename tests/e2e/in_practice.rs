//! GitHub as it behaves, beyond its specification: lag, renames, narrow tokens, and CI of every kind.

use fake_model::say;

use crate::{follow_up::opened, server::*, world::*};

const WORKFLOW: &str = ".github/workflows/ci.yml";

#[tokio::test]
async fn a_token_that_github_does_not_know_yet_drops_no_command() {
    let (world, _, issue) = World::with_app().await;
    world.github.delay_tokens(2000);
    world
        .github
        .fail_next("GET", "/permission", fake_github::Fault::Status(404));
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code").await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(world.github.tokens().len(), 1);
}

#[tokio::test]
async fn work_that_falls_behind_on_workflows_is_carried_past_them() {
    let (world, repo, issue) = World::with_app().await;
    repo.commit("trunk", "CI", &[(WORKFLOW, "v1")]);
    let moved = repo.clone();
    world.model.script([sh("echo 1 > port.txt")]);
    world.model.respond(move |_| {
        moved.commit("trunk", "Bump", &[(WORKFLOW, "v2")]);
        submit()
    });
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code").await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["diff", "--name-only", "trunk", &repo.pulls()[0].head]),
        "port.txt"
    );
}

#[tokio::test]
async fn a_waiting_change_survives_a_rename_and_is_told_truly_why_it_is_refused() {
    let (world, repo, issue) = World::with_app().await;
    world.configure("[github]\napproval = 'required'");
    repo.commit("trunk", "CI", &[(WORKFLOW, "v1")]);
    world
        .model
        .script([sh("echo 1 > port.txt"), submit(), submit()]);
    let server = world.serve().await;
    server.hears(&issue, "alice", "/code").await;
    reply(&issue, 0, "Waiting for approval").await;

    repo.rename("acme/gadgets");
    world.github.expire_tokens();
    repo.commit("trunk", "Bump", &[(WORKFLOW, "v2")]);
    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 0, "touches no workflow").await;
    server.hears(&issue, "alice", "/code go on").await;
    eventually("it is offered again", async || {
        let text = replies(&issue).remove(0);
        text.contains("Waiting for approval") && !text.contains("touches no workflow")
    })
    .await;
    server.hears(&issue, "alice", "/code approve").await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(repo.pulls().len(), 1);
}

#[tokio::test]
async fn a_head_that_lags_loses_neither_a_commit_nor_a_repair() {
    let (world, repo, server, pull) = opened().await;
    repo.let_heads_lag();
    let branch = repo.pulls().remove(0).head;
    for number in 0..3 {
        world
            .model
            .script([sh(format!("echo {number} >> port.txt")), submit()]);
        if number < 2 {
            server.hears(&pull, "alice", "/code more").await;
        } else {
            let tip = repo.git(&["rev-parse", &branch]);
            repo.check(&tip, "test")
                .fail("no")
                .delivery()
                .send(&server.url)
                .await;
        }
        reply(&pull, number, "**Done:**").await;
    }

    assert_eq!(
        repo.git(&["show", &format!("{branch}:port.txt")]),
        "1\n0\n1\n2"
    );
}

#[tokio::test]
async fn statuses_are_mended_and_only_the_newest_run_of_a_check_counts() {
    let (world, repo, server, pull) = opened().await;
    let head = pull.head();
    repo.check(&head, "label").in_suite(1, 1).fail("superseded");
    repo.check(&head, "label").in_suite(2, 1).pass();
    repo.check(&head, "build")
        .in_suite(3, 2)
        .fail("one of two workflows");
    repo.check(&head, "build").in_suite(4, 3).pass();
    repo.status(&head, "ci/old", "failure", "mended since");
    repo.status(&head, "ci/old", "success", "");
    world.model.script([say("It is an outage.")]);

    repo.status(&head, "ci/jenkins", "error", "3 tests failed")
        .send(&server.url)
        .await;

    reply(&pull, 0, "It is an outage.").await;
    let task = world.model.requests().pop().unwrap().user_texts().remove(0);
    for part in ["## ci/jenkins\n3 tests failed", "one of two workflows"] {
        assert_has(&task, part);
    }
    for part in ["superseded", "ci/old"] {
        assert_lacks(&task, part);
    }
}

#[tokio::test]
async fn an_older_app_works_on_and_doctor_says_what_to_add() {
    let (world, repo, server, pull) = opened().await;
    world.github.revoke("statuses");
    world.github.unsubscribe("status");
    world.github.unsubscribe("check_run");
    world.github.expire_tokens();
    world.model.script([say("It is flaky.")]);

    repo.check(&pull.head(), "test")
        .fail("no")
        .delivery()
        .send(&server.url)
        .await;

    reply(&pull, 0, "It is flaky.").await;
    world
        .text(&["doctor"])
        .await
        .exits(0)
        .says("statuses: read and the event status");
}

#[tokio::test]
async fn a_token_that_could_never_publish_is_refused_before_any_money_is_spent() {
    let mut world = World::empty().await;
    let (repo, _) = world.widgets();
    for (token, words) in [
        (
            world.github.fine_grained_token_of("carol"),
            "Use a classic token",
        ),
        (world.github.workflow_token(&repo, false), "may not push"),
    ] {
        world.set("GITHUB_TOKEN", token);

        world
            .text(&["fix", "acme/widgets#7"])
            .await
            .exits(2)
            .says(words);
    }
    assert_eq!(world.model.request_count(), 0);
}

#[tokio::test]
async fn nothing_is_added_to_a_pull_request_that_was_merged_meanwhile() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    let head = repo.commit("topic", "Topic", &[("a", "a\n")]);
    repo.pull(8, "alice", "Topic", "topic");
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let id = world.json(&["fix", "acme/widgets#8"]).await.exits(3).id();

    world
        .github
        .fail_next("POST", "/git-receive-pack", fake_github::Fault::Status(403));
    world.text(&["approve", &id]).await.exits(1);
    repo.merge(8);

    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("merged or closed meanwhile");
    assert_eq!(repo.git(&["rev-parse", "topic"]), head);
}

#[tokio::test]
async fn the_app_serves_its_owner_and_those_that_are_listed() {
    for (list, is_served) in [("", false), ("acme", false), ("acme, Stranger", true)] {
        let (mut world, ..) = World::with_app().await;
        world.set("PULLWRIGHT_ALLOWED_OWNERS", list);
        let issue = world
            .github
            .repo("stranger/app", "main")
            .issue(1, "stranger", "Mine", None);
        let server = world.serve().await;

        server.hears(&issue, "stranger", "/code help").await;

        server.logs("handled", 1).await;
        assert_eq!(replies(&issue).len(), usize::from(is_served), "{list}");
    }
}

#[tokio::test]
async fn each_keyword_of_a_list_works_with_any_scripts_punctuation() {
    let (mut world, _, issue) = World::with_app().await;
    world.set("TRIGGER_KEYWORD", "/code, @bot");
    let server = world.serve().await;

    for (text, status) in [
        ("@bot help", 202),
        ("/code、help", 202),
        ("/code، help", 202),
        ("/code।help", 202),
        ("/pullwright help", 200),
        ("/code/app help", 200),
        ("/code-review help", 200),
    ] {
        assert_eq!(
            issue
                .comment("alice", text)
                .delivery()
                .send(&server.url)
                .await,
            status,
            "{text}"
        );
    }
    reply(&issue, 3, "People with write access").await;
}
