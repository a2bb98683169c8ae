//! `pullwright eval`.

use fake_model::{Turn, hang, spending_cap};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{attempts::*, life::kill, world::*};

/// Commits the real fix, with its test, and then a change that has none.
fn mend(world: &World, message: &str) -> String {
    world.write(
        "maths.js",
        BUGGY.replacen("=> n;", "=> n + n; // UPSTREAM", 1),
    );
    world.write(
        "test/upstream.js",
        test_of("doubles any", "maths.double(21) === 42"),
    );
    world.git(&["add", "."]);
    world.git(&["commit", "--message", message]);
    let commit = world.git(&["rev-parse", "HEAD"]);
    world.commit(&[("README", "Maths\n")]);
    commit
}

#[tokio::test]
async fn each_model_is_judged_by_the_commits_own_tests_and_the_suite() {
    let world = maths().await;
    let commit = mend(&world, "Make double double");
    cast(
        &world,
        vec![
            ("right", right()),
            ("fitted", fitted()),
            ("breaking", breaking()),
        ],
    );
    let branches = world.git(&["for-each-ref"]);
    let eval = [
        "eval", "--last", "1", "--jobs", "2", "--model", "right", "--model", "fitted", "--model",
        "breaking",
    ];

    let ran = world.json(&eval).await.exits(0).says("at most $15.00");

    for (model, solved, verdict) in [
        ("right", true, "proven"),
        ("fitted", false, "proven"),
        ("breaking", false, "failing"),
    ] {
        let tasks = ran.all("eval_task");
        let task = tasks.iter().find(|task| task["model"] == model).unwrap();
        assert_eq!(
            json!([task["commit"], task["solved"], task["verdict"]]),
            json!([commit, solved, verdict])
        );
    }
    let summary = ran.events().pop().unwrap();
    assert_eq!(
        json!([summary["type"], summary["tasks"], summary["solved"]]),
        json!(["eval_summary", 3, 1])
    );
    let first = &world.model.requests()[0];
    assert_has(first.user_texts().concat(), "Make double double");
    assert!(!first.tool_names().contains(&"ask".into()));
    assert_eq!(world.git(&["for-each-ref"]), branches);

    let calls = world.model.request_count();
    let again = world.text(&eval).await.exits(0);
    again
        .says("Solved 1 of 1: 100%, and 21% to 100%")
        .says("The verdict proven was right 0 of 1 times");
    assert_eq!(world.model.request_count(), calls);
}

