//! Questions, plans and guidance, and what a later run remembers.

use fake_model::{Turn, call, hang, say};
use serde_json::json;

use crate::{server::*, world::*};

pub fn ask(question: &str, options: &[&str]) -> Turn {
    call("ask", json!({"question": question, "options": options}))
}

pub fn plan(summary: &str) -> Turn {
    let items = json!([{"text": "Change the port", "done": false}]);
    call("submit_plan", json!({"summary": summary, "items": items}))
}

#[tokio::test]
async fn a_question_waits_with_its_files_and_the_same_conversation_goes_on() {
    for provider in PROVIDERS {
        let world = World::with_provider(provider).await;
        world.model.script([
            sh("echo 1 > port.txt"),
            ask("And then?", &[]),
            sh("echo 2 >> port.txt"),
            submit(),
        ]);

        let asked = world.fix().await.exits(3);
        let id = asked.id();
        assert_eq!(asked.last("question")["content"], "And then?");
        assert_eq!(asked.last("status")["waiting"]["on"], "answer");
        for command in ["approve", "resume"] {
            world.text(&[command, &id]).await.exits(1);
        }
        world.json(&["revise", &id, "Add a 2"]).await.exits(0);

        assert_eq!(world.git(&["show", "out:port.txt"]), "1\n2");
        let requests = world.model.requests();
        assert!(requests[2].extends(&requests[1]));
        assert_has(requests[2].user_texts().pop().unwrap(), "Add a 2");
    }
}

#[tokio::test]
async fn a_model_that_asks_again_and_again_is_told_to_decide() {
    let world = World::new().await;
    world
        .model
        .script(["1?", "2?", "3?", "4?"].map(|it| ask(it, &[])));
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    let id = world.fix().await.exits(3).id();
    for code in [3, 3, 0] {
        world.json(&["revise", &id, "Yes"]).await.exits(code);
    }

    assert_has(
        world.model.requests()[4].last_result(),
        "Decide for yourself",
    );
}

#[tokio::test]
async fn an_answer_brings_no_fresh_allowance() {
    let world = World::new().await;
    world
        .model
        .script([sh("echo 1 > port.txt"), ask("More?", &[])]);
    world.model.respond(|_| sh("echo 2 >> port.txt"));

    let id = world
        .json(&["fix", "--task", "Go", "--max-turns", "4"])
        .await
        .exits(3)
        .id();
    let ran = world.json(&["revise", &id, "Yes"]).await.exits(3);

    assert!(ran.solution()["unfinished"].is_string());
    assert_eq!(world.model.request_count(), 4);
}

#[tokio::test]
async fn a_plan_is_revised_and_approved_and_that_approves_no_solution() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "plan = true")]);
    world.model.script([
        sh("echo explored > port.txt"),
        submit(),
        plan("First plan."),
        plan("Second plan."),
        sh("cat port.txt; echo 1 > port.txt"),
        submit(),
    ]);

    let first = world.json(&["fix", "--task", "Go"]).await.exits(3);
    let id = first.id();
    assert_eq!(first.last("status")["waiting"]["on"], "plan");
    assert!(first.all("solution").is_empty());
    world
        .text(&["revise", &id, "Smaller"])
        .await
        .exits(3)
        .says("Second plan.");
    world
        .text(&["approve", &id, "--draft"])
        .await
        .exits(2)
        .says("publishes nothing");
    let worked = world.json(&["approve", &id]).await.exits(3);

    assert_eq!(worked.last("status")["waiting"]["on"], "solution");
    assert_eq!(world.git(&["branch", "--format=%(refname:short)"]), "trunk");
    let last = world.model.requests().pop().unwrap();
    assert_lacks(last.last_result(), "explored");
    assert_has(last.user_texts().concat(), "Smaller");
    world.model.assert_finished();
}

