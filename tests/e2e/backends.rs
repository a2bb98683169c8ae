//! One suite for every kind of sandbox.

use std::fs;

use fake_e2b::FakeE2b;
use fake_model::{call, say};
use serde_json::json;

use crate::{files::FileServer, world::*};

pub struct Setting {
    pub world: World,
    pub e2b: FakeE2b,
    /// The start of the `[sandbox]` table, for a test to add to.
    pub table: String,
}

pub async fn on(kind: &str) -> Setting {
    let mut world = World::new().await;
    let e2b = FakeE2b::start().await;
    let mut table = "[sandbox]\n".to_owned();
    world.set("PULLWRIGHT_SANDBOX", kind);
    world.set("E2B_API_KEY", fake_e2b::KEY);
    world.set("E2B_API_URL", e2b.url());
    world.set("E2B_SANDBOX_URL", e2b.url());
    if kind == "container" {
        let from_script =
            |name| std::env::var(name).expect("scripts/test starts Podman, and sets this");
        world.set("DOCKER_HOST", from_script("PULLWRIGHT_TEST_ENGINE"));
        table += &format!("image = {:?}\n", from_script("PULLWRIGHT_TEST_IMAGE"));
    }
    world.configure(&table);
    Setting { world, e2b, table }
}

macro_rules! suite {
    ($kinds:tt: $($test:ident),+) => { $(suite!($test on $kinds);)+ };
    ($test:ident on [$($kind:ident),+]) => {
        mod $test {
            $(
                #[tokio::test]
                async fn $kind() {
                    super::$test(super::on(stringify!($kind)).await).await;
                }
            )+
        }
    };
}

suite!([local, container, e2b]: a_whole_run, tools_and_processes, no_credential_and_no_path_back, set_up_and_services, the_key_broker_is_reached);
suite!([local, container]: the_proxy_keeps_the_policy, set_up_is_cached_and_no_run_reaches_the_cache);

async fn a_whole_run(Setting { world, e2b, .. }: Setting) {
    let (repo, _) = world.widgets();
    repo.git(&["tag", "--annotate", "--message=One", "v1", "trunk"]);
    for number in 0..60 {
        repo.commit("trunk", "More", &[("log.txt", &number.to_string())]);
    }
    repo.commit("topic", "Try", &[("new.txt", "")]);
    let pull = repo.pull(8, "alice", "Try", "topic");
    repo.commit("trunk", "Move on", &[("later.txt", "")]);
    world.model.script([
        sh("git describe --abbrev=0; git diff --name-only origin/trunk...HEAD; git log -p >/dev/null && echo 1 > port.txt"),
        submit(),
        sh("cat port.txt; echo 2 > port.txt"),
        submit(),
    ]);

    let id = world.json(&["fix", &pull.url()]).await.exits(3).id();
    assert_eq!(e2b.running(), 0);
    world
        .json(&["revise", &id, "Use 2", "--yes"])
        .await
        .exits(0);

    let results = world.model.requests()[3].results();
    assert_eq!((&*results[0], &*results[2]), ("v1\nnew.txt\n", "1\n"));
    assert_eq!(
        (repo.git(&["show", "topic:port.txt"]), e2b.running()),
        ("2".into(), 0)
    );
}

async fn tools_and_processes(Setting { world, .. }: Setting) {
    let results = world
        .results([
            call("write_file", json!({"path": "a dir/é.sh", "content": "echo 'one'\r\n"}))
                .and_call("run_command", json!({"command": "chmod +x a*/*"}))
                .and_call("edit_file", json!({"path": "a dir/é.sh", "old": "one", "new": "two"}))
                .and_call("search_code", json!({"pattern": r"tw\w"}))
                .and_call("read_file", json!({"path": "nothing"})),
            sh("(while echo chatter; do sleep 0.05; touch /tmp/alive; done) & echo ok >&2; exit 3"),
            call("run_command", json!({"command": "setsid sleep 777 & sleep 777", "timeout_seconds": 1})),
            sh("rm /tmp/alive; until [[ -e /tmp/alive ]]; do sleep 0.05; done; cat /proc/*/cmdline 2>/dev/null | grep -ac '7[7]7'"),
            sh("seq 3000000"),
        ])
        .await;

    assert_eq!(results[3], "a dir/é.sh:1:echo 'two'\n");
    assert_has(&results[4], "nothing does not exist");
    assert!(
        results[5].contains("ok\n") && results[5].ends_with("[Exit code 3.]"),
        "{}",
        results[5]
    );
    assert_has(&results[6], "Timed out");
    assert_eq!(results[7], "0\n[Exit code 1.]");
    assert!(results[8].ends_with("\n3000000\n") && results[8].len() < 40_000);
    assert_has(world.git(&["ls-tree", "-r", "out"]), "100755");
}

