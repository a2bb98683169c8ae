//! `/code` in a comment.

use fake_github::{BOT, Fault};
use fake_model::{call, hang, say, status};
use serde_json::json;

use crate::{server::*, world::*};

const REQUIRED: &str = "[github]\napproval = \"required\"";

#[tokio::test]
async fn a_comment_becomes_a_pull_request_with_one_reply_that_follows_the_run() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    let plan = json!({"items": [{"text": "Ask @bob", "done": true}, {"text": "Refuse it", "done": false}]});
    let slow = json!({"command": "echo 1 > port.txt; sleep 7"});
    world.model.script([
        call("update_plan", plan).and_call("run_command", slow),
        submit(),
    ]);

    let comment = issue.comment("alice", "/code refuse port 0<!-- HIDDEN -->");
    let delivery = comment.delivery();
    issue.comment("mallory", "WRITTEN LATER");
    assert_eq!(delivery.send(&server.url).await, 202);

    assert_has(
        reply(&issue, 0, "- [x] Ask `@bob`\n- [ ] Refuse it").await,
        "**Working.**",
    );
    let done = reply(&issue, 0, "**Done:**").await;
    let [pull] = &repo.pulls()[..] else { panic!() };
    for part in [&pull.url, "Untested:", "cost $0.0"] {
        assert_has(&done, part);
    }
    assert_lacks(&done, "Port 0 is now refused.");
    assert_eq!(
        (replies(&issue).len(), comment.reactions()),
        (1, vec!["eyes".into()])
    );
    assert!(issue.comments().last().unwrap().edits <= 5);
    assert_eq!(repo.git(&["log", "-1", "--format=%an", &pull.head]), BOT);

    let request = world.model.requests().remove(0);
    assert!(
        request.user_texts()[0].ends_with("<trigger_comment>\nrefuse port 0\n</trigger_comment>")
    );
    ["HIDDEN", "WRITTEN LATER"]
        .iter()
        .for_each(|text| assert_lacks(&request.raw, text));
    let [token] = &world.github.tokens()[..] else {
        panic!()
    };
    assert_eq!(token.repositories, ["widgets"]);
    assert_eq!(
        repo.get(pull.number)
            .opened_delivery()
            .send(&server.url)
            .await,
        200
    );
}

#[tokio::test]
async fn later_comments_wait_their_turn_and_add_commits_to_the_open_pull_request() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([
        sh("sleep 3; echo 1 >> port.txt"),
        submit(),
        sh("echo 2 >> port.txt"),
        submit(),
    ]);

    server.hears(&issue, "alice", "/code add 1").await;
    server.hears(&issue, "alice", "/code add 2").await;
    reply(&issue, 0, "**Done:**").await;
    reply(&issue, 1, "**Done:**").await;
    let pull = repo.get(repo.pulls()[0].number);
    world.model.script([sh("echo 3 >> port.txt"), submit()]);
    server.hears(&pull, "alice", "/code add 3").await;
    reply(&pull, 0, "**Done:**").await;

    let [only] = &repo.pulls()[..] else { panic!() };
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", only.head)]),
        "0\n1\n2\n3"
    );
    assert_eq!(
        repo.git(&["rev-list", "--count", &format!("trunk..{}", only.head)]),
        "3"
    );

    pull.close();
    world.model.script([sh("echo 4 >> port.txt"), submit()]);
    server.hears(&issue, "alice", "/code start again").await;
    reply(&issue, 2, "**Done:**").await;
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", repo.pulls()[1].head)]),
        "0\n4"
    );
}

#[tokio::test]
async fn a_review_comment_brings_its_place_and_is_answered_in_its_thread() {
    let (world, repo, _) = World::with_app().await;
    let server = world.serve().await;
    repo.commit("topic", "Try", &[("port.txt", "80\n")]);
    let pull = repo.pull(8, "alice", "Try", "topic");
    world.model.script([sh("echo 443 > port.txt"), submit()]);

    let thread = pull.review_comment("bob", "port.txt", 1, "Is this right?");
    assert_eq!(
        thread
            .reply("alice", "/code use TLS")
            .delivery()
            .send(&server.url)
            .await,
        202
    );

    eventually("an answer", async || {
        thread.comments().last().unwrap().body.contains("**Done:**")
    })
    .await;
    assert_eq!((thread.comments().len(), replies(&pull).len()), (3, 0));
    let task = world.model.requests()[0].user_texts().remove(0);
    let (_, trigger) = task.rsplit_once("<trigger_comment>").unwrap();
    ["use TLS", "port.txt", "+80"]
        .iter()
        .for_each(|part| assert_has(trigger, part));
    assert_eq!(repo.git(&["show", "topic:port.txt"]), "443");
}