#[tokio::test]
async fn a_plan_that_was_changed_elsewhere_is_not_approved_unseen() {
    let world = World::new().await;
    world
        .model
        .script([plan("First plan."), plan("Second plan.")]);
    let id = world
        .json(&["fix", "--task", "Go", "--plan", "--yes"])
        .await
        .exits(3)
        .id();
    let note = world.data().join("shown").join(&id);
    let seen = std::fs::read(&note).unwrap();
    world.json(&["revise", &id, "Other"]).await.exits(3);
    std::fs::write(note, seen).unwrap();

    world.text(&["approve", &id]).await.exits(1).says("show");

    assert_eq!(world.model.request_count(), 2);
}

#[tokio::test]
async fn revise_guides_a_run_that_works() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt; sleep 2")]);
    world.model.respond(|_| submit());
    let child = world.spawn(&["fix", "--task", "Go"]);
    world.model.wait_for_requests(1).await;
    let id = world.json(&["runs"]).await.id();

    world
        .text(&["revise", &id, "Mind the docs"])
        .await
        .exits(0)
        .says("next turn");

    Ran::wait(child).await.exits(3).says("> Mind the docs");
    assert_has(
        world.model.requests().pop().unwrap().user_texts().concat(),
        "Mind the docs",
    );
}

#[tokio::test]
async fn a_run_that_nobody_answers_holds_no_worker_and_cancelling_frees_its_thread() {
    let (mut world, repo, issue) = World::with_app().await;
    world.set("PULLWRIGHT_WORKERS", 1);
    let other = repo.issue(8, "alice", "Another", None);
    let server = world.serve().await;
    world
        .model
        .script([sh("sleep 600.21 &> /dev/null &"), ask("Which, @bob?", &[])]);
    server.hears(&issue, "alice", "/code go").await;
    assert_has(reply(&issue, 0, "**A question.**").await, "`@bob`");
    eventually("its sandbox is gone", async || !is_running("sleep 600.21")).await;

    world.model.script([say("Another answer.")]);
    server.hears(&other, "alice", "/code why?").await;
    reply(&other, 0, "Another answer.").await;

    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 1, "Answer it first.").await;
    server.hears(&issue, "alice", "/code cancel").await;
    reply(&issue, 0, "**Cancelled.**").await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    server.hears(&issue, "alice", "/code start again").await;
    reply(&issue, 2, "**Done:**").await;
}

#[tokio::test]
async fn an_answer_or_an_approval_that_comes_twice_starts_nothing_more() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world
        .model
        .script([plan("A plan."), ask("Which?", &[]), hang()]);
    server.hears(&issue, "alice", "/code --plan go").await;
    reply(&issue, 0, "A plan.").await;

    for _ in 0..2 {
        server.hears(&issue, "alice", "/code approve").await;
    }
    reply(&issue, 0, "**A question.**").await;
    reply(&issue, 1, "").await;
    for _ in 0..2 {
        server.hears(&issue, "alice", "/code This one").await;
    }

    eventually("the second is guidance", async || {
        world.sql("SELECT content FROM guidance").await.len() == 1
    })
    .await;
    assert_eq!(world.sql("SELECT id FROM runs").await.len(), 1);
    assert_eq!(repo.branches(), ["trunk"]);
}

#[tokio::test]
async fn a_later_run_reads_what_earlier_ones_said() {
    let (world, _, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([ask("Which port?", &[])]);
    world.model.script([say("There are two ways: A and B.")]);
    server.hears(&issue, "alice", "/code how?").await;
    reply(&issue, 0, "**A question.**").await;
    server.hears(&issue, "alice", "/code The usual").await;
    reply(&issue, 0, "two ways").await;

    world.model.script([sh("echo 1 > port.txt"), submit()]);
    server.hears(&issue, "alice", "/code do B").await;
    reply(&issue, 1, "**Done:**").await;

    let task = world.model.requests().pop().unwrap().user_texts().remove(0);
    assert_has(&task, "Which port?");
    assert_eq!(task.matches("There are two ways").count(), 1, "{task}");
    assert_lacks(task, "[Run ");
}
