//! The Action's door, with a workflow's own token.

use std::fs;

use fake_github::{ACTIONS_BOT, Delivery, Issue, Repo};

use crate::world::*;

async fn on_a_runner(may_write: bool) -> (World, Repo, Issue) {
    let mut world = World::empty().await;
    let (repo, issue) = world.widgets();
    repo.collaborator("alice", "write");
    world.set(
        "GITHUB_TOKEN",
        world.github.workflow_token(&repo, may_write),
    );
    world.set("GITHUB_REPOSITORY", "acme/widgets");
    world.set("GITHUB_RUN_ID", 5);
    for (name, file) in [
        ("GITHUB_EVENT_PATH", "event"),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("RUNNER_TEMP", ""),
    ] {
        world.set(name, world.path(file).display());
    }
    (world, repo, issue)
}

async fn act(world: &mut World, delivery: Delivery) -> Ran {
    world.set("GITHUB_EVENT_NAME", &delivery.event);
    world.write("event", &delivery.body);
    world.text(&["action"]).await
}

fn read(world: &World, file: &str) -> String {
    fs::read_to_string(world.path(file)).unwrap()
}

#[tokio::test]
async fn a_comment_becomes_one_reply_a_signed_pull_request_and_outputs() {
    let (mut world, repo, issue) = on_a_runner(true).await;
    repo.commit(
        "trunk",
        "Settings",
        &[(".pullwright.toml", "test = 'true'")],
    );
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    for (author, text) in [
        ("mallory", "/code"),
        ("alice", "Nice"),
        ("alice", "/pullwright go"),
    ] {
        act(&mut world, issue.comment(author, text).delivery())
            .await
            .exits(0);
    }

    let pull = repo.pulls().remove(0);
    assert_eq!(pull.author, ACTIONS_BOT);
    assert!(repo.is_verified(&pull.head));
    let comments = issue.comments();
    assert_eq!(comments.len(), 4);
    assert_has(&comments[3].body, &format!("**Done:** {}", pull.url));
    assert_has(&comments[3].body, "/acme/widgets/actions/runs/5");
    assert_eq!(
        read(&world, "output"),
        format!("pr_url={}\nverdict=passing\n", pull.url)
    );
    assert_has(read(&world, "summary"), "Passing");
}

#[tokio::test]
async fn a_change_that_must_wait_is_attached_as_a_patch_without_its_secret() {
    let (mut world, repo, issue) = on_a_runner(true).await;
    world.model.script([
        sh("echo 1 > port.txt; echo amqp://a:orchard9gate@b > url"),
        submit(),
    ]);

    act(&mut world, issue.comment("alice", "/code").delivery())
        .await
        .exits(0);

    assert_eq!(repo.branches(), ["trunk"]);
    let comment = issue.comments().pop().unwrap().body;
    assert_has(&comment, "as a patch");
    assert_lacks(&comment, "/code approve");
    assert_has(read(&world, "output"), "pullwright.patch\n");
    world.write("port.txt", "0\n");
    world.git(&["apply", "pullwright.patch"]);
    assert_eq!(
        read(&world, "port.txt") + &read(&world, "url"),
        "1\namqp://a:REDACTED@b\n"
    );
}

#[tokio::test]
async fn a_pull_request_is_proved_with_no_key_and_a_token_that_only_reads() {
    for (port, code, verdict) in [("0 \n", 0, "passing"), ("1\n", 1, "failing")] {
        let (mut world, repo, _) = on_a_runner(false).await;
        world.env.retain(|name, _| !name.ends_with("_API_KEY"));
        repo.commit(
            "trunk",
            "Settings",
            &[(".pullwright.toml", "test = 'grep 0 port.txt'")],
        );
        let fork = repo.fork("carol/widgets");
        fork.commit("topic", "Topic", &[("port.txt", port)]);
        let pull = repo.pull_from(&fork, 8, "carol", "Mend the /code route", "topic");

        act(&mut world, pull.opened_delivery()).await.exits(code);

        assert_eq!(read(&world, "output"), format!("verdict={verdict}\n"));
    }
}

#[tokio::test]
async fn the_manuals_workflows_fit_the_action_by_actionlint() {
    let world = World::new().await;
    world.write("action/action.yml", include_str!("../../action.yml"));
    let manual = include_str!("../../docs/action.md");
    let workflows = Vec::from_iter(
        manual
            .split("```yaml\n")
            .skip(1)
            .map(|it| it.split("```").next().unwrap()),
    );
    assert_eq!(workflows.len(), 2);
    let lint = async |workflow: &str| {
        world.write(
            ".github/workflows/a.yml",
            workflow.replace("OWNER/pullwright@v0.1.0", "./action"),
        );
        let actionlint =
            std::env::var("PULLWRIGHT_BINARIES").unwrap() + "/../actionlint/bin/actionlint";
        Ran::wait(
            world
                .command(actionlint)
                .spawn()
                .expect("scripts/test installs actionlint"),
        )
        .await
    };

    for workflow in &workflows {
        lint(workflow).await.exits(0);
    }
    lint(&workflows[0].replace("github_token", "token"))
        .await
        .exits(1);
}
