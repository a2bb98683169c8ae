//! Secrets stay out of all that is shown or posted, and out of a solution that nobody has seen.

use fake_model::{call, say};
use serde_json::json;

use crate::{server::*, world::*};

const VALUE: &str = "plum$tree-41";
const PASSWORD: &str = "orchard9gate";

fn aws_key() -> String {
    ["AKIA", "Y34FZKBOKMUTVV7A"].concat()
}

fn with_secret(world: &mut World) {
    world.set("DEPLOY_KEY", VALUE);
    world.configure("[sandbox]\nenv = [\"DEPLOY_KEY\"]");
}

#[tokio::test]
async fn what_a_failing_test_prints_and_the_model_repeats_is_masked_everywhere() {
    let (mut world, repo, issue) = World::with_app().await;
    with_secret(&mut world);
    let test = format!(
        "echo \"1..1\"; echo \"not ok 1 - with $DEPLOY_KEY\"; echo postgres://app:{PASSWORD}@db/app {}; exit 1",
        aws_key()
    );
    repo.commit("trunk", "Test", &[("test.sh", &test)]);
    let words = json!({
        "title": format!("Use {VALUE}"), "summary": format!("It is {VALUE}."),
        "commit_message": format!("Use {VALUE}"), "test_command": "sh test.sh",
    });
    world
        .model
        .respond(move |request| match request.results().len() {
            0 => sh("echo 1 > port.txt; sh test.sh; echo $DEPLOY_KEY > /tmp/key"),
            1 => call("read_file", json!({"path": "/tmp/key"})),
            _ => call("submit", words.clone()),
        });
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code").await;

    reply(&issue, 0, "/pull/").await;
    eventually("the check is posted", async || !repo.checks().is_empty()).await;
    let pull = repo.pulls().remove(0);
    let message = repo.git(&["log", "-1", "--format=%B", &pull.head]);
    let journal = world.sql("SELECT record FROM journal").await.concat();
    let results = world.model.requests().pop().unwrap().results();
    assert_has(&pull.body, "postgres://app:REDACTED@db/app REDACTED");
    assert_has(&results[1], VALUE);
    let checks = json!(repo.checks()).to_string();
    for text in [
        &pull.title,
        &pull.body,
        &message,
        &journal,
        &checks,
        &replies(&issue)[0],
        &results[0],
    ] {
        for secret in [VALUE, "tree-41", PASSWORD, &aws_key()] {
            assert_lacks(text, secret);
        }
    }
}

#[tokio::test]
async fn an_answer_is_masked_as_it_streams() {
    let mut world = World::new().await;
    with_secret(&mut world);
    world.model.script([say(format!("It is {VALUE} here"))]);

    let ran = world.fix().await.exits(0);

    let deltas = ran.all("delta");
    let streamed = String::from_iter(deltas.iter().map(|it| it["content"].as_str().unwrap()));
    assert_eq!(streamed, "It is REDACTED here");
    assert_lacks(ran.stdout(), "plum");
}

#[tokio::test]
async fn a_solution_that_adds_a_secret_waits_and_its_tree_stays_exact() {
    for (command, secret) in [
        ("echo $DEPLOY_KEY > new".to_owned(), VALUE.to_owned()),
        (r"printf '\0%s' $DEPLOY_KEY > new".into(), VALUE.into()),
        (format!("echo {} > new", aws_key()), aws_key()),
        (
            format!("echo amqp://app:{PASSWORD}@queue > new"),
            PASSWORD.into(),
        ),
    ] {
        let mut world = World::new().await;
        with_secret(&mut world);
        world.model.script([sh(command), submit()]);

        let ran = world.fix().await.exits(3).says("It adds a secret to new");

        assert_lacks(ran.stdout(), &secret);
        world.json(&["approve", &ran.id()]).await.exits(0);
        assert_has(world.git(&["show", "out:new"]), &secret);
    }
}

#[tokio::test]
async fn a_secret_that_the_base_has_holds_nothing() {
    let world = World::new().await;
    world.commit(&[
        ("fixture", &aws_key()),
        ("gone", &format!("ftp://a:{PASSWORD}@b")),
    ]);

    world
        .results([sh("cat fixture >> port.txt; rm gone")])
        .await;

    assert_has(world.git(&["show", "out:port.txt"]), &aws_key());
}

#[tokio::test]
async fn a_replaced_key_a_secret_in_a_name_and_a_written_mask_all_wait() {
    let key = |line: &str| {
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----"));
        let long = line.repeat(16);
        format!("{begin}\n{long}\n{long}\n{}\n{end}\n", line.repeat(9))
    };
    for (command, hold, hidden) in [
        (
            format!("printf %s '{}' > key", key("TmV3")),
            "adds a secret to key",
            "TmV3TmV3",
        ),
        (
            "touch $DEPLOY_KEY.txt".into(),
            "secret in the name of REDACTED.txt",
            VALUE,
        ),
        (
            "echo REDACTED > port.txt".into(),
            "writes REDACTED into port.txt",
            VALUE,
        ),
    ] {
        let mut world = World::new().await;
        with_secret(&mut world);
        world.commit(&[("key", &key("T2xk"))]);
        world.model.script([sh(command), submit()]);

        let ran = world.fix().await.exits(3).says(hold);

        assert_lacks(ran.stdout(), hidden);
    }
}

#[tokio::test]
async fn a_plain_setting_and_a_sample_password_hold_nothing() {
    let world = World::new().await;
    world.configure("[sandbox]\nenv = { NODE_ENV = 'development', PORT = 3000 }");
    let write = "echo $NODE_ENV $PORT | tee port.txt; echo postgres://app:app@db redis://:password@db > urls";

    let results = world.results([sh(write)]).await;

    assert_eq!(results, ["development 3000\n"]);
}
