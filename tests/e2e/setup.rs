//! Set-up, `check`, the operator's network and the limits, in the local sandbox.

use std::fs;

use fake_model::call;
use serde_json::json;

use crate::{files::FileServer, world::*};

#[tokio::test]
async fn check_infers_the_commands_runs_them_and_prints_a_file_that_works() {
    let mut world = World::new().await;
    world.set("PATH", std::env::var("PATH").unwrap());
    world.set("npm_config_offline", "true");
    world.configure("[sandbox]\nenv = [\"npm_config_offline\"]\nnetwork = \"listed\"");
    world.commit(&[
        ("package.json", r#"{"scripts": {"test": "node -p \"require('answer')\""}, "dependencies": {"answer": "file:answer"}}"#),
        ("answer/package.json", r#"{"name": "answer", "version": "1.0.0"}"#),
        ("answer/index.js", "module.exports = 6 * 7"),
    ]);

    let printed = world.text(&["check"]).await.exits(0).says("\n42").stdout();

    assert_eq!(
        printed,
        "setup = \"npm install --no-package-lock --no-audit --no-fund\"\ntest = \"npm test\"\n"
    );
    world.commit(&[(".pullwright.toml", &printed)]);
    world.text(&["check"]).await.exits(0).says("from the cache");
    world
        .text(&["check", "--test", "echo no; false"])
        .await
        .exits(1)
        .says("The tests failed:\nno");
    world
        .text(&["check", "--setup", "echo no; false"])
        .await
        .exits(1)
        .says("failed:\nno");
    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn check_takes_a_repository_on_github() {
    let world = World::empty().await;
    world.widgets();

    world
        .text(&["check", "acme/widgets"])
        .await
        .exits(1)
        .says("No test command");
    world
        .text(&["check", "acme/widgets", "--test", "grep 0 port.txt"])
        .await
        .exits(0);
}

#[tokio::test]
async fn a_failed_set_up_is_shown_to_the_model_and_not_cached() {
    let world = World::new().await;
    world.commit(&[(
        ".pullwright.toml",
        r#"setup = 'printf "Collecting a\n\e[31mno such package\e[0m"; false'"#,
    )]);

    world.results([sh("echo 1 > port.txt")]).await;

    assert_has(
        world.model.requests()[1].user_texts().pop().unwrap(),
        "Set-up failed:\nno such package\n",
    );
    assert!(!world.data().join("cache/set-up").exists());
}

#[tokio::test]
async fn the_cache_keeps_to_its_cap_and_survives_damage() {
    let world = World::new().await;
    world.configure("[sandbox]\ncache_mib = 1");
    let check = async |size: &str| {
        world
            .text(&[
                "check",
                "--setup",
                &format!("head -c {size} /dev/zero > made"),
                "--test",
                "test -s made",
            ])
            .await
            .exits(0)
    };
    let entries = || {
        Vec::from_iter(
            fs::read_dir(world.data().join("cache/set-up"))
                .unwrap()
                .map(|it| it.unwrap().path()),
        )
    };

    check("600K").await;
    check("700K").await;
    check("2M").await.says("larger than [sandbox] cache_mib");
    check("700K").await.says("from the cache");

    let [only] = &entries()[..] else {
        panic!("{:?}", entries())
    };
    fs::write(only, &fs::read(only).unwrap()[..5000]).unwrap();
    assert_lacks(check("700K").await.stderr(), "from the cache");
}

#[tokio::test]
async fn a_public_submodule_is_fetched_and_its_entry_stays() {
    let library = World::new().await;
    library.git(&["update-server-info"]);
    let server = FileServer::start(library.path("")).await;
    let mut world = World::new().await;
    world.set("no_proxy", "nothing.example");
    world.configure(format!(
        "[sandbox]\nallow_hosts = [{:?}]\nenv = [\"no_proxy\"]",
        server.place
    ));
    world.write(
        ".gitmodules",
        format!(
            "[submodule \"lib\"]\npath = lib\nurl = http://{}/.git\n",
            server.place
        ),
    );
    let entry = format!("160000,{},lib", library.git(&["rev-parse", "HEAD"]));
    world.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &entry,
        ".gitmodules",
    ]);
    world.git(&["commit", "--message=Add a library"]);

    let results = world
        .results([
            call("search_code", json!({"pattern": "0", "path": "lib"})),
            sh("echo 1 | tee port.txt > lib/port.txt"),
        ])
        .await;

    assert_eq!(results[0], "lib/port.txt:1:0\n");
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "port.txt"
    );
}

#[tokio::test]
async fn the_operators_proxy_and_certificates_are_honoured_and_their_secrets_stay_outside() {
    let mut world = World::new().await;
    world.write("../served/file", "served\n");
    let upstream = FileServer::start(world.path("../served")).await;
    let target = FileServer::start(world.path("")).await;
    let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    world.write(
        "../bundle.pem",
        format!("-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n{certificate}"),
    );
    world.set("SSL_CERT_FILE", world.path("../bundle.pem").display());
    world.set(
        "ALL_PROXY",
        format!("http://me:password@{}", upstream.place),
    );
    world.configure(format!(
        "[sandbox]\nnetwork = \"listed\"\nallow_hosts = [{:?}]",
        target.place
    ));
    let get = |options: &str, place: &str| {
        sh(format!(
            "curl -sS --noproxy '' {options} http://{place}/file"
        ))
    };

    let results = world
        .results([
            get("", &target.place),
            get("--proxytunnel", &target.place),
            get("", &upstream.place),
            sh("cat $PIP_CERT; env | grep password"),
        ])
        .await;

    assert_eq!(results[0], "served\n");
    let login = "Basic bWU6cGFzc3dvcmQ=";
    let asked = [
        format!("GET http://{}/file {login}", target.place),
        format!("CONNECT {} {login}", target.place),
    ];
    assert_eq!(
        (upstream.requests(), target.requests().len()),
        (asked.into(), 0)
    );
    assert_has(&results[2], "[sandbox] network is \"listed\"");
    assert_eq!(results[3], format!("{certificate}[Exit code 1.]"));
}

#[tokio::test]
async fn endless_output_is_named_and_the_work_is_kept() {
    let world = World::new().await;

    let results = world.results([sh("echo 1 > port.txt; yes")]).await;

    assert!(results[0].ends_with("[Killed after 1 GiB of output.]"));
    assert_eq!(world.git(&["show", "out:port.txt"]), "1");
}

#[tokio::test]
async fn the_cache_changes_no_result() {
    let world = World::new().await;
    let settings = "setup = \"mkdir ~/once /tmp/db dist && cp port.txt dist\"\ntest = \"test -d /tmp/db && cat dist/*\"";
    world.commit(&[(".pullwright.toml", settings), ("port.txt", "OLD\n")]);
    world.text(&["check"]).await.exits(0).says("OLD");
    world.text(&["check"]).await.exits(0).says("from the cache");

    world.commit(&[("port.txt", "NEW\n")]);

    world.text(&["check"]).await.exits(0).says("NEW");
}
