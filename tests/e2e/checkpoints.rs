//! Checkpoints in a busy workspace, and what a solution holds.

use fake_model::{Turn, call};
use serde_json::{Value, json};

use crate::world::*;

fn write(path: &str) -> Turn {
    call("write_file", json!({"path": path, "content": "meant\n"}))
}

/// The solution's changed paths and what it leaves out, once it is published.
async fn outcome(world: &World, turns: impl IntoIterator<Item = Turn>) -> (String, Value) {
    world.model.script(turns.into_iter().chain([submit()]));
    let mut solution = world.fix().await.exits(0).solution();
    let paths = world.git(&["diff", "--name-only", "trunk", "out"]);
    (paths.replace('\n', " "), solution["left_out"].take())
}

#[tokio::test]
async fn a_file_that_is_rewritten_in_the_background_stops_nothing() {
    let world = World::new().await;
    world.commit(&[("data.txt", &"0123456789abcde\n".repeat(200_000))]);
    let writer = "cp data.txt /tmp/data; while sleep 0.03; do cat /tmp/data > data.txt; cat /tmp/data > new.txt; done >/dev/null 2>&1 & echo $! > /tmp/writer";
    let edits = (1..=15).map(|nth| sh(format!("sleep 0.0{nth}; echo {nth} > port.txt")));
    let stop = sh("kill $(cat /tmp/writer); sleep 0.5; cp /tmp/data data.txt; rm new.txt");

    let (paths, _) = outcome(&world, [sh(writer)].into_iter().chain(edits).chain([stop])).await;

    assert_eq!(paths, "port.txt");
    assert_eq!(world.git(&["show", "out:port.txt"]), "15");
}

#[tokio::test]
async fn a_large_file_that_changes_a_little_is_stored_about_once_and_restored_whole() {
    let world = World::new().await;
    let start = sh("head -c 1500000 /dev/urandom | base64 | tr -d '\\n' | fold -w 1000 > log");
    let turns = (1..=10).map(|nth| {
        sh(format!(
            "echo {nth} >> log; sed -i '{nth}00s/^/!/' log; cksum log"
        ))
    });
    world.model.script([start].into_iter().chain(turns).chain([
        submit(),
        sh("cksum log"),
        submit(),
    ]));

    let id = world.json(&["fix", "--task", "Go"]).await.exits(3).id();
    let stored = world
        .sql("SELECT CAST(SUM(LENGTH(pack)) AS TEXT) FROM checkpoints")
        .await;
    world.json(&["revise", &id, "Look"]).await.exits(3);

    assert!(stored[0].parse::<u64>().unwrap() < 2_000_000, "{stored:?}");
    let results = world.model.requests().pop().unwrap().results();
    assert_eq!(results[10], results[12]);
}

#[tokio::test]
async fn quick_checkpoints_hold_the_same_trees_as_git_makes() {
    let world = World::new().await;
    world.commit(&[("a/b/c", "c\n"), ("a.b", "d\n"), ("a0", "e\n")]);
    let steps = [
        "echo 1 >> a/b/c",
        "sed -i s/c/d/ a/b/c; chmod +x a0",
        "echo 2 > a/new; mkdir -p x/y",
        "echo 3 > x/y/z",
        "mv x a/x; echo 4 >> a/x/y/z",
        "echo 5 >> a/x/y/z; ln -sf a0 a.b",
        "rm a/new; echo 6 > /tmp/t; mv /tmp/t a0",
        "rm -r a; echo 7 > a",
        "echo 8 > ./-; echo 9 >> a",
    ];
    let print_tree = "export GIT_INDEX_FILE=/tmp/index; git add -A && git write-tree";

    let trees = world
        .results(steps.map(|step| sh(format!("{step}; {print_tree}"))))
        .await;

    let stored = world
        .sql("SELECT snapshot FROM checkpoints ORDER BY seq")
        .await;
    assert_eq!(stored.len(), steps.len());
    for ((snapshot, tree), step) in stored.iter().zip(trees).zip(steps) {
        assert!(snapshot.contains(tree.trim()), "{step}");
    }
}

