//! One whole story for each door: question, answer, plan, approval, a kill, an edit by hand, proof and pull request.
//! The page's is in `web/tests`.

use fake_github::Repo;
use fake_model::{Turn, call, hang};
use serde_json::json;

use crate::{
    dialogue::{ask, plan},
    server::*,
    terminal::Terminal,
    world::*,
};

const TEST: &str =
    "grep -q 80 port.txt && echo 'ok 1 - port' || { echo 'not ok 1 - port'; exit 1; }";

/// The model's part, up to the kill.
fn begin(world: &World) {
    world.model.script([
        sh("echo explored > junk.txt"),
        ask("Which port?", &["The usual one", "The spare one"]),
        plan("Use the spare port."),
        sh(format!(
            "echo 80 > port.txt; mkdir tests; echo \"{TEST}\" > tests/port.sh; echo written-$((6 * 7))"
        )),
        hang(),
    ]);
}

async fn wait_for_the_moment_to_kill(world: &World) {
    world.model.wait_for_requests(5).await;
    eventually("the last turn is stored", async || {
        let entries = world.sql("SELECT entry FROM conversation").await;
        entries.concat().contains("written-42")
    })
    .await;
}

fn submit_with_test() -> Turn {
    let words = json!({
        "title": "Use port 80", "summary": "It listens on 80.", "commit_message": "fix: use port 80",
        "test_command": "bash tests/port.sh",
    });
    call("submit", words)
}

/// The pull request has the person's file and a proof of it, and one conversation led there.
fn assert_published(world: &World, repo: &Repo) {
    let [pull] = &repo.pulls()[..] else {
        panic!("not one pull request")
    };
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", pull.head)]),
        "8080"
    );
    assert_eq!(
        repo.git(&["ls-tree", "-r", "--name-only", &pull.head]),
        "port.txt\ntests/port.sh"
    );
    assert_has(&pull.body, "Proven");

    world.model.assert_finished();
    let requests = world.model.requests();
    assert_eq!(requests.len(), 6);
    assert!(requests[3].extends(&requests[0]));
    assert_has(requests[5].user_texts().concat(), "The spare one");
}

#[tokio::test]
async fn at_a_terminal() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    world.git(&[
        "clone",
        &repo.git(&["rev-parse", "--absolute-git-dir"]),
        ".",
    ]);
    begin(&world);

    let mut terminal = Terminal::open(&world, "fix acme/widgets#7 --plan");
    assert_has(terminal.shows("Your answer").await, "2. The spare one");
    terminal.types("2\n").await;
    assert_has(
        terminal.shows("[a]pprove the plan").await,
        "Use the spare port.",
    );
    terminal.types("a\n").await;
    wait_for_the_moment_to_kill(&world).await;
    terminal.kill(&world).await;

    let id = world.json(&["runs"]).await.id();
    world.model.script([submit_with_test()]);
    let mut terminal = Terminal::open(&world, &format!("resume {id}"));
    let screen = terminal.shows("[a]pprove").await;
    assert_has(screen.lines().nth_back(1).unwrap(), "Proven");
    terminal.types("l\n").await;
    assert_eq!(terminal.ends().await.0, 3);
    assert_eq!(repo.branches(), ["trunk"]);

    world
        .text(&["checkout", &id, "--branch", "mine"])
        .await
        .exits(0);
    world.git(&["switch", "mine"]);
    world.commit(&[("port.txt", "8080\n")]);
    let mut terminal = Terminal::open(&world, &format!("revise {id} --from mine"));
    let screen = terminal.shows("[a]pprove").await;
    assert_has(&screen, "+8080");
    assert_has(screen.lines().nth_back(1).unwrap(), "Proven");
    terminal.types("a\n").await;
    let (code, screen) = terminal.ends().await;

    assert_eq!(code, 0, "{screen}");
    assert_has(screen, "Pull request: ");
    assert_published(&world, &repo);
}

#[tokio::test]
async fn in_comments() {
    let (world, repo, issue) = World::with_app().await;
    repo.collaborator("bob", "read");
    world.configure("[github]\napproval = 'required'");
    let server = world.serve().await;
    begin(&world);

    server.hears(&issue, "alice", "/code --plan mend it").await;
    assert_has(reply(&issue, 0, "**A question.**").await, "- The spare one");
    server.hears(&issue, "bob", "/code The usual one").await;
    server.hears(&issue, "alice", "/code The spare one").await;
    reply(&issue, 0, "Use the spare port.").await;
    server.hears(&issue, "bob", "/code approve").await;
    server.hears(&issue, "alice", "/code approve").await;
    wait_for_the_moment_to_kill(&world).await;
    server.kill().await;

    world.model.script([submit_with_test()]);
    let server = world.serve().await;
    assert_has(reply(&issue, 0, "**Waiting for approval.**").await, "+80");
    assert_eq!(repo.branches(), ["trunk"]);

    let test = format!("{TEST}\n");
    repo.commit(
        "mine",
        "Use 8080",
        &[("port.txt", "8080\n"), ("tests/port.sh", &test)],
    );
    server.hears(&issue, "alice", "/code --from mine").await;
    assert_has(reply(&issue, 0, "+8080").await, "Proven");
    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 0, "**Done:**").await;

    assert_eq!(replies(&issue).len(), 1);
    assert_published(&world, &repo);
    assert_lacks(
        world.model.requests()[5].user_texts().concat(),
        "The usual one",
    );
}
