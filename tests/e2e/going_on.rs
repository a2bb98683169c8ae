//! After a run's end: `retry`, `revise`, and the list of runs.

use fake_model::{say, status};

use crate::{server::*, world::*};

#[tokio::test]
async fn a_retry_has_the_same_request_and_the_work_so_far() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let id = world
        .json(&["fix", "--task", "Refuse port 0", "--branch", "out"])
        .await
        .exits(3)
        .id();
    world
        .text(&["retry", &id])
        .await
        .exits(1)
        .says("has not failed");
    world.text(&["cancel", &id]).await.exits(0);
    world
        .text(&["revise", &id, "More"])
        .await
        .exits(1)
        .says("pullwright retry");
    world.commit(&[("docs.txt", "newer\n")]);
    world.model.script([sh("echo 2 >> port.txt"), submit()]);

    let again = world.json(&["retry", &id, "--yes"]).await.exits(0);

    assert_ne!(again.id(), id);
    assert_eq!(
        world.git(&["show", "out:port.txt", "out:docs.txt"]),
        "1\n2\nnewer"
    );
    let first = &world.model.requests()[2];
    assert!(first.results().is_empty());
    assert_has(first.user_texts().concat(), "Refuse port 0");
}

#[tokio::test]
async fn a_comment_retries_a_run_that_failed_before_any_work() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([status(400)]);
    server.hears(&issue, "alice", "/code use port 99").await;
    reply(&issue, 0, "/code retry").await;

    world.model.script([sh("echo 99 > port.txt"), submit()]);
    server.hears(&issue, "alice", "/code retry").await;

    eventually("a pull request", async || repo.pulls().len() == 1).await;
    let task = world.model.requests()[1].user_texts().remove(0);
    assert_has(
        task.rsplit_once("<trigger_comment>").unwrap().1,
        "use port 99",
    );
}

#[tokio::test]
async fn revise_goes_on_from_an_answer() {
    let world = World::new().await;
    world.model.script([say("There are two ways.")]);
    let id = world.json(&["fix", "--task", "How?"]).await.exits(0).id();
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    let next = world
        .json(&["revise", &id, "Take the second"])
        .await
        .exits(3);

    assert_ne!(next.id(), id);
    let requests = world.model.requests();
    let [.., before, first, _] = &requests[..] else {
        panic!()
    };
    assert!(first.extends(before));
    assert_has(first.user_texts().pop().unwrap(), "Take the second");
}

#[tokio::test]
async fn revise_adds_to_the_branch_or_the_pull_request_that_was_published() {
    let world = World::new().await;
    let (repo, _) = world.widgets();
    for start in [&["--task", "Go"][..], &["acme/widgets#7"]] {
        world.model.script([
            sh("echo 1 >> port.txt"),
            submit(),
            sh("echo 2 >> port.txt"),
            submit(),
        ]);
        let id = world
            .json(&[&["fix", "--yes", "--branch", "out"], start].concat())
            .await
            .exits(0)
            .id();

        world
            .json(&["revise", &id, "Add a 2", "--yes"])
            .await
            .exits(0);

        assert_eq!(world.model.requests().pop().unwrap().results().len(), 3);
    }

    assert_eq!(world.git(&["show", "out:port.txt"]), "0\n1\n2");
    assert_eq!(repo.git(&["show", "out:port.txt"]), "0\n1\n2");
    assert_eq!(repo.git(&["rev-list", "--count", "trunk..out"]), "2");
    assert_eq!(repo.pulls().len(), 1);
}

#[tokio::test]
async fn revise_after_a_merge_starts_from_what_has_come_since() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let id = world.fix().await.exits(0).id();
    world.git(&["merge", "out"]);
    world.commit(&[("later.txt", "since\n")]);
    world
        .model
        .script([sh("cat later.txt >> port.txt"), submit()]);

    let next = world.json(&["revise", &id, "More", "--yes"]).await.exits(0);

    let branch = next.last("done")["branch"].as_str().unwrap().to_owned();
    assert_eq!(
        world.git(&["show", &format!("{branch}:port.txt")]),
        "1\nsince"
    );
}

#[tokio::test]
async fn runs_are_listed_by_state_and_repository_with_verdicts_and_a_total() {
    let world = World::new().await;
    world.widgets();
    let a_dollar = || sh("echo 1 > port.txt").tokens(0, 100_000);
    world
        .model
        .script([a_dollar(), submit(), a_dollar(), submit()]);
    let local = world.json(&["fix", "--task", "Go"]).await.exits(3).id();
    let remote = world
        .json(&["fix", "acme/widgets#7", "--yes"])
        .await
        .exits(0)
        .id();

    for (filter, expected) in [
        (["--state", "waiting"], vec![&*local]),
        (["--state", "failed"], vec![]),
        (["--repo", "."], vec![&local]),
        (["--repo", "ACME/widgets"], vec![&remote]),
    ] {
        let runs = world
            .json(&[&["runs"], &filter[..]].concat())
            .await
            .exits(0)
            .events();
        assert_eq!(
            Vec::from_iter(runs.iter().map(|run| &run["run_id"])),
            expected,
            "{filter:?}"
        );
    }

    let all = world.json(&["runs"]).await.events();
    let total: f64 = all
        .iter()
        .map(|run| run["usage"]["cost_usd"].as_f64().unwrap())
        .sum();
    let table = world.text(&["runs"]).await.exits(0);
    table
        .says("untested")
        .says(&format!("Total cost: ${total:.2}"));
    world
        .text(&["runs", "--state", "asleep"])
        .await
        .exits(2)
        .says("waiting");
}