#[tokio::test]
async fn a_builds_output_is_named_by_its_folder_and_the_fix_is_kept() {
    for (build, named) in [
        (
            "mkdir -p dist/{a,b}; touch dist/{a,b}/{1..100}.js dist/index.js",
            json!(["dist/"]),
        ),
        (
            "mkdir -p pkg/made/{1..30}; touch pkg/made/{1..30}/{1..100}",
            json!(["pkg/made/"]),
        ),
        ("touch {1..2500}.json", json!(["*.json"])),
        ("mkdir made; truncate -s 10M made/{1..27}", json!(["made/"])),
        ("truncate -s 15M {1..18}.dump", json!(["*.dump"])),
        (
            "mkdir -p .pnpm-store/v3/{a,b}; touch .pnpm-store/v3/{a,b}/{1..9}",
            json!([".pnpm-store/"]),
        ),
        ("truncate -s 270M grows.log", json!(["grows.log"])),
    ] {
        let world = World::new().await;
        world.commit(&[("grows.log", "")]);
        let fix = "echo 1 > port.txt; mkdir -p pkg; echo 1 > pkg/new.js";

        let outcome = outcome(&world, [sh(format!("{fix}; {build}"))]).await;

        assert_eq!(outcome, ("pkg/new.js port.txt".into(), named), "{build}");
    }
}

#[tokio::test]
async fn what_set_up_makes_is_named_by_its_folder() {
    let world = World::new().await;
    let setup = "setup = 'mkdir -p store/{a,b} && touch store/{a,b}/{1..200}'";
    world.commit(&[(".pullwright.toml", setup)]);

    let outcome = outcome(&world, [sh("echo 1 > port.txt")]).await;

    assert_eq!(outcome, ("port.txt".into(), json!(["store/"])));
}

#[tokio::test]
async fn a_change_of_implausible_size_waits() {
    for change in ["mkdir new; touch new/{1..600}", "seq 40000 > port.txt"] {
        let world = World::new().await;
        world.model.script([sh(change), submit()]);

        world.fix().await.exits(3).says("It is unusually large");
    }
}

#[tokio::test]
async fn an_ignored_file_is_kept_where_it_is_added_by_force_and_else_named() {
    let world = World::new().await;
    world.commit(&[(".gitignore", "lib/\n*.cfg\n")]);
    let by_shell = "mkdir -p api/lib; echo 1 | tee web/lib/other.js api/lib/a.js b.cfg; git add -f web/lib/money.js";
    world.model.script([
        write("web/lib/money.js"),
        sh(by_shell),
        submit(),
        sh("echo 1 > port.txt"),
        submit(),
    ]);

    let first = world
        .json(&["fix", "--task", "Go", "--branch", "out"])
        .await
        .exits(3);
    let revised = world
        .json(&["revise", &first.id(), "More", "--yes"])
        .await
        .exits(0);

    let named = json!(["api/lib/", "b.cfg", "web/lib/other.js"]);
    assert_eq!(first.solution()["left_out"], named);
    assert_eq!(revised.solution()["left_out"], named);
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "port.txt\nweb/lib/money.js"
    );
}

#[tokio::test]
async fn what_the_model_writes_among_packages_or_in_a_submodule_is_named_to_both() {
    let world = World::new().await;
    let setup = "setup = 'mkdir -p node_modules/a && echo > node_modules/a/index.js'";
    world.commit(&[
        (".pullwright.toml", setup),
        (".gitignore", "node_modules\n"),
    ]);
    let submodule = format!("160000,{},vendor", "1".repeat(40));
    world.git(&["update-index", "--add", "--cacheinfo", &submodule]);
    world.git(&["commit", "--message=Add a submodule"]);
    let turns = [
        write("node_modules/a/index.js"),
        write("/workspace/vendor/fix.c"),
        write("/tmp/note"),
        write("port.txt"),
    ];

    let outcome = outcome(&world, turns).await;

    assert_eq!(
        outcome,
        (
            "port.txt".into(),
            json!(["node_modules/a/index.js", "vendor/fix.c"])
        )
    );
    let told = world.model.requests().pop().unwrap().user_texts().concat();
    assert_has(told, "not part of the solution: node_modules/a/index.js");
}

