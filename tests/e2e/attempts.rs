//! Several attempts at one task, and the choice among them.

use fake_model::{Turn, call, hang, say, status};
use serde_json::{Value, json};

use crate::{dialogue::ask, life::kill, server::*, world::*};

pub const BUGGY: &str = "exports.double = (n) => n;\n\n\n\n\n\nexports.half = (n) => n / 2;\n";
pub const SETTINGS: &str = "setup = ''\ntest = 'node suite.js'";
/// Runs the tests in one process, where `node --test` would start one more for each file.
const SUITE: &str = "require('node:test');
for (const name of require('node:fs').readdirSync('test')) require(`./test/${name}`);
";

/// A file of one test, for Node's own runner.
pub fn test_of(name: &str, claim: &str) -> String {
    format!(
        "const maths = require('../maths.js');\n\
         require('node:test')('{name}', () => require('node:assert').ok({claim}));\n"
    )
}

pub fn write(path: &str, content: &str) -> Turn {
    sh(format!("cat > {path} <<'END'\n{content}END"))
}

pub fn submit_with(command: &str) -> Turn {
    let words = json!({"title": "Double", "summary": "Doubled.", "commit_message": "Double", "test_command": command});
    call("submit", words)
}

/// The turns that put `maths` in place, with a test that holds `claim`. All attempts' tests share a path and a name.
pub fn solution(maths: &str, claim: &str) -> Vec<Turn> {
    vec![
        write("maths.js", maths),
        write("test/double.js", &test_of("doubles", claim)),
        submit_with("node test/double.js"),
    ]
}

pub fn right() -> Vec<Turn> {
    let maths = BUGGY.replacen("=> n;", "=> {\n  return 2 * n;\n};", 1);
    solution(&maths, "maths.double(2) === 4")
}

/// Smaller than the right one.
pub fn fitted() -> Vec<Turn> {
    let maths = BUGGY.replacen("=> n;", "=> (n === 3 ? 6 : n);", 1);
    solution(&maths, "maths.double(3) === 6")
}

pub fn breaking() -> Vec<Turn> {
    let maths = BUGGY
        .replacen("=> n;", "=> n * 2;", 1)
        .replace("/ 2", "/ 3");
    solution(&maths, "maths.double(5) === 10")
}

