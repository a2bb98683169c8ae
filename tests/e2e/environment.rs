//! What an ordinary repository needs of its sandbox: inferred projects, toolchains, variables and servers.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use fake_model::{call, say};
use serde_json::json;

use crate::{backends, files::FileServer, world::*};

/// Writes a program that prints `words`.
fn program(world: &World, path: &str, words: &str) {
    world.write(path, format!("#!/bin/sh\necho {words}\n"));
    fs::set_permissions(world.path(path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn a_workspace_in_a_sub_folder_is_built_on_each_side_from_its_own_source() {
    let world = World::new().await;
    let library =
        r#"{"name": "port", "main": "dist/index.js", "scripts": {"build": "cp -r src dist"}}"#;
    let app =
        r#"{"name": "app", "dependencies": {"port": "*"}, "scripts": {"test": "node --test"}}"#;
    let test = |name, port| {
        format!("require('node:test')('{name}', () => require('assert')(require('port') {port}))")
    };
    world.commit(&[
        (".gitignore", "dist\nnode_modules"),
        ("web/package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("web/packages/port/package.json", library),
        ("web/packages/port/src/index.js", "module.exports = 0"),
        ("web/packages/app/package.json", app),
        ("web/packages/app/old.test.js", &test("old", ">= 0")),
    ]);
    world.configure("[sandbox]\nnetwork = \"listed\"");
    world.commit(&[
        ("web/packages/port/src/index.js", "module.exports = 1"),
        ("web/packages/app/new.test.js", &test("new", "== 1")),
    ]);

    let prove = ["prove", "--base", "HEAD~1", "--require", "proven"];
    world
        .text(&prove)
        .await
        .exits(0)
        .says("`new` fails without the change and passes with it. 1 other test");
}

#[tokio::test]
async fn a_pinned_version_is_used_where_it_is_installed_and_named_where_it_is_not() {
    let world = World::new().await;
    let settings = "setup = 'node --version > ~/built-with'\ntest = 'cat ~/built-with'";
    world.commit(&[
        (".node-version", "\u{feff}v97.1.0\r\n"),
        (".pullwright.toml", settings),
    ]);
    world
        .text(&["check"])
        .await
        .exits(0)
        .says(".node-version asks for Node 97, but ")
        .says("Install it with nvm");

    program(
        &world,
        "../home/.nvm/versions/node/v96.0.0/bin/node",
        "v96.0.0",
    );
    program(
        &world,
        "../home/.nvm/versions/node/v97.3.0/bin/node",
        "v97.3.0",
    );

    assert_lacks(
        world
            .text(&["check"])
            .await
            .exits(0)
            .says("v97.3.0")
            .stderr(),
        "asks for",
    );
}

#[tokio::test]
async fn a_missing_toolchain_is_named_with_its_remedy() {
    let world = World::new().await;
    world.commit(&[("Cargo.toml", "")]);
    world.commit(&[("tests/port.rs", "")]);
    let remedy = "The sandbox has no `cargo`. Install it on the machine that runs Pullwright";

    world
        .text(&["check"])
        .await
        .exits(1)
        .says(remedy)
        .says("pullwright init");
    world
        .text(&["prove", "--base", "HEAD~1"])
        .await
        .exits(1)
        .says("Untested:")
        .says(remedy);
}

#[tokio::test]
async fn a_default_template_that_cannot_run_the_tests_stops_the_run_before_any_model_call() {
    let backends::Setting { mut world, e2b, .. } = backends::on("e2b").await;
    world.commit(&[("Cargo.toml", "")]);
    world
        .fix()
        .await
        .exits(2)
        .says("has no `cargo`")
        .says("E2B_TEMPLATE");

    world.git(&["rm", "Cargo.toml"]);
    world.commit(&[("Makefile", "test:\n\ttrue")]);
    world.model.script([say("There is room.")]);
    world.fix().await.exits(0);
    e2b.fix_memory();
    world.fix().await.exits(2).says("512 MiB of memory");
    assert_eq!((world.model.request_count(), e2b.running()), (1, 0));

    world.set("E2B_TEMPLATE", "base");
    world.model.script([say("As you like.")]);
    world.fix().await.exits(0);
}

#[tokio::test]
async fn a_containers_user_has_a_name_and_the_images_users_stay() {
    let world = backends::on("container").await.world;
    let results = world
        .results([sh("whoami; id -nu 0; echo ~agent; echo 1 > port.txt")])
        .await;
    assert_eq!(results, ["agent\nroot\n/home/agent\n"]);
}

#[tokio::test]
async fn variables_are_expanded_and_nothing_else_is() {
    let world = World::new().await;
    program(&world, "bin/own", "found");
    let settings = r#"[env]
        PATH = "/workspace/bin:$PATH"
        A = "${B}/$B/$A"
        B = "b"
        SECRET = "plum$tree-41 $(id) `id` \\ ' \" $""#;
    world.commit(&[(".pullwright.toml", settings)]);

    let results = world
        .results([sh("own; printenv A SECRET; echo 1 > port.txt")])
        .await;

    assert_eq!(
        results,
        ["found\nb/b/\nplum$tree-41 $(id) `id` \\ ' \" $\n"]
    );
}

#[tokio::test]
async fn a_program_that_is_a_link_into_another_folder_runs_and_its_neighbours_stay_hidden() {
    let mut world = World::new().await;
    let home = world.env["HOME"].clone();
    program(&world, "../home/.local/share/tool/versions/2.1", "linked");
    world.write("../home/.local/share/tool/versions/token", "secret");
    fs::create_dir(format!("{home}/.local/bin")).unwrap();
    symlink(
        "../share/tool/versions/2.1",
        format!("{home}/.local/bin/tool"),
    )
    .unwrap();
    symlink(
        "../share/tool/versions/token",
        format!("{home}/.local/bin/token"),
    )
    .unwrap();
    world.set("PATH", format!("{home}/.local/bin:{}", world.env["PATH"]));

    let results = world
        .results([sh(format!(
            "tool; ls {home}/.local/share/tool/*; echo 1 > port.txt"
        ))])
        .await;

    assert_eq!(results, ["linked\n2.1\n"]);
}

#[tokio::test]
async fn an_allowed_server_on_the_hosts_loopback_is_reached_and_no_other() {
    for kind in ["local", "container"] {
        let backends::Setting {
            mut world, table, ..
        } = backends::on(kind).await;
        let listed = FileServer::start(world.path("")).await;
        let named = FileServer::start(world.path("")).await;
        let other = FileServer::start(world.path("")).await;
        let named_url = format!(
            "http://{}/port.txt",
            named.place.replace("127.0.0.1", "localhost")
        );
        world.set("INDEX", named_url);
        world.configure(format!(
            "{table}allow_hosts = [{:?}, 'localhost']\nenv = ['INDEX']",
            listed.place
        ));

        let fetch = format!(
            "curl -s {}/port.txt $INDEX {}/port.txt; echo 1 > port.txt",
            listed.place, other.place
        );
        assert_eq!(world.results([sh(fetch)]).await, ["0\n0\n"], "{kind}");
        assert!(other.requests().is_empty());
    }
}

#[tokio::test]
async fn java_uses_the_proxy_and_the_certificates() {
    let mut world = World::new().await;
    let upstream = FileServer::start(world.path("")).await;
    let system = fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
    world.write(
        "../two.pem",
        String::from_iter(system.split_inclusive("-----END CERTIFICATE-----").take(2)),
    );
    world.set("SSL_CERT_FILE", world.path("../two.pem").display());
    world.set("http_proxy", format!("http://{}", upstream.place));
    world.set("no_proxy", "127.0.0.1");
    world.configure("[sandbox]\nnetwork = 'listed'\nallow_hosts = ['mirror.invalid']");
    let source = r#"import javax.net.ssl.*;
        class Fetch { public static void main(String[] args) throws Exception {
            java.net.URI.create("http://mirror.invalid/port.txt").toURL().openStream().transferTo(System.out);
            var factory = TrustManagerFactory.getInstance("PKIX");
            factory.init((java.security.KeyStore) null);
            System.out.println(((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers().length);
        } }"#;
    world.commit(&[("Fetch.java", source)]);

    world
        .text(&["check", "--test", "java Fetch.java"])
        .await
        .exits(0)
        .says("\n0\n2\n");
}

#[tokio::test]
async fn check_tries_settings_that_are_not_committed() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "test = 'false'")]);
    world.write(".pullwright.toml", "test = 'echo edited'");
    world.text(&["check"]).await.exits(0).says("\nedited");
}

#[tokio::test]
async fn the_model_reads_while_set_up_runs_and_all_else_waits_for_it() {
    for kind in ["local", "container"] {
        let backends::Setting { world, table, .. } = backends::on(kind).await;
        // Set-up ends only once the test has seen the model read.
        let gate = FileServer::start(world.path("../home")).await;
        world.configure(format!("{table}allow_hosts = [{:?}]", gate.place));
        let wait = format!("until curl -sf {}/open; do sleep 0.1; done", gate.place);
        let settings = format!("setup = '{wait}; echo yes > made; cat port.txt'");
        world.commit(&[(".pullwright.toml", &settings), ("other/a.txt", "a\n")]);
        world.model.script([
            call("read_file", json!({"path": "/workspace/port.txt"}))
                .and_call("search_code", json!({"pattern": "^a$"})),
            call("read_file", json!({"path": "made"})),
            sh("tr -d '\\0' < ~/.pullwright-reads; echo 1 > port.txt"),
            submit(),
        ]);

        let open_gate = async {
            world.model.wait_for_requests(2).await;
            world.write("../home/open", "");
        };
        tokio::join!(world.fix(), open_gate).0.exits(0);

        let results = world.model.requests()[3].results();
        assert_eq!(
            results[..3],
            ["1\t0\n", "other/a.txt:1:a\n", "1\tyes\n"],
            "{kind}"
        );
        assert_lacks(&results[3], "other/a.txt");
    }
}
