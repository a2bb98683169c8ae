//! A repository's rules for names, messages and titles.

use fake_model::call;
use serde_json::{Value, json};

use crate::{server::*, world::*};

fn rule(kind: &str, operator: &str, pattern: &str) -> Value {
    json!([{"type": kind, "parameters": {"operator": operator, "pattern": pattern}}])
}

fn name_rule(operator: &str, pattern: &str) -> Value {
    rule("branch_name_pattern", operator, pattern)
}

#[tokio::test]
async fn the_branch_gets_a_name_that_can_be_pushed() {
    let (world, ..) = World::with_app().await;
    world
        .model
        .respond(|request| match request.results().len() {
            0 => sh("echo 1 > port.txt"),
            _ => submit(),
        });
    let server = world.serve().await;
    let cases = [
        ("swe/*", json!([]), "swe-issue-7-"),
        ("swe*", json!([{"type": "creation"}]), "fix/issue-7-"),
        ("~ALL", name_rule("starts_with", "bots"), "bots/issue-7-"),
        ("~ALL", name_rule("regex", r"^(topic|wip)/\d+-"), "topic/7-"),
    ];
    for (number, (pattern, rules, start)) in cases.into_iter().enumerate() {
        let repo = world.github.repo(&format!("acme/r{number}"), "trunk");
        repo.commit("trunk", "Start", &[("port.txt", "0\n")]);
        repo.commit("swe", "In the way", &[]);
        repo.collaborator("alice", "write");
        repo.ruleset(pattern, rules);
        let issue = repo.issue(7, "alice", "Port", None);

        server.hears(&issue, "alice", "/code").await;

        reply(&issue, 0, "**Done:**").await;
        assert!(
            repo.pulls()[0].head.starts_with(start),
            "{:?}",
            repo.pulls()
        );
    }
}

#[tokio::test]
async fn a_folder_with_a_branch_like_our_prefix_gets_a_flat_name() {
    let world = World::new().await;
    world.git(&["branch", "swe"]);
    let id = world.waiting_run().await;

    world
        .text(&["approve", &id])
        .await
        .exits(0)
        .says("swe-task-");
}

#[tokio::test]
async fn what_no_commit_could_meet_is_refused_before_any_money_is_spent() {
    for (rules, flags, words) in [
        (name_rule("regex", "^[A-Z]{9}$"), &[][..], "must match"),
        (
            name_rule("starts_with", "swe/"),
            &["--branch", "mine"],
            "must start with `swe/`",
        ),
        (
            json!([{"type": "required_signatures"}]),
            &[],
            "set commit.gpgSign",
        ),
    ] {
        let world = World::empty().await;
        world.widgets().0.ruleset("~ALL", rules);

        world
            .text(&[&["fix", "acme/widgets#7"], flags].concat())
            .await
            .exits(2)
            .says(words);

        assert_eq!(world.model.request_count(), 0);
    }
}

#[tokio::test]
async fn the_model_is_told_the_rule_for_messages_and_a_conventional_title_stays() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    repo.ruleset(
        "~DEFAULT_BRANCH",
        rule("commit_message_pattern", "contains", "NET-"),
    );
    let words = json!({"title": "fix(net)!: refuse port 0", "summary": "Done.", "commit_message": "NET-1 refuse port 0"});
    world
        .model
        .script([sh("echo 1 > port.txt"), submit(), call("submit", words)]);

    world
        .text(&["fix", "acme/widgets#7", "--yes"])
        .await
        .exits(0);

    let last = world.model.requests().pop().unwrap();
    assert_has(last.system(), "message must contain `NET-`");
    assert_has(last.last_result(), "must contain `NET-`");
    assert_eq!(repo.pulls()[0].title, "fix(net)!: refuse port 0");
}
