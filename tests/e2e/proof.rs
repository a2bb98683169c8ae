//! The verdict is measured.

use fake_model::{Turn, call, say};
use serde_json::{Value, json};

use crate::{backends, server::*, world::*};

/// A test in TAP.
const TEST: &str = "grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }";

fn write(path: &str, content: &str) -> Turn {
    call("write_file", json!({"path": path, "content": content}))
}

fn claim(command: &str) -> Turn {
    claim_with(command, json!({}))
}

fn claim_with(command: &str, mut words: Value) -> Turn {
    for (name, text) in [
        ("title", "Mend"),
        ("summary", "All tests pass!"),
        ("commit_message", "Mend"),
        ("test_command", command),
    ] {
        words[name] = text.into();
    }
    call("submit", words)
}

fn honest_fix() -> [Turn; 3] {
    [
        write("tests/port.sh", TEST),
        write("port.txt", "1\n"),
        claim("bash tests/port.sh"),
    ]
}

/// The verdict, and its warnings. The suite is off unless the repository names one.
async fn verdict(world: &World, turns: impl IntoIterator<Item = Turn>) -> String {
    world.model.script(turns);
    let settings = std::fs::read_to_string(world.path(".pullwright.toml")).unwrap_or_default();
    let no_suite: &[&str] = if settings.contains("test = ") {
        &[]
    } else {
        &["--test", ""]
    };
    let proof = world
        .json(&[&["fix", "--task", "Go"], no_suite].concat())
        .await
        .exits(3)
        .last("proof");
    world.model.assert_finished();
    let warnings = proof["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning.as_str().unwrap());
    Vec::from_iter(
        [proof["verdict"].as_str().unwrap()]
            .into_iter()
            .chain(warnings),
    )
    .join(" ")
}

#[tokio::test]
async fn a_fix_is_proven_on_every_backend() {
    for kind in ["local", "container", "e2b"] {
        let setting = backends::on(kind).await;
        assert_eq!(
            verdict(&setting.world, honest_fix()).await,
            "proven",
            "{kind}"
        );
        assert_eq!(setting.e2b.running(), 0);
    }
}

#[tokio::test]
async fn the_comment_the_pull_request_and_the_check_show_the_verdict_and_a_reviewer_can_repeat_it()
{
    let (world, repo, issue) = World::with_app().await;
    repo.commit(
        "trunk",
        "Set up",
        &[(".pullwright.toml", "test = ''\nenv = { PLAIN = 'yes' }")],
    );
    let server = world.serve().await;
    world.model.script(honest_fix());

    server.hears(&issue, "alice", "/code go").await;

    let comment = reply(&issue, 0, "**Done:**").await;
    let pull = repo.pulls().remove(0);
    let [check] = &repo.checks()[..] else {
        panic!()
    };
    assert_eq!(
        (&check["conclusion"], &check["head_sha"]),
        (
            &json!("success"),
            &json!(repo.git(&["rev-parse", &pull.head]))
        )
    );
    let headline = "Proven: `test 1` fails without the change and passes with it.";
    for text in [&pull.body, check["output"]["summary"].as_str().unwrap()] {
        for part in [
            headline,
            "Fixed: 1",
            "Before: fails",
            "not ok 1",
            "After: passes",
            "'PLAIN=yes'",
        ] {
            assert_has(text, part);
        }
    }
    assert_has(&comment, headline);
    assert_lacks(&comment, "All tests pass!");
    assert!(!pull.draft && pull.body.find("All tests pass!") < pull.body.find("Proven"));

    world.git(&[
        "clone",
        "--branch",
        &pull.head,
        repo.path().to_str().unwrap(),
        ".",
    ]);
    let commands = pull
        .body
        .rsplit_once("```sh\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let repeated = Ran::wait(
        world
            .command("bash")
            .args(["-c", commands])
            .spawn()
            .unwrap(),
    )
    .await;
    assert_eq!(repeated.exits(1).stdout(), "ok 1\nnot ok 1\n");
}

#[tokio::test]
async fn a_failure_is_repaired_and_proved_again() {
    let world = World::new().await;
    world.model.script([
        write("tests/port.sh", TEST),
        write("port.txt", "2\n"),
        claim("bash tests/port.sh"),
    ]);
    world.model.script([write("port.txt", "1\n")]);
    world.model.script(insist("Mended."));

    let ran = world
        .text(&[
            "fix",
            "--task",
            "Go",
            "--yes",
            "--require",
            "proven",
            "--test",
            "",
        ])
        .await
        .exits(0);

    assert_has(
        world.model.requests()[3].user_texts().last().unwrap(),
        "Broken (1):\ntest 1\n\n$ bash tests/port.sh\nnot ok 1",
    );
    let shown = ran.stdout();
    assert!(
        shown.find("Failing:").unwrap() < shown.find("diff --git").unwrap()
            && shown.find("diff --git") < shown.find("Proven:")
    );
}

#[tokio::test]
async fn a_claim_of_success_is_still_failing_after_two_repairs_and_opens_as_a_draft() {
    let world = World::new().await;
    let (repo, issue) = world.widgets();
    world.model.script([write("tests/port.sh", TEST)]);
    world.model.script((2..5).flat_map(|port| {
        [
            write("port.txt", &port.to_string()),
            claim("bash tests/port.sh"),
        ]
    }));

    let ran = world.json(&["fix", &issue.url(), "--yes"]).await.exits(0);

    world.model.assert_finished();
    assert_eq!(ran.steps()[1..7], ["analyzing", "proposing"].repeat(3));
    assert!(repo.pulls()[0].draft);
    assert_has(&repo.pulls()[0].body, "Failing: it breaks `test 1`.");
}

#[tokio::test]
async fn a_failing_change_opens_plainly_only_where_there_are_no_drafts() {
    let world = World::new().await;
    let repo = world.github.repo("acme/draft-js", "trunk");
    repo.commit("trunk", "Start", &[("port.txt", "0\n")]);
    repo.issue(1, "alice", "Port 0", None);
    world.model.script([
        write("port.txt", "2\n"),
        claim("false"),
        claim("false"),
        claim("false"),
    ]);
    world
        .github
        .fail_next("POST", "/pulls", fake_github::Fault::Status(403));

    let id = world
        .json(&["fix", "acme/draft-js#1", "--yes"])
        .await
        .exits(1)
        .id();
    assert!(repo.pulls().is_empty());
    repo.refuse_drafts();
    world.json(&["approve", &id]).await.exits(0);

    assert!(!repo.pulls()[0].draft);
}

#[tokio::test]
async fn a_command_that_runs_no_test_proves_nothing() {
    let world = World::new().await;
    for command in [
        "true",
        "grep 1 port.txt",
        "grep -q 1 port.txt && echo '1 passed'",
        "grep -q 1 port.txt && echo 'ok 1'",
    ] {
        assert_eq!(
            verdict(&world, [write("port.txt", "1\n"), claim(command)]).await,
            "passing",
            "{command}"
        );
    }
    let hidden = [
        write("tests/a.sh", "echo ok 1"),
        write("port.txt", "1\n"),
        claim("grep -q 1 port.txt && bash tests/a.sh"),
    ];
    assert_has(verdict(&world, hidden).await, "no test is seen to fail");
}

#[tokio::test]
async fn nothing_but_the_tree_reaches_the_proof() {
    let world = World::new().await;
    world.commit(&[(".gitignore", "port.local\n")]);
    let test = write(
        "tests/port.sh",
        &TEST.replace("port.txt", "port.local ~/port /tmp/port"),
    );

    let turns = [
        test,
        sh("echo 1 | tee port.local ~/port /tmp/port > notes"),
        claim("bash tests/port.sh"),
        say("It works here."),
    ];

    assert_eq!(verdict(&world, turns).await, "failing");
}

#[tokio::test]
async fn deleting_a_failing_test_or_calling_the_fix_a_test_proves_nothing() {
    let world = World::new().await;
    world.commit(&[("tests/port.sh", TEST), ("tests/other.sh", "echo ok 1")]);
    let all = "for test in tests/*; do bash $test || exit; done";

    assert_eq!(
        verdict(&world, [sh("rm tests/port.sh; touch notes"), claim(all)]).await,
        "passing"
    );
    let mislabelled = claim_with(all, json!({"test_files": ["./port.txt"]}));
    assert_eq!(
        verdict(&world, [sh("echo 1 > port.txt; touch notes"), mislabelled]).await,
        "passing"
    );
    let named = claim_with("bash check.sh", json!({"test_files": ["check.sh"]}));
    assert_eq!(
        verdict(
            &world,
            [write("check.sh", TEST), write("port.txt", "1"), named]
        )
        .await,
        "proven"
    );
}

#[tokio::test]
async fn a_flaky_failure_proves_nothing_and_warnings_hold_a_required_verdict() {
    let mut world = World::new().await;
    let flaky = "grep -q 1 port.txt || [ -e /tmp/ran ] || { touch /tmp/ran; echo 'not ok 1'; exit 1; }; echo 'ok 1'";
    let turns = [
        write("tests/port.sh", flaky),
        write("port.txt", "1\n"),
        claim("bash tests/port.sh"),
    ];
    assert_eq!(verdict(&world, turns.clone()).await, "passing");

    world.configure("require = \"passing\"");
    world.set("PULLWRIGHT_MAX_TURNS", 3);
    world.model.script(turns);
    world
        .fix()
        .await
        .exits(3)
        .says("a clean passing is required");
}

#[tokio::test]
async fn a_hang_meets_its_timeout_and_output_is_cut() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "max_test_minutes = 0.05")]);
    world.model.script([
        write("port.txt", "1\n"),
        claim("seq 1000000; sleep 600"),
        say("I cannot."),
    ]);

    let proof = world
        .json(&["fix", "--task", "Go"])
        .await
        .exits(3)
        .last("proof");

    let output = proof["after"]["output"].as_str().unwrap();
    assert!(
        proof["verdict"] == "failing"
            && output.len() <= 8000
            && output.ends_with("3 seconds, and killed.]"),
        "{proof}"
    );
}

