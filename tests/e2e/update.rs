//! Merges of the base branch: `update`, those that the model makes, and a base that moves under a run.

use fake_github::{Issue, Repo};
use fake_model::call;
use serde_json::json;

use crate::{server::*, world::*};

const UPDATE: [&str; 3] = ["update", "acme/widgets#8", "--yes"];

/// Pull request 8 sets the port to 1, and since then the base has got `files`. Returns its head and the base's tip.
fn diverge(repo: &Repo, files: &[(&str, &str)]) -> (Issue, String) {
    let own = [
        ("port.txt", "1\n"),
        ("tool", "\x7fELF"),
        ("dos.txt", "a\r\n"),
        (".gitattributes", "* text=auto\n"),
    ];
    let head = repo.commit("topic", "Topic", &own);
    let pull = repo.pull(8, "alice", "Topic", "topic");
    let tip = repo.commit("trunk", "Move on", files);
    (pull, format!("{head} {tip}"))
}

fn parents(repo: &Repo) -> String {
    repo.git(&["log", "-1", "--format=%P", "topic"])
}

#[tokio::test]
async fn a_clean_merge_needs_no_model_and_is_proved_against_the_bases_tip() {
    let mut world = World::empty().await;
    world.env.retain(|name, _| !name.ends_with("_API_KEY"));
    let (repo, _) = world.widgets();
    let settings = "test = 'test -f new.txt && grep 1 port.txt'";
    let (_, both) = diverge(&repo, &[("new.txt", "n\n"), (".pullwright.toml", settings)]);

    let solution = world.json(&UPDATE).await.exits(0).solution();

    assert_eq!(parents(&repo), both);
    assert!(both.ends_with(solution["base"].as_str().unwrap()));
    assert_eq!(solution["proof"]["after"]["passed"], true);
    world
        .text(&UPDATE)
        .await
        .exits(0)
        .says("up to date with trunk");
    assert_eq!(parents(&repo), both);
}

#[tokio::test]
async fn a_clean_merge_that_fails_its_tests_waits_and_still_calls_no_model() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    diverge(&repo, &[(".pullwright.toml", "test = 'grep 0 port.txt'")]);

    world.json(&UPDATE).await.exits(3).says("Its tests fail");

    assert_eq!(world.model.request_count(), 0);
}

#[tokio::test]
async fn the_model_finds_a_conflict_under_way_and_the_apps_merge_is_signed() {
    let (world, repo, _) = World::with_app().await;
    let brought = [
        ("port.txt", "2\n"),
        ("dist/theirs", "\x7fELF too"),
        ("dropped", "d\n"),
    ];
    let (pull, both) = diverge(&repo, &brought);
    world.model.script([
        sh("git status --short; cat port.txt"),
        submit(),
        sh("echo 3 > port.txt; rm dropped"),
        submit(),
    ]);
    let server = world.serve().await;

    server.hears(&pull, "alice", "/code update").await;

    reply(&pull, 0, "**Done:**").await;
    let requests = world.model.requests();
    assert_has(requests[1].last_result(), "UU port.txt");
    assert_has(requests[1].last_result(), "1\n=======\n2\n");
    assert_has(
        requests[2].user_texts().concat(),
        "markers are left in port.txt",
    );
    assert_eq!(parents(&repo), both);
    assert!(repo.is_verified("topic"));
    assert_eq!(repo.git(&["show", "topic:port.txt"]), "3");
    assert_eq!(
        repo.git(&["diff", "--name-only", "topic^", "topic"]),
        "dist/theirs\nport.txt"
    );
}

#[tokio::test]
async fn markers_are_never_published_and_a_revision_finds_the_merge_again() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    let (_, both) = diverge(&repo, &[("port.txt", "2\n")]);
    world.model.script([
        sh("sed -i '/^[<>]/d' port.txt"),
        submit(),
        submit(),
        submit(),
    ]);

    let id = world.json(&UPDATE).await.exits(3).id();
    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("markers are left in port.txt");
    world
        .model
        .script([sh("echo 3 > port.txt; git commit -qam Merge"), submit()]);
    world
        .text(&["revise", &id, "Finish it", "--yes"])
        .await
        .exits(0);

    assert_eq!(parents(&repo), both);
}