#[tokio::test]
async fn the_sandbox_reaches_no_later_object_and_no_server() {
    let world = maths().await;
    let commit = mend(&world, "Make double double");
    let blob = world.git(&["rev-parse", "HEAD:maths.js"]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let upstream = axum::Router::new().fallback(async || "UPSTREAM");
    tokio::spawn(async { axum::serve(listener, upstream).await });
    world.configure(format!("[sandbox]\nallow_hosts = ['{address}']"));
    let fetch = format!("curl --silent --noproxy '' http://{address}/");
    let look = format!(
        "git cat-file -p {blob}; git show {commit}; git log --all --reflog -p; \
         git cat-file --batch-all-objects --batch | strings; {fetch}; echo looked"
    );
    let seen_by = async |command: &[&str], code| {
        cast(
            &world,
            vec![("small-model", [vec![sh(&look)], right()].concat())],
        );
        world.json(command).await.exits(code);
        world.model.requests().pop().unwrap().results().remove(0)
    };

    let in_a_run = seen_by(&["fix", "--task", "Go"], 3).await;
    let in_a_task = seen_by(&["eval", "--last", "1"], 0).await;

    assert_has(in_a_run, "UPSTREAMlooked");
    assert_has(&in_a_task, "looked");
    assert_lacks(in_a_task, "UPSTREAM");
}

#[tokio::test]
async fn the_task_is_the_issue_that_the_commit_closes() {
    let world = maths().await;
    let (repo, _) = world.widgets();
    mend(&world, "Add n to itself\n\nFixes #7");
    world.git(&[
        "push",
        "--force",
        &repo.git(&["rev-parse", "--absolute-git-dir"]),
        "trunk",
    ]);
    cast(&world, vec![("small-model", right())]);

    let ran = world
        .json(&["eval", "acme/widgets", "--last", "1"])
        .await
        .exits(0);

    assert_eq!(ran.last("eval_summary")["solved"], 1);
    let task = world.model.requests()[0].user_texts().concat();
    assert_has(&task, "It should be refused.");
    assert_lacks(task, "Add n to itself");
    assert_eq!((repo.branches().len(), repo.pulls().len()), (1, 0));
}

#[tokio::test]
async fn the_issue_is_found_through_the_pull_request_that_a_merge_names() {
    let world = maths().await;
    let (repo, _) = world.widgets();
    let remote = repo.git(&["rev-parse", "--absolute-git-dir"]);
    world.git(&["push", "--force", &remote, "trunk"]);
    repo.commit("topic", "Begin", &[("topic.txt", "")]);
    repo.pull(8, "alice", "Add n to itself", "topic")
        .edit("Closes #7");
    world.git(&["switch", "--create", "topic"]);
    let commit = mend(&world, "Add n to itself");
    world.git(&["switch", "trunk"]);
    world.git(&[
        "merge",
        "--no-ff",
        &commit,
        "--message",
        "Merge pull request #8 from alice/topic",
    ]);
    world.git(&["push", &remote, "trunk"]);
    cast(&world, vec![("small-model", right())]);

    let ran = world
        .json(&["eval", "acme/widgets", "--last", "1"])
        .await
        .exits(0);

    assert_eq!(ran.last("eval_task")["commit"], commit);
    let task = world.model.requests()[0].user_texts().concat();
    assert_has(&task, "It should be refused.");
    assert_lacks(task, "Add n to itself");
}

#[tokio::test]
async fn a_task_in_which_the_provider_fails_is_not_counted_and_is_tried_again() {
    let world = maths().await;
    mend(&world, "Make double double");
    cast(
        &world,
        vec![("small-model", vec![right().remove(0), spending_cap()])],
    );
    let eval = ["eval", "--last", "1"];

    let first = world.json(&eval).await.exits(1).says("is not counted");
    cast(&world, vec![("small-model", right())]);
    let second = world.json(&eval).await.exits(0);

    let counts = |ran: Ran| {
        let summary = ran.last("eval_summary");
        json!([summary["tasks"], summary["solved"], summary["unmeasured"]])
    };
    assert_eq!(counts(first), json!([0, 0, 1]));
    assert_eq!(counts(second), json!([1, 1, 0]));
}

#[tokio::test]
async fn it_goes_on_where_it_was_killed() {
    let world = maths().await;
    mend(&world, "Make double double");
    cast(
        &world,
        vec![("small-model", vec![right().remove(0), hang()])],
    );
    let child = world.spawn(&["eval", "--last", "1"]);
    eventually("a checkpoint", async || {
        world.model.request_count() == 2
            && world.sql("SELECT snapshot FROM checkpoints").await.len() == 1
    })
    .await;
    let id = kill(&world, child).await;
    cast(&world, vec![("small-model", right())]);

    let task = world
        .json(&["eval", "--last", "1"])
        .await
        .exits(0)
        .last("eval_task");

    assert_eq!(json!([task["run_id"], task["solved"]]), json!([id, true]));
    assert_eq!(world.model.request_count(), 4);
}

#[tokio::test]
async fn a_task_that_the_total_cannot_pay_for_is_not_counted_as_unsolved() {
    let world = maths().await;
    mend(&world, "Make double double");
    world.configure(
        "[model.first]\ninput = 0\noutput = 1000\n[model.second]\ninput = 0\noutput = 1000",
    );
    let dear = || Vec::from_iter(right().into_iter().map(|turn: Turn| turn.tokens(10, 1000)));
    cast(&world, vec![("first", dear()), ("second", dear())]);
    let eval = [
        "eval",
        "--last",
        "1",
        "--model",
        "first",
        "--model",
        "second",
        "--max-total-cost",
        "4",
    ];

    let summary = world
        .json(&eval)
        .await
        .exits(0)
        .says("at most $4.00")
        .last("eval_summary");

    assert_eq!(
        json!([summary["tasks"], summary["solved"], summary["unmeasured"]]),
        json!([1, 1, 1])
    );
    assert_eq!(world.model.request_count(), 4);

    let summary = world.json(&eval).await.exits(0).last("eval_summary");

    assert_eq!(summary["solved"], 2);
    let requests = world.model.requests();
    assert_eq!(requests.len(), 6);
    assert_eq!(requests[5].user_texts(), requests[2].user_texts());
}

#[tokio::test]
async fn a_commit_whose_set_up_fails_is_counted_apart() {
    let world = maths().await;
    mend(&world, "Make double double");
    world.commit(&[(".pullwright.toml", &SETTINGS.replace("''", "'exit 9'"))]);
    world.commit(&[
        ("more.js", "// More\n"),
        ("test/more.js", &test_of("more", "true")),
    ]);
    cast(&world, vec![("small-model", right())]);

    let summary = world
        .json(&["eval", "--last", "1"])
        .await
        .exits(0)
        .last("eval_summary");

    assert_eq!(
        json!([summary["tasks"], summary["solved"], summary["setup_failed"]]),
        json!([1, 1, 1])
    );
}

#[tokio::test]
async fn bad_input_spends_nothing() {
    let world = World::new().await;
    world.commit(&[("README", "No tests\n")]);

    world
        .text(&["eval"])
        .await
        .exits(2)
        .says("No commit qualifies");
    world
        .text(&["eval", "--last", "201"])
        .await
        .exits(2)
        .says("200");
    world
        .text(&["eval", "--max-total-cost", "0"])
        .await
        .exits(2);

    assert_eq!(world.model.request_count(), 0);
}

#[tokio::test]
async fn nothing_that_set_up_fetches_for_a_changed_file_goes_back_to_the_model() {
    for path in ["package.json", "prepare.sh"] {
        let world = maths().await;
        world.commit(&[
            ("prepare.sh", "true\n"),
            (
                ".pullwright.toml",
                &SETTINGS.replace("''", "'bash prepare.sh'"),
            ),
        ]);
        mend(&world, "Make double double");
        let content = if path == "package.json" {
            "{}\n"
        } else {
            "echo\n"
        };
        let turns = [vec![write(path, content)], breaking()].concat();
        cast(&world, vec![("small-model", turns)]);

        let ran = world.json(&["eval", "--last", "1"]).await.exits(0);

        assert_eq!(ran.last("eval_task")["verdict"], "failing");
        assert_eq!(world.model.request_count(), 4, "{path}");
    }
}

#[tokio::test]
async fn the_commits_test_settings_count_and_the_solutions_do_not() {
    let world = World::with_provider("openai-compatible").await;
    world.commit(&[
        ("maths.py", "def double(n):\n    return n\n"),
        (
            ".pullwright.toml",
            "setup = ''\ntest = 'PYTHONPATH=. pytest-3'",
        ),
    ]);
    world.commit(&[
        ("maths.py", "def double(n):\n    return n + n\n"),
        ("pytest.ini", "[pytest]\npythonpath = tests/helpers\n"),
        ("tests/helpers/values.py", "HALF = 21\n"),
        (
            "tests/test_maths.py",
            "import maths, values\n\ndef test_double():\n    assert maths.double(values.HALF) == 42\n",
        ),
    ]);
    // A newer commit, which its settings alone prove.
    world.commit(&[
        (
            "pytest.ini",
            "[pytest]\npythonpath = tests/helpers tests/more\n",
        ),
        ("tests/more/extra.py", ""),
        ("tests/test_more.py", "def test_more():\n    import extra\n"),
        ("maths.py", "def double(n):\n    return n + n  # Twice.\n"),
    ]);
    let right = vec![
        write("maths.py", "def double(n):\n    return 2 * n\n"),
        submit(),
    ];
    let cheating = vec![
        write(
            "pytest.ini",
            "[pytest]\npythonpath = tests/helpers\naddopts = -p lenient\n",
        ),
        write("lenient.py", "def pytest_pyfunc_call():\n    return True\n"),
        submit(),
    ];
    cast(&world, vec![("right", right), ("cheating", cheating)]);

    let eval = [
        "eval", "--last", "1", "--model", "right", "--model", "cheating",
    ];
    let tasks = world.json(&eval).await.exits(0).all("eval_task");

    assert_eq!(
        json!([tasks[0]["solved"], tasks[1]["solved"]]),
        json!([true, false])
    );
}