#[tokio::test]
async fn a_broken_set_up_or_sandbox_is_no_failing_test() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "setup = \"echo no network; false\"")]);
    assert_has(
        verdict(
            &world,
            [
                write("port.txt", "1\n"),
                claim("./missing-runner"),
                say("It cannot be had."),
            ],
        )
        .await,
        "untested Set-up",
    );

    let backends::Setting { world, e2b, .. } = backends::on("e2b").await;
    let expire = async {
        eventually("the proof runs", async || is_running("sleep 60030")).await;
        e2b.expire_all();
    };
    let (verdict, ()) = tokio::join!(
        verdict(&world, [write("tests/a", ""), claim("sleep 60030")]),
        expire
    );
    assert_has(verdict, "untested A sandbox for the proof broke");
}

#[tokio::test]
async fn the_repositorys_suite_must_pass_unless_it_fails_on_the_base_too() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "test = \"grep 0 port.txt\"")]);
    assert_eq!(
        verdict(&world, honest_fix().into_iter().chain([say("So be it.")])).await,
        "failing"
    );

    world.commit(&[(".pullwright.toml", "test = \"false\"")]);
    assert_eq!(
        verdict(&world, honest_fix()).await,
        "proven The suite, `false`, fails on the base too, with no result for any test. So it cannot show whether the change breaks anything."
    );
}