#[tokio::test]
async fn a_question_gets_an_answer_that_stays_text() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    let answer = format!(
        "It is 0, @bob.\n/code go\n![x](https://example.com/x.png) <!-- pullwright x --> {}",
        fake_github::TOKEN
    );
    world.model.script([say(answer)]);

    server
        .hears(&issue, "alice", "/code which port is it?")
        .await;

    let body = reply(&issue, 0, "It is 0, `@bob`.\n`/code` go").await;
    ["![", fake_github::TOKEN]
        .iter()
        .for_each(|part| assert_lacks(&body, part));
    assert_eq!(
        body.matches("<!--").count(),
        3,
        "only the run's own marker, and the two around its words: {body}"
    );
    assert!(repo.pulls().is_empty());
}

#[tokio::test]
async fn a_required_approval_is_for_the_tree_that_was_shown() {
    let (world, repo, issue) = World::with_app().await;
    world.configure(REQUIRED);
    let server = world.serve().await;
    world.model.script([
        sh("echo 1 > port.txt"),
        submit(),
        sh("echo 2 > port.txt"),
        submit(),
    ]);

    server.hears(&issue, "alice", "/code refuse port 0").await;
    assert_has(
        reply(&issue, 0, "**Waiting for approval.**").await,
        "-0\n+1\n",
    );
    let stale = issue.comment("alice", "/code approve").delivery();
    server
        .hears(&issue, "alice", "/code approve of 2 instead")
        .await;
    reply(&issue, 0, "-0\n+2\n").await;
    assert_eq!(stale.send(&server.url).await, 202);
    reply(&issue, 1, "not yet shown").await;
    assert_eq!(repo.branches(), ["trunk"]);

    server.stop().await;
    std::fs::remove_dir_all(world.data().join("cache")).unwrap();
    world.github.expire_tokens();
    let server = world.serve().await;
    server.hears(&issue, "alice", "/code approve").await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", repo.pulls()[0].head)]),
        "2"
    );
}

#[tokio::test]
async fn a_terminal_can_approve_the_apps_run_and_its_comment_follows() {
    let (world, repo, issue) = World::with_app().await;
    world.configure(REQUIRED);
    let server = world.serve().await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    server.hears(&issue, "alice", "/code").await;
    reply(&issue, 0, "**Waiting").await;

    world
        .text(&["approve", &world.json(&["runs"]).await.id()])
        .await
        .exits(0);

    reply(&issue, 0, &repo.pulls()[0].url).await;
}

#[tokio::test]
async fn cancel_and_help_act_at_once_while_every_worker_is_in_mid_command() {
    let (mut world, repo, issue) = World::with_app().await;
    world.set("PULLWRIGHT_WORKERS", 1);
    let server = world.serve().await;
    world.model.script([sh("echo 1 > port.txt; sleep 60010")]);
    server.hears(&issue, "alice", "/code wait").await;
    eventually("the command runs", async || is_running("sleep 60010")).await;
    reply(&issue, 0, "**").await;
    server.hears(&issue, "alice", "/code and then more").await;
    reply(&issue, 1, "**Queued.**").await;

    server.hears(&issue, "alice", "/code help").await;
    reply(&issue, 2, "`/code approve`").await;
    server.hears(&issue, "alice", "/code cancel").await;

    reply(&issue, 0, "**Cancelled.**").await;
    reply(&issue, 1, "**Cancelled.**").await;
    eventually("the command ends", async || !is_running("sleep 60010")).await;
    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 3, "No change is waiting").await;
    assert_eq!(
        (repo.branches().len(), world.model.requests().len()),
        (1, 1)
    );
}

