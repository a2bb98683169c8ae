//! `pullwright init` and `/code init`.

use fake_model::{Turn, call, say};
use serde_json::json;

use crate::{server::*, world::*};

const MAKEFILE: (&str, &str) = (
    "Makefile",
    "test:\n\t@printf '1..2\\nok 1 - a\\nok 2 - b\\n'\n",
);

fn write_settings(text: &str) -> Turn {
    call(
        "write_file",
        json!({"path": ".pullwright.toml", "content": text}),
    )
}

#[tokio::test]
async fn inference_needs_no_key_and_keeps_what_the_file_says() {
    let mut world = World::new().await;
    world.env.retain(|name, _| !name.ends_with("_API_KEY"));
    world
        .text(&["init"])
        .await
        .exits(2)
        .says("no command for the suite is known")
        .says("set its key");
    let own = "# Ours\n[env]\nTZ = 'UTC'";
    world.commit(&[MAKEFILE, (".pullwright.toml", own)]);

    let ran = world
        .json(&["init", "--branch", "out"])
        .await
        .exits(3)
        .says("2 tests pass");
    world.json(&["approve", &ran.id()]).await.exits(0);

    assert_eq!(ran.last("proof")["tests"]["passed"], 2);
    assert_eq!(
        world.git(&["show", "out:.pullwright.toml"]),
        format!("test = \"make -k test\"\n{own}")
    );
    world.git(&["merge", "out"]);
    world.text(&["init"]).await.exits(0).says("works as it is");
}

#[tokio::test]
async fn where_inference_fails_the_model_writes_the_file_and_it_is_tried_afresh() {
    let world = World::new().await;
    world.commit(&[("Makefile", "test:\n\t@cat ~/results\n")]);
    let prepare = "printf '1..1\\nok 1\\n' > ~/results";
    world.model.script([
        sh(prepare),
        write_settings("test = 'make test'\nimage = 'example.com/mine'"),
        submit(),
        write_settings("test = 'make test'"),
        submit(),
        write_settings(&format!("test = 'make test'\nsetup = {prepare:?}")),
        submit(),
    ]);

    let ran = world.json(&["init"]).await.exits(3);

    world.model.assert_finished();
    let told = world.model.requests()[6].user_texts();
    assert_has(&told[0], "test = \"make -k test\"");
    assert_has(&told[0], "results: No such file");
    assert_has(&told[1], "official images");
    assert_has(&told[2], "Mend .pullwright.toml");
    assert_eq!(
        ran.last("proof")["reason"],
        "in a fresh sandbox with these settings, 1 test passes."
    );
}

#[tokio::test]
async fn an_inferred_file_can_be_revised() {
    let world = World::new().await;
    world.commit(&[MAKEFILE]);
    let id = world.json(&["init"]).await.exits(3).id();
    assert_eq!(world.model.request_count(), 0);
    world
        .model
        .script([sh("echo \"lint = 'true'\" >> .pullwright.toml"), submit()]);

    let ran = world.json(&["revise", &id, "Add a linter"]).await.exits(3);

    assert_has(&world.model.requests()[0].user_texts()[0], "Add a linter");
    assert_has(ran.solution()["diff"].to_string(), "make -k test");
    assert_has(ran.solution()["diff"].to_string(), "+lint");
}

#[tokio::test]
async fn a_comment_asks_for_it_and_its_pull_request_closes_nothing() {
    let (world, repo, issue) = World::with_app().await;
    repo.commit("trunk", "Test", &[MAKEFILE]);
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code init").await;
    assert_has(
        reply(&issue, 0, "**Waiting for approval.**").await,
        "2 tests pass",
    );
    server.hears(&issue, "alice", "/code approve").await;
    reply(&issue, 0, "**Done:**").await;

    let [pull] = &repo.pulls()[..] else { panic!() };
    assert_eq!(
        (&*pull.title, world.model.request_count()),
        ("Add settings for Pullwright", 0)
    );
    assert_lacks(&pull.body, "#7");
    assert_has(&pull.body, "Written by Pullwright.");

    // The issue's own work does not join that pull request.
    world.model.script([say("Nothing to do.")]);
    server.hears(&issue, "alice", "/code look").await;
    reply(&issue, 1, "Nothing to do.").await;
    assert_lacks(
        &world.model.requests()[0].user_texts()[0],
        "open pull request",
    );
}