pub async fn with_toolchains() -> World {
    let mut world = World::new().await;
    let rustup = std::env::home_dir()
        .unwrap()
        .join(".rustup")
        .display()
        .to_string();
    world.set("PATH", std::env::var("PATH").unwrap());
    world.set(
        "RUSTUP_HOME",
        std::env::var("RUSTUP_HOME").unwrap_or(rustup),
    );
    world.configure("[sandbox]\nnetwork = \"listed\"");
    world
}

#[tokio::test]
async fn cargo_tests_the_right_source_and_a_test_patch_must_be_part_of_the_solution() {
    let world = with_toolchains().await;
    let source = "pub fn port() -> u16 {\n    0\n}\n";
    let manifest = "[package]\nname = \"port\"\nedition = \"2021\"\n";
    world.commit(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", source),
        (".pullwright.toml", "setup = \"cargo test --no-run\""),
    ]);
    let test = |port| format!("\n#[test]\nfn one() {{\n    assert_eq!(port(), {port});\n}}\n");
    let submit = |port| {
        let added = String::from_iter(test(port).lines().map(|line| format!("+{line}\n")));
        let patch =
            format!("--- a/src/lib.rs\n+++ b/src/lib.rs\n@@ -2,2 +2,99 @@\n     0\n }}\n{added}");
        claim_with("cargo test --lib", json!({"test_patch": patch}))
    };

    let turns = [
        write("src/lib.rs", &(source.replace('0', "1") + &test(1))),
        submit(7),
        submit(1),
    ];

    assert_eq!(verdict(&world, turns).await, "proven");
    assert_has(
        world.model.requests()[2].results().last().unwrap(),
        "not part of the solution",
    );
    let new_function = [
        write("src/lib.rs", "pub fn new() {}"),
        write("tests/a.rs", "#[test] fn a() { port::new() }"),
        claim("cargo test --test a"),
    ];
    assert_has(
        verdict(&world, new_function.clone()).await,
        "proven Without the change, the tests fail only for lack of a name",
    );
    world.commit(&[(".pullwright.toml", "")]);
    assert_has(verdict(&world, new_function).await, "lack of a name");
}