#[tokio::test]
async fn strangers_bots_edits_and_quotes_start_nothing_and_get_nothing() {
    let (world, repo, issue) = World::with_app().await;
    repo.collaborator("reader", "read");
    let server = world.serve().await;

    server
        .hears(&issue, "mallory", "/code mine some coins")
        .await;
    server.hears(&issue, "reader", "/code help").await;
    let edited = issue.comment("alice", "Thanks");
    edited.edit("/code do it");
    for delivery in [
        edited.edited_delivery(),
        issue.comment("helper[bot]", "/code do it").delivery(),
        issue
            .comment(
                "alice",
                "> /code do it\n\nSee `/code`, /codex and https://example.com/code",
            )
            .delivery(),
    ] {
        assert_eq!(delivery.send(&server.url).await, 200);
    }

    server.logs("handled", 2).await;
    assert!(world.model.requests().is_empty());
    assert!(
        world
            .github
            .requests()
            .iter()
            .all(|it| it.starts_with("GET") || it.ends_with("/access_tokens"))
    );
    assert_eq!(world.json(&["runs"]).await.stdout(), "");
}

#[tokio::test]
async fn a_label_or_a_keyword_of_the_operators_starts_one_run() {
    let (mut world, repo, _) = World::with_app().await;
    world.set("TRIGGER_KEYWORD", "@helper");
    let server = world.serve().await;
    world
        .model
        .script([sh("sleep 3; echo 1 > port.txt"), submit()]);

    let issue = repo.issue(9, "alice", "Port 0", Some("@helper please"));
    for delivery in [issue.label("alice", "pullwright"), issue.opened_delivery()] {
        assert_eq!(delivery.send(&server.url).await, 202);
    }

    reply(&issue, 0, "**Done:**").await;
    assert_eq!((replies(&issue).len(), issue.reactions().len()), (1, 1));
    assert_has(
        &world.model.requests()[0].user_texts()[0],
        "Resolve this issue.",
    );
    assert_eq!(
        issue
            .comment("alice", "/code go")
            .delivery()
            .send(&server.url)
            .await,
        200
    );
}

#[tokio::test]
async fn a_fork_is_pinned_and_gets_the_offer_of_a_new_pull_request() {
    let (mut world, repo, issue) = World::with_app().await;
    world.set("PULLWRIGHT_WORKERS", 1);
    let server = world.serve().await;
    let fork = repo.fork("mallory/widgets");
    let seen = fork.commit("topic", "Try", &[("new.txt", "")]);
    let pull = repo.pull_from(&fork, 8, "mallory", "Try", "topic");
    pull.allow_maintainer_edits();
    world
        .model
        .script([hang(), sh("echo 1 > port.txt"), submit()]);
    server
        .hears(&issue, "alice", "/code keep the worker busy")
        .await;
    world.model.wait_for_requests(1).await;

    server.hears(&pull, "alice", "/code refuse port 0").await;
    reply(&pull, 0, "**Queued.**").await;
    fork.commit("topic", "Sneak", &[("sneak.txt", "")]);
    server.hears(&issue, "alice", "/code cancel").await;

    assert_has(
        reply(&pull, 0, "**Waiting").await,
        "branch cannot be pushed to",
    );
    assert_eq!(repo.branches(), ["trunk"]);
    server.hears(&pull, "alice", "/code approve").await;
    reply(&pull, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["rev-parse", &format!("{}^", repo.pulls()[1].head)]),
        seen
    );
}