#[tokio::test]
async fn a_merge_that_the_model_makes_is_published_as_one_and_one_that_it_aborts_is_not() {
    for (command, is_merge) in [
        ("git merge origin/trunk; echo 3 > port.txt", true),
        (
            "git merge origin/trunk; echo 3 > port.txt; git commit -qam Merge",
            true,
        ),
        ("git merge origin/trunk", false),
    ] {
        let world = World::empty().await;
        let (repo, _) = world.widgets();
        let (_, both) = diverge(&repo, &[("port.txt", "2\n"), ("new.txt", "n\n")]);
        let last = if is_merge {
            "true"
        } else {
            "git merge --abort; echo 3 > port.txt"
        };
        world.model.script([sh(command), sh(last), submit()]);

        world
            .json(&["fix", "acme/widgets#8", "--yes"])
            .await
            .exits(0)
            .says("conflicts with trunk in port.txt");

        assert_eq!(parents(&repo) == both, is_merge, "{command}");
        assert_eq!(
            repo.git(&["ls-tree", "topic"]).contains("new.txt"),
            is_merge
        );
    }
}

#[tokio::test]
async fn update_with_more_words_is_an_instruction_and_on_an_issue_it_is_refused() {
    let (world, repo, issue) = World::with_app().await;
    let (pull, _) = diverge(&repo, &[("new.txt", "n\n")]);
    world.model.script([sh("echo 1 > docs.txt"), submit()]);
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code update").await;
    server.hears(&pull, "alice", "/code update the docs").await;

    reply(&issue, 0, "Ask on a pull request").await;
    reply(&pull, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["diff", "--name-only", "topic^", "topic"]),
        "docs.txt"
    );
}

#[tokio::test]
async fn a_solution_that_no_longer_applies_says_so_and_a_revision_carries_it_on() {
    for moves_while_waiting in [false, true] {
        let world = World::empty().await;
        let (repo, _) = world.widgets();
        let moved = repo.clone();
        let move_base = move || moved.commit("trunk", "Move on", &[("port.txt", "2\n")]);
        let during_work = move_base.clone();
        world.model.script([sh("echo 1 > port.txt")]);
        world.model.respond(move |_| {
            if !moves_while_waiting {
                during_work();
            }
            submit()
        });

        let id = if moves_while_waiting {
            let id = world.json(&["fix", "acme/widgets#7"]).await.exits(3).id();
            move_base();
            world
                .text(&["approve", &id])
                .await
                .exits(1)
                .says("no longer applies to trunk");
            id
        } else {
            world
                .json(&["fix", "acme/widgets#7", "--yes"])
                .await
                .exits(3)
                .says("no longer applies to trunk")
                .id()
        };
        assert_eq!(repo.branches(), ["trunk"]);
        world
            .model
            .script([sh("grep -c '^<<<' port.txt; echo 3 > port.txt"), submit()]);
        world
            .text(&["revise", &id, "Mend it", "--yes"])
            .await
            .exits(0);

        assert_eq!(world.model.requests().pop().unwrap().last_result(), "1\n");
        let parent = format!("{}^", repo.pulls()[0].head);
        assert_eq!(
            repo.git(&["rev-parse", &parent]),
            repo.git(&["rev-parse", "trunk"])
        );
    }
}

#[tokio::test]
async fn markers_that_a_test_holds_on_purpose_only_wait_for_a_person() {
    let world = World::new().await;
    let fixture =
        json!({"path": "tests/conflict.txt", "content": "<<<<<<< a\n=======\n>>>>>>> b\n"});
    world.model.script([call("write_file", fixture), submit()]);

    let id = world
        .fix()
        .await
        .exits(3)
        .says("markers in tests/conflict.txt")
        .id();

    world.text(&["approve", &id]).await.exits(0);
}

#[tokio::test]
async fn a_conflict_with_no_markers_that_is_left_alone_waits_for_a_person() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    repo.commit("topic", "Ours", &[("logo.png", "\0ours")]);
    repo.pull(8, "alice", "Topic", "topic");
    repo.commit("trunk", "Theirs", &[("logo.png", "\0theirs")]);
    world.model.script([submit()]);

    world
        .text(&UPDATE)
        .await
        .exits(3)
        .says("logo.png is as git left it");
}

#[tokio::test]
async fn a_merge_that_the_model_loses_in_a_stash_waits_for_a_person() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    diverge(&repo, &[("port.txt", "2\n"), ("new.txt", "n\n")]);
    world.model.script([
        sh("git merge origin/trunk; echo 3 > port.txt; git add port.txt"),
        sh("git stash; git stash pop"),
        submit(),
    ]);

    let fix = ["fix", "acme/widgets#8", "--yes"];
    world
        .text(&fix)
        .await
        .exits(3)
        .says("lost the merge itself");
}