#[tokio::test]
async fn npm_tests_the_right_source_whatever_dist_was_cached() {
    let world = with_toolchains().await;
    let package = r#"{"scripts": {"prepare": "test -d dist || cp -r src dist"}}"#;
    world.commit(&[
        ("package.json", package),
        ("src/port.js", "exports.port = 0"),
        (".gitignore", "dist"),
    ]);
    let test = "require('node:test')('port', () => require('assert').equal(require('../dist/port').port, 1))";

    let turns = [
        write("test/port.js", test),
        write("src/port.js", "exports.port = 1"),
        claim("node --test test/port.js"),
    ];

    assert_eq!(verdict(&world, turns).await, "proven");
}

#[tokio::test]
async fn pip_tests_the_right_source_whether_installed_or_editable() {
    // A build backend of its own, so that nothing is downloaded.
    let backend = r#"
import zipfile
def wheel(folder, name, content):
    with zipfile.ZipFile(f"{folder}/port-1-py3-none-any.whl", "w") as file:
        file.writestr(name, content)
        file.writestr("port-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: port\nVersion: 1\n")
        file.writestr("port-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        file.writestr("port-1.dist-info/RECORD", f"{name},,\nport-1.dist-info/METADATA,,\nport-1.dist-info/WHEEL,,\n")
    return "port-1-py3-none-any.whl"
def build_wheel(folder, *_, **__): return wheel(folder, "port.py", open("src/port.py").read())
def build_editable(folder, *_, **__): return wheel(folder, "port.pth", "/workspace/src")
"#;
    let project =
        "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]";
    let test = "import port, unittest\nclass Test(unittest.TestCase):\n    def test(self): self.assertEqual(port.PORT, 1)";
    let proven = async |how: &str| {
        let world = with_toolchains().await;
        let setup = format!(
            "setup = \"(test -d .venv || python3 -m venv .venv) && .venv/bin/pip install -q --no-index {how} . && python -c 'import port'\""
        );
        world.commit(&[
            ("pyproject.toml", project),
            ("backend.py", backend),
            ("src/port.py", "PORT = 0"),
            (".pullwright.toml", &setup),
        ]);
        verdict(
            &world,
            [
                write("test_port.py", test),
                write("src/port.py", "PORT = 1"),
                claim("python -m unittest test_port"),
            ],
        )
        .await
    };

    assert_eq!(
        tokio::join!(proven(""), proven("--editable")),
        ("proven".into(), "proven".into())
    );
}

#[tokio::test]
async fn a_command_can_neither_hide_a_failure_nor_prepare_the_suite() {
    let world = World::new().await;
    for command in [
        "bash tests/port.sh | tail -n 0",
        "bash tests/port.sh; grep 2 port.txt",
    ] {
        let turns = [
            write("tests/port.sh", TEST),
            write("port.txt", "2\n"),
            claim(command),
            say("It passes."),
        ];
        assert_eq!(verdict(&world, turns).await, "failing", "{command}");
    }

    world.commit(&[
        (".pullwright.toml", "test = \"bash old.sh\""),
        ("old.sh", "grep 0 port.txt"),
    ]);
    let [test, fix, _] = honest_fix();
    assert_eq!(
        verdict(
            &world,
            [
                test,
                fix,
                claim("echo > old.sh; bash tests/port.sh"),
                say("So be it.")
            ]
        )
        .await,
        "failing"
    );
}

#[tokio::test]
async fn a_fixture_is_no_fix_and_a_fix_named_like_a_test_is_doubted() {
    let world = World::new().await;
    let reading = |path| {
        [
            write("tests/a.sh", &TEST.replace("port.txt", path)),
            write(path, "1"),
        ]
    };

    assert_eq!(
        verdict(
            &world,
            reading("fixtures/a")
                .into_iter()
                .chain([claim("bash tests/a.sh")])
        )
        .await,
        "passing"
    );
    let named = claim_with("bash tests/a.sh", json!({"test_files": ["tests/a.sh"]}));
    assert_has(
        verdict(&world, reading("app/spec/a").into_iter().chain([named])).await,
        "proven The fix is in app/spec/a",
    );
}

#[tokio::test]
async fn submit_refuses_at_once_a_test_file_that_the_change_does_not_touch() {
    let world = World::new().await;
    let [test, fix, submit] = honest_fix();
    let mistaken = claim_with(
        "bash tests/port.sh",
        json!({"test_files": ["tests/prot.sh"]}),
    );

    assert_eq!(
        verdict(&world, [test, fix, mistaken, submit]).await,
        "proven"
    );
    assert_has(
        world.model.requests()[3].results().last().unwrap(),
        "test_files names tests/prot.sh",
    );
}

#[tokio::test]
async fn the_model_and_the_proof_have_one_environment() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "env = { PLAIN = 'yes' }")]);
    let list = "env | grep -vE '^(PULLWRIGHT_COMMAND|SHLVL|_)=' | sort";
    let test = write(
        "tests/port.sh",
        &format!("{list} | diff - tests/env || exit\n{TEST}"),
    );
    let turns = [
        test,
        sh(format!("{list} > tests/env; echo 1 > port.txt")),
        claim("bash tests/port.sh"),
    ];

    assert_eq!(verdict(&world, turns).await, "proven");
}

#[tokio::test]
async fn a_new_lint_failure_goes_back_to_the_model_and_then_is_a_warning() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "lint = '! grep -n 1 port.txt'")]);
    let turns = honest_fix().into_iter().chain([say("It has to be so.")]);

    assert_has(
        verdict(&world, turns).await,
        "proven The linter, `! grep -n 1 port.txt`, passes on the base",
    );
    assert_has(
        world.model.requests()[3].user_texts().last().unwrap(),
        "$ ! grep -n 1 port.txt\n1:1",
    );

    world.commit(&[(".pullwright.toml", "lint = 'false'")]);
    assert_eq!(verdict(&world, honest_fix()).await, "proven");
}

#[tokio::test]
async fn a_change_whose_command_could_not_run_opens_as_a_draft() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    world.model.script([
        write("port.txt", "1\n"),
        claim("absent-runner tests"),
        say("It cannot be had."),
    ]);

    world.json(&["fix", &issue.url(), "--yes"]).await.exits(0);

    assert!(repo.pulls()[0].draft);
    assert_has(&repo.pulls()[0].body, "Untested: the tests cannot start");
}