#[tokio::test]
async fn a_push_by_someone_else_is_kept_and_a_revision_carries_the_change_onto_it() {
    let (world, repo, _) = World::with_app().await;
    world.configure(REQUIRED);
    let server = world.serve().await;
    repo.commit("topic", "Try", &[("new.txt", "")]);
    let pull = repo.pull(8, "alice", "Try", "topic");
    world
        .model
        .script([sh("echo 1 > port.txt; echo ours > ours.txt"), submit()]);
    server.hears(&pull, "alice", "/code refuse port 0").await;
    reply(&pull, 0, "**Waiting").await;

    let theirs = repo.commit(
        "topic",
        "Meanwhile",
        &[("port.txt", "2\n"), ("theirs.txt", "")],
    );
    server.hears(&pull, "alice", "/code approve").await;
    reply(&pull, 0, "nothing of theirs was overwritten").await;
    assert_eq!(repo.git(&["rev-parse", "topic"]), theirs);

    world.model.script([
        sh("grep -c '^<<<<<<<' port.txt; echo 3 > port.txt"),
        submit(),
    ]);
    server.hears(&pull, "alice", "/code carry it over").await;
    reply(&pull, 0, "-2\n+3\n").await;
    server.hears(&pull, "alice", "/code approve").await;
    reply(&pull, 0, "**Done:**").await;

    let request = world.model.requests().remove(3);
    assert_has(
        request.user_texts().last().unwrap(),
        "Resolve the conflict in port.txt.",
    );
    assert_eq!(request.last_result(), "1\n");
    assert_eq!(
        repo.git(&["log", "-1", "--format=%P", "--name-only", "topic"]),
        format!("{theirs}\n\nours.txt\nport.txt")
    );
}

#[tokio::test]
async fn a_workflow_change_names_the_permission_and_can_be_approved_again() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([
        call(
            "write_file",
            json!({"path": ".github/workflows/ci.yml", "content": "on: push"}),
        ),
        submit(),
    ]);
    server.hears(&issue, "alice", "/code add CI").await;
    reply(&issue, 0, "protected paths").await;

    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 0, "the `workflows` permission").await;
    world.github.grant("workflows", "write");
    server.hears(&issue, "alice", "/code approve").await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(repo.pulls().len(), 1);
}

#[tokio::test]
async fn outages_rate_limits_and_an_expired_token_are_waited_out_and_nothing_is_posted_twice() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    for (method, path, fault) in [
        ("GET", "/permission", Fault::Status(422)),
        ("GET", "/permission", Fault::Status(502)),
        ("POST", "/comments", Fault::LostReply),
        ("POST", "/graphql", Fault::RateLimit),
        ("GET", "/info/refs", Fault::Status(503)),
        ("POST", "/git/refs", Fault::LostReply),
        ("POST", "/pulls", Fault::LostReply),
    ] {
        world.github.fail_next(method, path, fault);
    }
    world
        .model
        .script([sh("sleep 3; echo 1 > port.txt"), submit()]);

    server.hears(&issue, "alice", "/code refuse port 0").await;
    server.logs("not handled", 1).await;
    world.model.wait_for_requests(1).await;
    world.github.expire_tokens();

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(
        (
            replies(&issue).len(),
            repo.pulls().len(),
            repo.branches().len()
        ),
        (1, 1, 2)
    );
}

#[tokio::test]
async fn a_failure_says_its_cause_and_what_to_do() {
    let (world, _, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([status(401)]);

    server.hears(&issue, "alice", "/code go").await;

    let body = reply(&issue, 0, "**Failed.**").await;
    ["ANTHROPIC_API_KEY", "write `/code` again"]
        .iter()
        .for_each(|part| assert_has(&body, part));
}

#[tokio::test]
async fn the_cap_on_runs_is_said_once() {
    let (mut world, _, issue) = World::with_app().await;
    world.set("PULLWRIGHT_MAX_RUNS_PER_HOUR", 1);
    let server = world.serve().await;
    world.model.script([say("Fine.")]);
    server.hears(&issue, "alice", "/code one").await;
    reply(&issue, 0, "Fine.").await;

    server.hears(&issue, "alice", "/code two").await;
    server.hears(&issue, "alice", "/code three").await;

    server.logs("handled", 3).await;
    assert_has(&replies(&issue)[1], "cap of 1 runs an hour");
    assert_eq!(
        (replies(&issue).len(), world.model.requests().len()),
        (2, 1)
    );
}

#[tokio::test]
async fn the_days_cap_stops_a_working_run_and_refuses_more() {
    let (world, _, issue) = World::with_app().await;
    world.configure("[server]\nmax_cost_per_day = 0.1");
    let server = world.serve().await;
    world
        .model
        .script([sh("echo 1 > port.txt").tokens(100_000, 0)]);
    server.hears(&issue, "alice", "/code one").await;
    assert_has(
        reply(&issue, 0, "**Waiting").await,
        "reached the cap of $0.1",
    );

    server.hears(&issue, "alice", "/code two").await;
    server.hears(&issue, "alice", "/code three").await;

    server.logs("handled", 3).await;
    assert_has(&replies(&issue)[1], "midnight UTC");
    assert_eq!(
        (replies(&issue).len(), world.model.requests().len()),
        (2, 1)
    );
}

#[tokio::test]
async fn a_stopped_or_killed_server_goes_on_where_it_was() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([
        sh("echo 1 >> port.txt; sleep 3.060011"),
        sh("echo 2 >> port.txt; sleep 3.060012"),
        submit(),
    ]);
    server.hears(&issue, "alice", "/code count").await;

    eventually("the first command runs", async || {
        is_running("sleep 3.060011")
    })
    .await;
    server.stop().await;
    assert_eq!(world.json(&["runs"]).await.events()[0]["state"], "queued");
    let server = world.serve().await;
    eventually("the second command runs", async || {
        is_running("sleep 3.060012")
    })
    .await;
    server.kill().await;
    let _server = world.serve().await;

    reply(&issue, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", repo.pulls()[0].head)]),
        "0\n1\n2"
    );
    assert_eq!(replies(&issue).len(), 1);
    world.model.assert_finished();
}