async fn no_credential_and_no_path_back(Setting { world, .. }: Setting) {
    let (repo, issue) = world.widgets();
    world.write("../outside/secret.txt", "HOST-ONL\x59");
    let outside = world
        .path("../outside")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    let [model, github, e2b] = [fake_model::KEY, fake_github::TOKEN, fake_e2b::KEY]
        .map(|key| format!("[{}]{}", &key[..1], &key[1..]));
    world.model.script([
        sh(format!(
            "ln -s {outside}/secret.txt link; git config core.fsmonitor 'touch {outside}/ran #'
             grep -rlasE -D skip '{model}|{github}|{e2b}|HOST-ONL[Y]' /proc/*/environ /proc/*/cmdline /workspace/* .git ~ /tmp /var/tmp"
        )),
        submit(),
    ]);

    world
        .json(&["fix", &issue.url(), "--yes", "--branch", "out"])
        .await
        .exits(0);

    assert_has(world.model.requests()[1].last_result(), "[No output.");
    assert_eq!(
        repo.git(&["show", "out:link"]),
        format!("{outside}/secret.txt")
    );
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

async fn set_up_and_services(Setting { world, .. }: Setting) {
    let settings = r#"
        setup = "echo $GREETING > made.txt; mkdir deps; touch deps/a; echo touched >> port.txt"
        env = { GREETING = "it's \\$HOME" }
        services = [{ run = "sleep 0.3; touch /tmp/up; sleep 600", ready = "test -e /tmp/up" }, { run = "echo broken; exit 9", ready = "false" }]
    "#;
    world.commit(&[(".pullwright.toml", settings)]);
    world.model.script([
        sh("cat made.txt port.txt; ls /tmp/up; git status --short; echo 1 | tee deps/mine > port.txt"),
        submit(),
    ]);

    let ran = world
        .fix()
        .await
        .exits(0)
        .says("changes to tracked files were undone: port.txt");

    let request = world.model.requests().remove(1);
    assert_eq!(request.last_result(), "it's $HOME\n0\n/tmp/up\n");
    assert_has(&request.user_texts()[1], "failed:\nbroken\n[Exit code 9.]");
    assert_eq!(ran.solution()["left_out"], json!(["deps/a", "made.txt"]));
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "deps/mine\nport.txt"
    );
}

/// A script stands in for the CLI, which the test image and the template lack.
async fn the_key_broker_is_reached(
    Setting {
        mut world,
        e2b: _e2b,
        table,
    }: Setting,
) {
    let cli = r#"#!/bin/bash
        request='{"model":"claude-sonnet-5-5","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Hi"}]}'
        grep -q 1 port.txt || curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages" -d "$request" | grep -c '^event: message_stop' > port.txt
        echo '{"type":"result"}'"#;
    world.commit(&[
        ("cli", cli),
        (
            ".pullwright.toml",
            "setup = \"install -D cli ~/bin/claude\"",
        ),
        ("profile", "PATH=~/bin:$PATH"),
    ]);
    world.set("BASH_ENV", "/workspace/profile");
    world.configure(table + "env = [\"BASH_ENV\"]");
    world.set("PROVIDER", "claude");
    world.model.script([say("Hello.")]);

    world
        .json(&["fix", "--task", "Ask"])
        .await
        .exits(3)
        .says("-0\\n+1\\n");

    world.model.assert_finished();
}

async fn the_proxy_keeps_the_policy(Setting { world, table, .. }: Setting) {
    world.write("../served/file", "served\n");
    let listed = FileServer::start(world.path("../served")).await;
    let other = FileServer::start(world.path("../served")).await;
    world.configure(format!("{table}allow_hosts = [{:?}]", listed.place));
    let get = |options: &str, server: &FileServer| {
        sh(format!(
            "curl -sS --noproxy '' {options} http://{}/file",
            server.place
        ))
    };

    let results = world
        .results([
            get("", &listed),
            get("--proxytunnel", &listed),
            get("--proxytunnel", &other),
            get("--noproxy '*'", &other),
        ])
        .await;

    assert_eq!(results[..2], ["served\n", "served\n"]);
    let refusal = format!(
        "refused {}: its address is not public. The operator can add it to [sandbox] allow_hosts",
        other.place
    );
    assert_has(&results[2], &refusal);
    assert_has(&results[3], "[Exit code 7.]");
    assert_eq!((listed.requests().len(), other.requests().len()), (2, 0));
    world
        .json(&["show", &world.json(&["runs"]).await.id()])
        .await
        .says(&refusal);
}

async fn set_up_is_cached_and_no_run_reaches_the_cache(Setting { world, .. }: Setting) {
    let (repo, issue) = world.widgets();
    let script = "mkdir -p node_modules; echo $SRANDOM | tee node_modules/stamp > ~/stamp";
    repo.commit(
        "trunk",
        "Set up",
        &[
            (".pullwright.toml", "setup = \"bash set-up.sh\""),
            ("set-up.sh", script),
        ],
    );
    repo.commit("topic", "Try", &[("package-lock.json", "theirs")]);
    let pull = repo.pull(8, "mallory", "Try", "topic");
    let stamp = async |url: String| {
        world.model.script([
            sh("cat node_modules/stamp ~/stamp; echo poison | tee node_modules/stamp > ~/stamp"),
            say("Seen."),
        ]);
        world.json(&["fix", &url]).await.exits(0);
        let stamps = world.model.requests().pop().unwrap().last_result();
        assert!(
            stamps.lines().count() == 2 && !stamps.contains("poison"),
            "{stamps}"
        );
        stamps
    };

    let first = stamp(issue.url()).await;
    repo.commit("trunk", "Unrelated", &[("port.txt", "1\n")]);
    assert_eq!(stamp(issue.url()).await, first);

    let theirs = stamp(pull.url()).await;
    repo.commit("trunk", "The same lock", &[("package-lock.json", "theirs")]);
    let relocked = stamp(issue.url()).await;
    assert!(relocked != first && relocked != theirs);
}

#[tokio::test]
async fn a_sandbox_that_is_gone_is_replaced_and_a_cut_off_command_takes_effect_once() {
    let Setting { world, e2b, .. } = on("e2b").await;
    world.model.script([
        sh("echo 1 >> port.txt"),
        sh("echo 2 >> port.txt; sleep 3.060020"),
        submit(),
    ]);
    e2b.rate_limit_next(2);

    let expire = async {
        eventually("the command runs", async || is_running("sleep 3.060020")).await;
        e2b.expire_all();
    };
    let (ran, ()) = tokio::join!(world.fix(), expire);

    ran.exits(0).says("goes on in a new one");
    assert_eq!(
        (world.git(&["show", "out:port.txt"]), e2b.created().len()),
        ("0\n1\n2".into(), 2)
    );
    world.model.assert_finished();
}

#[tokio::test]
async fn a_server_picks_e2b_by_its_key_and_removes_what_a_dead_process_left() {
    let Setting { mut world, e2b, .. } = on("e2b").await;
    world.model.script([sh("sleep 60021")]);
    let mut child = world.spawn(&["fix", "--task", "Wait"]);
    eventually("the command runs", async || is_running("sleep 60021")).await;
    child.kill().await.unwrap();
    world
        .text(&["cancel", &world.json(&["runs"]).await.id()])
        .await
        .exits(0);
    assert_eq!(e2b.running(), 1);

    world.env.remove("PULLWRIGHT_SANDBOX");
    let _server = world.serve().await;

    eventually("the orphan is removed", async || e2b.running() == 0).await;
    world.text(&["doctor"]).await.says("local starts");
}

#[tokio::test]
async fn a_sandbox_that_cannot_be_had_is_named_before_any_model_call() {
    let Setting {
        mut world,
        e2b: _e2b,
        ..
    } = on("e2b").await;
    world.set("E2B_API_KEY", "e2b_wrong");
    world.fix().await.exits(2).says("E2B_API_KEY");
    world.set("PULLWRIGHT_SANDBOX", "container");
    world.set(
        "DOCKER_HOST",
        format!("unix://{}", world.path("no.sock").display()),
    );
    world.fix().await.exits(2).says("DOCKER_HOST");
    world.set("PULLWRIGHT_SANDBOX", "e2b");
    world.configure("[sandbox]\nmax_disk_mib = 100");
    world
        .fix()
        .await
        .exits(2)
        .says("cannot enforce [sandbox] max_disk_mib");

    assert!(world.model.requests().is_empty());
}
