//! A run that is killed in every phase ends as one that is left alone. `scripts/test` runs this on both databases.

use std::{collections::BTreeSet, time::Duration};

use fake_github::Repo;
use fake_model::{Request, Turn, call, say};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::world::*;

const ADD_TEST: &str = r#"mkdir -p tests; echo "grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }" > tests/port.sh"#;

/// What the model does. Each is a function of the conversation, so a call that is repeated gets the same reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Model {
    Proves,
    /// Its first try fails, and its second passes.
    Repairs,
    /// Its first try fails, and it submits again with no command.
    Hides,
    SubmitsUntested,
    NeverEnds,
    Answers,
}

impl Model {
    fn reply(self, request: &Request) -> Turn {
        let words = json!({"title": "Mend", "summary": "Done.", "commit_message": "Mend", "test_command": "bash tests/port.sh"});
        let write = |port| sh(format!("{ADD_TEST}; echo {port} > port.txt"));
        match (self, request.results().len()) {
            (Self::Answers, _) => say("It is fine."),
            (Self::NeverEnds, _) => sh(format!(
                "echo 1 > port.txt; echo {}",
                request.results().len()
            )),
            (Self::Proves | Self::SubmitsUntested, 0) | (Self::Repairs, 2) => write(1),
            (Self::Repairs | Self::Hides, 0) => write(2),
            (Self::SubmitsUntested, _) | (Self::Hides, 2..) => submit(),
            _ => call("submit", words),
        }
    }
}

/// Some of the flags of `fix`. With `Proves` and `Repairs`, the run always goes on to be published.
fn flags(model: Model, random: &mut fastrand::Rng) -> Vec<&'static str> {
    let mut flags = vec!["--yes", "--max-turns", "6"];
    if model == Model::SubmitsUntested || random.bool() {
        flags.extend(["--require", "proven"]);
    }
    let others: [&[&str]; 5] = [
        &["--draft"],
        &["--signoff"],
        &["--branch", "out"],
        &["--setup", "touch ~/ready"],
        &["--test", "test -e port.txt"],
    ];
    flags.extend(others.into_iter().filter(|_| random.bool()).flatten());
    flags
}

/// A world in which no transition from the version in the table `hold` is ever stored.
async fn setting(model: Model) -> (World, Repo) {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    world.model.respond(move |request| model.reply(request));
    world.text(&["runs"]).await.exits(0);
    let trigger = match world.postgres {
        Some(_) => {
            "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 WHILE EXISTS (SELECT FROM hold WHERE version = OLD.version) LOOP PERFORM pg_sleep(0.02); END LOOP;
                 RETURN NEW;
             END $$;
             CREATE TRIGGER hold BEFORE UPDATE OF phase ON runs FOR EACH ROW EXECUTE FUNCTION hold()"
        }
        None => {
            "CREATE TRIGGER hold BEFORE UPDATE OF phase ON runs WHEN OLD.version IN hold BEGIN
                 SELECT count(*) FROM (WITH RECURSIVE endless AS (SELECT 1 UNION ALL SELECT 1 FROM endless)
                                       SELECT 1 FROM endless);
             END"
        }
    };
    world
        .sql(&format!(
            "CREATE TABLE hold (version BIGINT); INSERT INTO hold VALUES (-1); {trigger}"
        ))
        .await;
    (world, repo)
}

/// All that a person could tell of how the run ended.
async fn ending(world: &World, repo: &Repo, ran: Ran) -> Value {
    let id = world.json(&["runs"]).await.id();
    let shown = world.json(&["show", &id]).await;
    let solution = shown.all("solution").pop().unwrap_or_default()["data"].take();
    let commits = repo
        .branches()
        .into_iter()
        .filter(|branch| branch != "trunk")
        .map(|branch| {
            let log = repo.git(&["log", "--format=%T %an %B", &format!("trunk..{branch}")]);
            json!([branch == "out", log])
        });
    let pulls = repo
        .pulls()
        .into_iter()
        .map(|pull| json!([pull.title, pull.draft]));
    let proof = &solution["proof"];
    json!({
        "exit": ran.0.status.code(),
        "tree": solution["tree"],
        "proof": [proof["verdict"], proof["command"], proof["suite"]["command"], proof["warnings"]],
        "is_set_up": proof["repeat"].as_str().map(|recipe| recipe.contains("~/ready")),
        "proofs": shown.all("proof").len(),
        "waiting": shown.last("status")["waiting"],
        "commits": Vec::from_iter(commits),
        "pulls": Vec::from_iter(pulls),
    })
}