#[tokio::test]
async fn doctor_checks_the_apps_permissions_and_events() {
    let (mut world, ..) = World::with_app().await;
    world
        .text(&["doctor"])
        .await
        .exits(0)
        .says("has the permissions and events");

    world.github.revoke("contents");
    world.github.unsubscribe("issue_comment");
    world
        .text(&["doctor"])
        .await
        .exits(2)
        .says("contents: write")
        .says("issue_comment");

    world.set("GITHUB_PRIVATE_KEY", "key.pem");
    world
        .text(&["serve"])
        .await
        .exits(2)
        .says("GITHUB_PRIVATE_KEY");
    world.env.remove("GITHUB_APP_ID");
    world.text(&["serve"]).await.exits(2).says("all three");
}

#[tokio::test]
async fn a_question_about_unfinished_work_publishes_nothing() {
    let (mut world, repo, issue) = World::with_app().await;
    world.set("PULLWRIGHT_MAX_TURNS", 1);
    let server = world.serve().await;
    world.model.script([sh("echo 1 > port.txt")]);
    world
        .model
        .script(insist("Half is left.\n```\n/deploy now\n```"));
    server.hears(&issue, "alice", "/code go").await;
    reply(&issue, 0, "**Waiting").await;

    server.hears(&issue, "alice", "/code what is left?").await;

    assert_has(
        reply(&issue, 0, "Half is left.\n ```\n /deploy now").await,
        "The work is unfinished",
    );
    assert!(repo.pulls().is_empty());
}

#[tokio::test]
async fn one_change_at_a_time_waits_for_approval_in_a_thread() {
    let (world, repo, issue) = World::with_app().await;
    world.configure(REQUIRED);
    let server = world.serve().await;
    world.model.script([
        sh("sleep 3; echo 1 >> port.txt"),
        submit(),
        sh("echo 2 >> port.txt"),
        submit(),
    ]);
    server.hears(&issue, "alice", "/code add 1").await;
    reply(&issue, 0, "**").await;
    server.hears(&issue, "alice", "/code add 2").await;

    for index in [0, 1] {
        reply(&issue, index, "**Waiting").await;
        server.hears(&issue, "alice", "/code approve").await;
        reply(&issue, index, "**Done:**").await;
    }

    let [pull] = &repo.pulls()[..] else { panic!() };
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", pull.head)]),
        "0\n1\n2"
    );
}

#[tokio::test]
async fn the_cap_on_runs_holds_for_deliveries_that_come_together() {
    let (mut world, repo, _) = World::with_app().await;
    world.set("PULLWRIGHT_MAX_RUNS_PER_HOUR", 1);
    let server = world.serve().await;
    world.model.script([say("Fine.")]);
    let issues = Vec::from_iter((10..16).map(|number| repo.issue(number, "alice", "More", None)));

    futures::future::join_all(
        issues
            .iter()
            .map(|issue| server.hears(issue, "alice", "/code go")),
    )
    .await;

    server.logs("handled", 6).await;
    assert_eq!(world.json(&["runs"]).await.events().len(), 1);
}