/// Gives each model, by its name, turns of its own. It repeats the last.
pub fn cast(world: &World, parts: Vec<(&'static str, Vec<Turn>)>) {
    world.model.respond(move |request| {
        let (_, turns) = parts
            .iter()
            .find(|(name, _)| request.body["model"] == *name)
            .unwrap();
        turns[request.results().len().min(turns.len() - 1)].clone()
    });
}

pub async fn maths() -> World {
    let world = World::with_provider("openai-compatible").await;
    world.commit(&[
        ("maths.js", BUGGY),
        ("suite.js", SUITE),
        ("test/half.js", &test_of("halves", "maths.half(4) === 2")),
        (".pullwright.toml", SETTINGS),
    ]);
    world
}

const FIX: [&str; 5] = ["fix", "--task", "Mend double", "--branch", "out"];

async fn race(world: &World, parts: Vec<(&'static str, Vec<Turn>)>) -> Ran {
    let models = Vec::from_iter(parts.iter().flat_map(|(name, _)| ["--model", name]));
    cast(world, parts);
    world.json(&[&FIX, &models[..]].concat()).await
}

fn notes_of(ran: &Ran, attempt: u32) -> String {
    let solutions = ran.all("solution");
    let own = solutions.iter().rfind(|event| event["attempt"] == attempt);
    own.unwrap()["data"]["proof"]["notes"].to_string()
}

fn verdicts(ran: &Ran) -> Value {
    let attempts = ran.last("attempts");
    let items = attempts["items"].as_array().unwrap();
    items
        .iter()
        .map(|it| it["solution"]["verdict"].clone())
        .collect()
}

#[tokio::test]
async fn the_right_fix_wins_over_a_smaller_fitted_one_and_over_one_that_breaks_the_suite() {
    let world = maths().await;

    let parts = vec![
        ("fitted", fitted()),
        ("breaking", breaking()),
        ("right", right()),
    ];
    let ran = race(&world, parts).await.exits(3);

    let attempts = ran.last("attempts");
    assert_eq!(verdicts(&ran), json!(["proven", "failing", "proven"]));
    assert_eq!(attempts["chosen"], 3);
    let added = |place: usize| attempts["items"][place]["solution"]["additions"].as_u64();
    assert!(added(0) < added(2));
    assert_has(
        notes_of(&ran, 3),
        "also passes the tests of 2 independent attempts",
    );
    assert_has(notes_of(&ran, 1), "a test of attempt 3");
    assert_eq!(ran.solution()["proof"]["warnings"], json!([]));
    assert!(
        ran.all("tool_call")
            .iter()
            .all(|call| call["attempt"].is_u64())
    );

    world.text(&["approve", &ran.id()]).await.exits(0);
    assert_has(world.git(&["show", "out:maths.js"]), "return 2 * n");
}

#[tokio::test]
async fn a_test_that_needs_a_name_of_its_own_fix_counts_for_nothing() {
    let world = maths().await;
    let maths = BUGGY.replacen(
        "=> n;",
        "=> n + n;\n\n\n\nexports.twice = exports.double;",
        1,
    );

    let with_a_value = BUGGY.replacen("=> n;", "=> (n === 3 ? 6 : n);\nexports.SIX = 6;", 1);

    let parts = vec![
        ("naming", solution(&maths, "maths.twice(2) === 4")),
        ("right", right()),
        (
            "valued",
            solution(&with_a_value, "maths.double(3) === maths.SIX"),
        ),
    ];
    let ran = race(&world, parts).await.exits(3);

    assert_lacks(notes_of(&ran, 2), "attempt");
    assert_eq!(ran.last("attempts")["chosen"], 2);
}

#[tokio::test]
async fn identical_attempts_are_no_second_opinion_and_share_one_set_up() {
    let world = maths().await;
    let settings = SETTINGS.replace("''", "'echo $RANDOM$RANDOM > ~/stamp'");
    world.commit(&[(".pullwright.toml", &format!("{settings}\nattempts = 2"))]);
    cast(
        &world,
        vec![("small-model", [vec![sh("cat ~/stamp")], right()].concat())],
    );

    let ran = world.json(&FIX).await.exits(3);

    assert_has(notes_of(&ran, 1), "Attempt 2 made the same change.");
    assert_lacks(notes_of(&ran, 1), "independent");
    let last = world
        .model
        .requests()
        .into_iter()
        .filter(|it| it.results().len() == 3);
    let stamps = Vec::from_iter(last.map(|it| it.results().remove(0)));
    assert_eq!(stamps[0], stamps[1]);
}

#[tokio::test]
async fn one_that_fails_or_asks_does_not_sink_the_rest_and_any_can_be_revised_and_approved() {
    let world = maths().await;
    let asking = [vec![ask("Twice?", &[]), ask("Sure?", &[])], fitted()].concat();

    let parts = vec![
        ("broken", vec![status(400)]),
        ("asking", asking),
        ("right", right()),
    ];
    let ran = race(&world, parts).await.exits(3);

    let id = ran.id();
    assert_eq!(verdicts(&ran), json!([null, null, "proven"]));
    assert_has(ran.last("attempts")["items"][1].to_string(), "Twice?");
    world
        .text(&["approve", &id, "--attempt", "1"])
        .await
        .exits(1);
    world
        .text(&["approve", &id, "--attempt", "4"])
        .await
        .exits(2);

    let asked = world
        .json(&["revise", &id, "--attempt", "2", "Yes"])
        .await
        .exits(3);
    assert_has(asked.last("attempts")["items"][1].to_string(), "Sure?");
    let answered = world
        .json(&["revise", &id, "--attempt", "2", "Yes"])
        .await
        .exits(3);
    assert_eq!(verdicts(&answered), json!([null, "proven", "proven"]));
    assert_eq!(answered.last("attempts")["chosen"], 2);
    assert_has(notes_of(&answered, 2), "a test of attempt 3");

    world
        .text(&["show", &id, "--attempt", "3"])
        .await
        .exits(0)
        .says("return 2 * n")
        .says(&format!("approve {id} --attempt 3 --tree"));
    world
        .text(&["approve", &id, "--attempt", "3"])
        .await
        .exits(0);
    assert_has(world.git(&["show", "out:maths.js"]), "return 2 * n");
}

#[tokio::test]
async fn twins_count_once_and_a_revision_that_comes_to_nothing_leaves_the_best() {
    let world = maths().await;
    let parts = vec![
        ("fitted", fitted()),
        ("right", right()),
        ("twin", fitted()),
        ("asking", vec![ask("Twice?", &[]), say("I cannot.")]),
    ];
    let ran = race(&world, parts).await.exits(3);
    assert_has(notes_of(&ran, 2), "the tests of 1 independent attempt.");

    let revise = ["revise", &ran.id(), "--attempt", "4", "Yes"];
    let revised = world.json(&revise).await.exits(3);

    assert_eq!(revised.last("attempts")["chosen"], 2);
}

#[tokio::test]
async fn one_that_stalls_is_given_up() {
    let world = maths().await;

    let ran = race(&world, vec![("silent", vec![hang()]), ("right", right())])
        .await
        .exits(3);

    assert_eq!(verdicts(&ran), json!([null, "proven"]));
    assert_has(
        ran.last("attempts")["items"][0].to_string(),
        "turns took over",
    );
}

#[tokio::test]
async fn a_crash_resumes_each() {
    let world = maths().await;
    let halting = |turns: Vec<Turn>| vec![turns[0].clone(), hang()];
    cast(
        &world,
        vec![("fitted", halting(fitted())), ("right", halting(right()))],
    );
    let child = world.spawn(&[&FIX[..], &["--model", "fitted", "--model", "right"]].concat());
    eventually("both have a checkpoint", async || {
        world.model.request_count() == 4
            && world.sql("SELECT snapshot FROM checkpoints").await.len() == 2
    })
    .await;
    let id = kill(&world, child).await;
    cast(&world, vec![("fitted", fitted()), ("right", right())]);

    let ran = world.json(&["resume", &id]).await.exits(3);

    assert_eq!(verdicts(&ran), json!(["proven", "proven"]));
    assert_eq!(ran.last("attempts")["chosen"], 2);
    assert_eq!(world.model.request_count(), 8);
}

#[tokio::test]
async fn they_share_the_cost_limit_and_each_has_its_own_turns() {
    for (limit, requests) in [(["--max-turns", "2"], 6..=6), (["--max-cost", "5"], 5..=7)] {
        let world = World::new().await;
        world.configure(
            "[agent]\nattempts = 3\nmodel = 'dear'\n[model.dear]\ninput = 0\noutput = 1000",
        );
        let dollars = if limit[0] == "--max-cost" { 1 } else { 0 };
        world
            .model
            .respond(move |_| sh("echo $RANDOM >> port.txt").tokens(10, dollars * 1000));

        let ran = world.json(&[&FIX[..], &limit].concat()).await.exits(3);

        assert!(requests.contains(&world.model.request_count()), "{limit:?}");
        assert!(ran.solution()["unfinished"].is_string());
    }
}

#[tokio::test]
async fn a_count_past_the_limit_is_refused() {
    let world = World::new().await;
    for count in ["0", "9", "many"] {
        world
            .text(&[&FIX[..], &["--attempts", count]].concat())
            .await
            .exits(2)
            .says("1 to 8");
    }
    let two_models = ["--attempts", "1", "--model", "a", "--model", "b"];
    world
        .text(&[&FIX[..], &two_models].concat())
        .await
        .exits(2)
        .says("as many attempts");
    assert_eq!(world.model.request_count(), 0);
}

#[tokio::test]
async fn a_comment_asks_for_attempts_and_approves_another_than_the_chosen_one() {
    let (world, repo, issue) = World::with_app().await;
    world.configure("[github]\napproval = 'required'");
    let server = world.serve().await;
    world
        .model
        .respond(|request| match request.results().len() {
            0 => sh("echo $RANDOM$RANDOM > port.txt"),
            _ => submit(),
        });

    server
        .hears(&issue, "alice", "/code --attempts 99 go")
        .await;
    reply(&issue, 0, "1 to 8").await;
    server.hears(&issue, "alice", "/code --attempts 2 go").await;
    assert_has(
        reply(&issue, 1, "**Waiting for approval.**").await,
        "| 1 (chosen) | untested |",
    );
    server
        .hears(&issue, "alice", "/code approve --attempt 2")
        .await;
    reply(&issue, 1, "**Done:**").await;

    let id = world.json(&["runs"]).await.id();
    let tree = repo.git(&["rev-parse", &format!("{}^{{tree}}", repo.pulls()[0].head)]);
    assert_eq!(
        world.json(&["show", &id]).await.last("attempts")["items"][1]["solution"]["tree"],
        tree
    );
}
