//! Signed commits: the App's through GitHub's API, and a person's with their own key.

use fake_github::BOT;
use serde_json::json;

use crate::{server::*, world::*};

#[tokio::test]
async fn the_apps_commit_is_verified_and_exact_and_takes_a_handful_of_calls() {
    let (world, repo, issue) = World::with_app().await;
    repo.ruleset("~ALL", json!([{"type": "required_signatures"}]));
    let files = [
        (".pullwright.toml", "signoff = true"),
        ("gone/a", "a\n"),
        ("moved", "m\n"),
        ("dir/b", "b\n"),
    ];
    repo.commit("trunk", "Add", &files);
    let change = r"for n in {1..300}; do echo $n > $n.txt; done; chmod +x port.txt; ln -s port.txt link
        printf '\0\377' > binary; printf 'a\r\n' > 'é ü'; touch empty{1,2}; rm -r gone dir; mv moved dir
        git add -A; git write-tree";
    world.model.script([sh(change), submit()]);
    let server = world.serve().await;

    server.hears(&issue, "alice", "/code").await;

    reply(&issue, 0, "**Done:**").await;
    let head = repo.get(8).head();
    let tree = world.model.requests()[1].last_result();
    assert_eq!(repo.git(&["log", "-1", "--format=%T", &head]), tree.trim());
    assert!(repo.is_verified(&head));
    let author = repo.git(&["log", "-1", "--format=%an <%ae>", &head]);
    assert!(author.starts_with(BOT));
    assert_has(
        repo.git(&["log", "-1", "--format=%B", &head]),
        &format!("Signed-off-by: {author}"),
    );
    let requests = world.github.requests();
    assert_eq!(requests.iter().filter(|it| it.contains("/git/")).count(), 5);
}

#[tokio::test]
async fn a_tree_that_the_api_cannot_carry_is_pushed_unless_a_signature_is_required() {
    for (rules, outcome) in [
        (json!([]), "**Done:**"),
        (json!([{"type": "required_signatures"}]), "another tree"),
    ] {
        let (world, repo, issue) = World::with_app().await;
        repo.ruleset("trunk", rules);
        world.model.script([sh(r"echo 1 > $'caf\351'"), submit()]);
        let server = world.serve().await;

        server.hears(&issue, "alice", "/code").await;

        reply(&issue, 0, outcome).await;
        match repo.pulls().first() {
            Some(pull) => assert_has(repo.git(&["ls-tree", &pull.head]), r"caf\351"),
            None => assert_eq!(repo.branches(), ["trunk"]),
        }
    }
}

#[tokio::test]
async fn the_terminal_signs_with_the_key_that_the_folder_names() {
    let world = World::new().await;
    let key = world.path("../key").display().to_string();
    let mut keygen = world.command("ssh-keygen");
    assert!(
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f", &key])
            .status()
            .await
            .unwrap()
            .success()
    );
    let public = std::fs::read_to_string(format!("{key}.pub")).unwrap();
    world.write("../signers", format!("maintainer@example.com {public}"));
    for (name, value) in [
        ("commit.gpgSign", "yes"),
        ("gpg.format", "ssh"),
        ("user.signingKey", &key),
    ] {
        world.git(&["config", name, value]);
    }
    let id = world.waiting_run().await;

    std::fs::rename(&key, world.path("../away")).unwrap();
    world
        .text(&["approve", &id, "--branch", "out"])
        .await
        .exits(1)
        .says("could not be signed");
    std::fs::rename(world.path("../away"), &key).unwrap();
    world
        .text(&["approve", &id, "--branch", "out"])
        .await
        .exits(0);

    let trust = "gpg.ssh.allowedSignersFile=../signers";
    assert_eq!(
        world.git(&["-c", trust, "log", "-1", "--format=%G?", "out"]),
        "G"
    );
}