/// Kills the command once in each phase that it reaches, at a random moment. Returns its end, and those phases.
async fn kill_in_every_phase(
    world: &World,
    fix: &[&str],
    random: &mut fastrand::Rng,
) -> (Ran, Vec<String>) {
    let mut phases = Vec::new();
    let mut held = 0;
    world.sql("UPDATE hold SET version = 0").await;
    let mut child = world.spawn(fix);
    loop {
        let at_held = format!(
            "SELECT phase FROM runs WHERE version = {held} AND state IN ('queued', 'working')"
        );
        let mut phase = None;
        eventually("the next phase, or the end", async || {
            phase = world.sql(&at_held).await.pop();
            phase.is_some() || child.try_wait().unwrap().is_some()
        })
        .await;
        let Some(phase) = phase else {
            return (Ran::wait(child).await, phases);
        };
        tokio::time::sleep(Duration::from_millis(random.u64(..400))).await;
        child.kill().await.unwrap();
        if world.postgres.is_some() {
            let held_sessions = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
            world
                .sql(&format!(
                    "SELECT pg_terminate_backend(pid, 10000)::text {held_sessions}"
                ))
                .await;
        }

        // Resuming and taking are a transition each, and the step that was cut off is one more.
        held += if phase.contains("queued") { 2 } else { 3 };
        phases.push(phase);
        world
            .sql(&format!(
                "UPDATE hold SET version = {held}; UPDATE runs SET seen_at = 0"
            ))
            .await;
        child = world.spawn(&["resume", &world.sql("SELECT id FROM runs").await[0]]);
    }
}

#[tokio::test]
async fn a_run_with_any_flags_ends_the_same_when_it_is_killed_in_every_phase() {
    use Model::*;
    let models = [Proves, Repairs, Hides, SubmitsUntested, NeverEnds, Answers];
    let killed_in = join_all((1..).zip(models).map(async |(seed, model)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let fix = [&["fix", "acme/widgets#7"][..], &flags(model, &mut random)].concat();
        let (calm, its_repo) = setting(model).await;
        let expected = ending(&calm, &its_repo, calm.text(&fix).await).await;

        let (world, repo) = setting(model).await;
        let (ran, phases) = kill_in_every_phase(&world, &fix, &mut random).await;

        assert_eq!(
            ending(&world, &repo, ran).await,
            expected,
            "{model:?} {fix:?}"
        );
        assert!(
            world.model.request_count() <= calm.model.request_count() + 2,
            "{model:?}"
        );
        let (exit, verdict) = (&expected["exit"], &expected["proof"][0]);
        match model {
            Proves | Repairs => assert_eq!((exit, verdict), (&json!(0), &json!("proven"))),
            Hides => assert_eq!(verdict, "failing"),
            SubmitsUntested | NeverEnds => assert_eq!(exit, 3),
            Answers => assert_eq!((exit, verdict), (&json!(0), &Value::Null)),
        }
        phases
    }));

    let killed_in = BTreeSet::from_iter(killed_in.await.concat());
    for phase in [
        "queued",
        "preparing",
        "working",
        "proving",
        "approving",
        r#""pushed":null"#,
        r#""pushed":{"#,
        r#""pr_url":""#,
    ] {
        assert!(
            killed_in.iter().any(|it| it.contains(phase)),
            "no kill met {phase}"
        );
    }
}
