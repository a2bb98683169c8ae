//! Flags, the environment, both configuration files, and `doctor`.

use std::{fs, os::unix::fs::PermissionsExt};

use fake_model::say;

use crate::world::*;

pub fn install(world: &mut World, name: &str, script: &str) {
    let path = format!("../home/bin/{name}");
    world.write(&path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(world.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    world.set(
        "PATH",
        format!("{}/bin:{}", world.env["HOME"], world.env["PATH"]),
    );
}

async fn model_asked_for(world: &World, flags: &[&str]) -> String {
    world.model.script([say("Fine.")]);
    world
        .text(&[&["fix", "--task", "Go"], flags].concat())
        .await
        .exits(0);
    world.model.requests().pop().unwrap().body["model"]
        .as_str()
        .unwrap()
        .into()
}

#[tokio::test]
async fn flags_beat_the_environment_which_beats_the_files() {
    let mut world = World::new().await;
    assert_has(model_asked_for(&world, &[]).await, "claude");
    world.set("ANTHROPIC_API_KEY", "");
    assert_has(model_asked_for(&world, &[]).await, "gpt");

    world.configure("[agent]\nmodel = \"file\"");
    world.write(".env", "PULLWRIGHT_MODEL=env-file");
    assert_eq!(model_asked_for(&world, &[]).await, "file");
    assert_eq!(
        model_asked_for(&world, &["--env-file", ".env"]).await,
        "env-file"
    );
    world.set("PULLWRIGHT_MODEL", "environment");
    assert_eq!(
        model_asked_for(&world, &["--env-file", ".env"]).await,
        "environment"
    );
    assert_eq!(model_asked_for(&world, &["--model", "flag"]).await, "flag");
}

#[tokio::test]
async fn files_work_as_windows_saves_them() {
    let world = World::new().await;
    let utf16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };

    world.configure(utf16("[agent]\r\nmodel = \"wide\"\r\n"));
    assert_eq!(model_asked_for(&world, &[]).await, "wide");
    world.write(
        "keys",
        "\u{feff}export PULLWRIGHT_MODEL=\"marked\"\r\n# A comment\r\n",
    );
    assert_eq!(
        model_asked_for(&world, &["--env-file", "keys"]).await,
        "marked"
    );
}

#[tokio::test]
async fn a_bad_setting_is_named_before_any_model_call() {
    let mut world = World::new().await;
    world.configure("[github]\n\nbranch_prefx = \"x/\"");
    world
        .fix()
        .await
        .exits(2)
        .says("config.toml")
        .says("line 3")
        .says("branch_prefx");
    world.configure("[sandbox]\nenv = [\"GITHUB_TOKEN\"]");
    world.fix().await.exits(2).says("no credential may enter");
    world.set(
        "INDEX",
        format!("https://x:{}@example.com", fake_github::TOKEN),
    );
    world.configure("[sandbox]\nenv = [\"INDEX\"]");
    world.fix().await.exits(2).says("Remove INDEX");
    world.configure("[github]\nbranch_prefix = \"my branches/\"");
    world
        .text(&["fix", "--task", "Go"])
        .await
        .exits(2)
        .says("branch_prefix");
    world.configure("");

    world.write(
        "keys",
        "# OPENAI_API_KEY sk-private\nOPENAI_API_KEY sk-private",
    );
    assert_lacks(
        world
            .text(&["runs", "--env-file", "keys"])
            .await
            .exits(2)
            .says("line 2")
            .stderr(),
        "sk-private",
    );
    world.write("keys", "PULLWRIGHT_MODEL=large\nlarge");
    world
        .text(&["runs", "--env-file", "keys"])
        .await
        .exits(2)
        .says("line 2");
    world
        .text(&["runs", "--limit", "0"])
        .await
        .exits(2)
        .says("--limit");
    world
        .text(&["check", "nowhere"])
        .await
        .exits(2)
        .says("no such folder");
    world
        .text(&["runs", "--config", "nothing.toml"])
        .await
        .exits(2)
        .says("nothing.toml");
    for (name, value) in [
        ("PULLWRIGHT_MAX_COST", "five"),
        ("PULLWRIGHT_MAX_TURNS", "0"),
        ("PULLWRIGHT_SANDBOX", "none"),
        ("PROVIDER", "other"),
        ("ANTHROPIC_BASE_URL", "localhost:1"),
    ] {
        let whole = world.env.clone();
        world.set(name, value);
        world.fix().await.exits(2).says(name);
        world.env = whole;
    }

    for (settings, cause) in [
        ("\ntests = \"make\"", "line 2"),
        ("max_cost = -1", "above zero"),
        ("protected = [\"[\"]", "unclosed"),
    ] {
        world.commit(&[(".pullwright.toml", settings)]);
        world
            .fix()
            .await
            .exits(2)
            .says(".pullwright.toml")
            .says(cause);
    }
    world.env.retain(|name, _| !name.ends_with("API_KEY"));
    world
        .fix()
        .await
        .exits(2)
        .says("Set ANTHROPIC_API_KEY or OPENAI_API_KEY");

    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn the_operator_overrides_a_repositorys_file_and_names_its_branches() {
    let world = World::new().await;
    world.git(&[
        "remote",
        "add",
        "origin",
        "git@example.com:Acme/widgets.git",
    ]);
    world.commit(&[(".pullwright.toml", "test = \"echo theirs\"")]);
    world.configure(
        "[github]\nbranch_prefix = \"bot/\"\n[repo.\"acme/Widgets\"]\ntest = \"echo ours\"",
    );

    world
        .text(&["approve", &world.waiting_run().await])
        .await
        .exits(0)
        .says("Branch: bot/task-");

    assert_has(
        world.model.requests()[0].system(),
        "Its tests run with: echo ours",
    );
}

#[tokio::test]
async fn a_terminal_ignores_database_url_and_takes_the_flag() {
    let mut world = World::new().await;
    world.set("DATABASE_URL", "postgres://another/program");
    world.set("PULLWRIGHT_HOME", world.path("../odd ?#% home").display());
    let id = world.waiting_run().await;

    assert!(world.path("../odd ?#% home/pullwright.db").exists());
    assert_eq!(world.json(&["runs"]).await.id(), id);
    assert_eq!(
        world
            .json(&["runs", "--database-url", "sqlite://../other.db"])
            .await
            .exits(0)
            .stdout(),
        ""
    );
}

#[tokio::test]
async fn without_github_token_the_one_from_gh_is_used() {
    let mut world = World::new().await;
    let (_, issue) = world.widgets();
    world.env.remove("GITHUB_TOKEN");
    install(&mut world, "gh", "exit 1");
    world
        .text(&["fix", &issue.url()])
        .await
        .exits(2)
        .says("gh auth login");

    let host = world.github.url().replace("http://", "");
    install(
        &mut world,
        "gh",
        &format!(
            "[ \"$*\" = 'auth token --hostname {host}' ] && echo {}",
            fake_github::TOKEN
        ),
    );
    world.model.script([say("Fine.")]);
    world.text(&["fix", &issue.url()]).await.exits(0);
}

#[tokio::test]
async fn doctor_tries_each_part_and_names_each_remedy() {
    let mut world = World::new().await;
    let healthy = world
        .text(&["doctor"])
        .await
        .exits(0)
        .says("maintainer on http");
    assert_eq!(
        healthy
            .stdout()
            .lines()
            .filter(|line| line.starts_with("ok "))
            .count(),
        5
    );

    world.set("ANTHROPIC_API_KEY", "sk-wrong");
    world.set("GITHUB_TOKEN", "wrong");
    install(
        &mut world,
        "bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    let sick = world
        .text(&["doctor"])
        .await
        .exits(2)
        .says("ANTHROPIC_API_KEY")
        .says("GITHUB_TOKEN")
        .says("user namespaces");
    assert_eq!(sick.stdout().matches("FAIL").count(), 3);

    world
        .fix()
        .await
        .exits(2)
        .says("No permissions to create new namespace");
    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn values_are_taken_as_people_type_them() {
    let mut world = World::new().await;
    world.write("../home/tools/file", "shown");
    world.write(
        "../home/env",
        "SHORT=a$b${c}\nQUOTED=\"$1 #2\"\nPULLWRIGHT_HOME=~/state\nPULLWRIGHT_MAX_COST=$5\n",
    );
    world.set("PROVIDER", "OpenAI");
    world.set("PULLWRIGHT_MODEL", "mine");
    world.configure(
        r#"[sandbox]
        kind = "Local"
        read_only = "~/tools"
        env = ["SHORT", "QUOTED", "A=b=c"]
        [model.mine]
        input = 1
        output = 2
        [repo."acme/widgets.git"]
        protected = "port.txt""#,
    );
    world.git(&[
        "remote",
        "add",
        "origin",
        &format!("{}/acme/widgets", world.github.url()),
    ]);
    world.commit(&[(
        ".pullwright.toml",
        "env = { PORT = 3000, PYTHON = 3.10, DEBUG = true }",
    )]);
    let tools = format!("{}/tools/file", world.env["HOME"]);
    let command =
        format!(r#"echo "$SHORT $QUOTED $A $PORT $PYTHON $DEBUG" $(cat {tools}) | tee port.txt"#);
    world.model.script([sh(command), submit()]);

    let ran = world
        .text(&["fix", "--task", "Go", "--yes", "--env-file=~/env"])
        .await;

    assert_lacks(
        ran.exits(3).says("protected paths: port.txt").stderr(),
        "warning",
    );
    assert_eq!(
        world.model.requests()[1].results(),
        ["a$b${c} $1 #2 b=c 3000 3.10 true shown\n"]
    );
    assert!(world.path("../home/state/pullwright.db").exists() && !world.path("~").exists());
}

#[tokio::test]
async fn a_setting_with_no_effect_is_named_with_its_remedy() {
    let mut world = World::new().await;
    world.set("PULLWRIGHT_MAX_TURN", 5);
    world.set("PULLWRIGHT_PORT", 80);
    world.configure("[sandbox]\nenv = [\"NOT_SET\"]");
    world.commit(&[(
        ".pullwright.toml",
        "[env]\nTZ = 'UTC'\nrequire = 'proven'\n",
    )]);

    let ran = world.fix().await.exits(2);

    ran.says("PULLWRIGHT_MAX_TURN is not a setting, and has no effect. Did you mean PULLWRIGHT_MAX_TURNS?")
        .says("Did you mean PORT?")
        .says("passes NOT_SET on, which is not set")
        .says("at line 3, `require` stands below [env]");
    assert!(world.model.requests().is_empty());
}