#[tokio::test]
async fn a_checkpoint_that_fails_is_told_to_the_model_and_never_passed_off_as_whole() {
    let (hide, show) = (
        "mv /var/tmp/.pullwright /tmp/ours",
        "mv /tmp/ours /var/tmp/.pullwright",
    );
    for (remedy, code, files) in [(show, 0, 2), ("true", 3, 1)] {
        let world = World::new().await;
        world.model.script([
            sh("echo 1 > port.txt"),
            sh(format!("echo 1 > new.txt; {hide}")),
            submit(),
            sh(remedy),
            submit(),
        ]);

        let solution = world.fix().await.exits(code).solution();

        let told = world.model.requests()[3].user_texts().concat();
        assert_has(told, "Your latest changes are not saved");
        assert_eq!(solution["changes"].as_array().unwrap().len(), files);
        assert_eq!(solution["unfinished"].is_string(), code == 3);
    }
}

#[tokio::test]
async fn a_move_is_never_published_as_a_deletion() {
    let many = "mkdir build; for n in {1..60}; do mv many/$n build; echo edited >> build/$n; done";
    for (change, kept) in [
        ("mkdir lib; mv pkg lib", &["lib/pkg/empty", "lib/pkg/a"][..]),
        ("mkdir lib; mv pkg lib; echo 2 >> lib/pkg/b", &["lib/pkg/b"]),
        (
            "mv bin/one bin/two; mv A.class B.class",
            &["bin/two", "B.class"],
        ),
        ("mv fixture case", &["case/node_modules/a/index.js"]),
        (many, &["build/1", "build/60"]),
        ("git mv sub moved", &["moved"]),
    ] {
        let world = world_with_submodule().await;
        world.commit(&[
            (".gitignore", "lib/\n"),
            ("pkg/empty", ""),
            ("pkg/a", "a\n"),
            ("pkg/b", "b\n"),
            ("bin/one", "\x7fELF"),
            ("A.class", "compiled"),
            ("fixture/node_modules/a/index.js", "js\n"),
        ]);
        let names = Vec::from_iter((1..=60).map(|number| format!("many/{number}")));
        world.commit(&Vec::from_iter(
            names.iter().map(|it| (it.as_str(), it.as_str())),
        ));

        outcome(&world, [sh(change)]).await;

        let tree = world.git(&["ls-tree", "-r", "--name-only", "out"]);
        for path in kept {
            assert!(tree.lines().any(|it| it == *path), "{change}: {path}");
        }
    }
}

async fn world_with_submodule() -> World {
    let world = World::new().await;
    std::fs::create_dir(world.path("sub")).unwrap();
    let entry = format!("160000,{},sub", "1".repeat(40));
    world.git(&["update-index", "--add", "--cacheinfo", &entry]);
    world.commit(&[(
        ".gitmodules",
        "[submodule \"sub\"]\npath = sub\nurl = /nowhere\n",
    )]);
    world
}

#[tokio::test]
async fn what_a_command_writes_where_it_cannot_be_published_is_named() {
    let bump = format!("git update-index --cacheinfo 160000,{},sub", "2".repeat(40));
    for (change, named) in [
        ("echo 1 > sub/fix.c", "sub/"),
        (&bump, "sub/"),
        ("sleep 0.05; echo 1 > lib/new.js", "lib/"),
        ("touch a.cfg", "a.cfg"),
    ] {
        let world = world_with_submodule().await;
        world.commit(&[
            (".gitignore", "lib/\n*.cfg\n"),
            (
                ".pullwright.toml",
                "setup = 'mkdir lib && echo > lib/built.js'",
            ),
        ]);

        let outcome = outcome(&world, [sh(format!("{change}; echo 1 > port.txt"))]).await;

        assert_eq!(outcome, ("port.txt".into(), json!([named])), "{change}");
    }
}

#[tokio::test]
async fn what_was_meant_stays_in_the_solution_through_a_revision() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "setup = 'echo > made.txt'")]);
    let forced = "mkdir -p case/node_modules; echo 1 > case/node_modules/a; git add -f case";
    world.model.script([
        write(".git/..//made.txt"),
        write("A.class"),
        sh(forced),
        submit(),
        sh("echo 1 > port.txt"),
        submit(),
    ]);

    let first = world
        .json(&["fix", "--task", "Go", "--branch", "out"])
        .await
        .exits(3);
    world
        .json(&["revise", &first.id(), "More", "--yes"])
        .await
        .exits(0);

    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "A.class\ncase/node_modules/a\nmade.txt\nport.txt"
    );
}
