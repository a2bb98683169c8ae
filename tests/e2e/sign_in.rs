//! Signing in and out, and the first start.

use std::{fs, os::unix::fs::PermissionsExt};

use fake_model::say;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{browser::*, server::*, world::*};

async fn printed_link(server: &mut Server) -> String {
    let line = BufReader::new(server.child.stdout.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    line.split_once(&server.url).unwrap().1.into()
}

async fn stored_bytes(world: &World) -> String {
    if world.postgres.is_some() {
        return world
            .sql("SELECT name || encode(sealed, 'escape') FROM vault")
            .await
            .concat();
    }
    let files = ["pullwright.db", "pullwright.db-wal"]
        .map(|name| fs::read(world.data().join(name)).unwrap_or_default());
    String::from_utf8_lossy(&files.concat()).into()
}

#[tokio::test]
async fn the_operators_link_works_with_no_github_and_survives_a_restart() {
    let mut world = World::new().await;
    world.env.remove("GITHUB_TOKEN");
    let mut server = world.serve().await;
    let link = printed_link(&mut server).await;
    let mut browser = Browser::new(&server);
    let token = link.split_once('=').unwrap().1;

    assert_eq!(
        browser.visit("/auth/token?token=wrong").await,
        "/?error=bad_token"
    );
    assert_eq!(
        browser.visit("/auth/github/login").await,
        "/?error=unavailable"
    );
    assert_eq!(browser.get("/auth/session").await.1["login"], Value::Null);
    assert_eq!(
        browser.visit(&format!("{link}&next=//evil.example")).await,
        "/"
    );
    assert_eq!(browser.get("/auth/session").await.1["has_github"], false);
    let with_bearer = client()
        .get(format!("{}/api/runs", server.url))
        .bearer_auth(token)
        .send()
        .await
        .unwrap();
    assert_eq!(with_bearer.status(), 200);
    assert_has(
        with_bearer.headers()["content-security-policy"]
            .to_str()
            .unwrap(),
        "default-src 'self'",
    );
    let key_file =
        fs::metadata(world.data().join("secret.key")).map(|it| it.permissions().mode() & 0o777);
    assert_eq!(key_file.ok(), world.postgres.is_none().then_some(0o600));
    assert_lacks(stored_bytes(&world).await, token);
    server.stop().await;

    let mut server = world.serve().await;
    assert_eq!(printed_link(&mut server).await, link);
    browser.url = server.url.clone();
    assert_eq!(browser.get("/api/runs").await.0, 200);
    server.stop().await;

    world.set("PULLWRIGHT_TOKEN", "another");
    let server = world.serve().await;
    browser.url = server.url.clone();
    assert_eq!(browser.get("/api/runs").await.0, 401);
    server.stop().await;

    world.set("PULLWRIGHT_SECRET_KEY", "not the one");
    world.set("PORT", 0);
    world
        .text(&["serve"])
        .await
        .exits(2)
        .says("encrypted with another key");
    world.env.remove("PULLWRIGHT_SECRET_KEY");
    let _ = fs::remove_file(world.data().join("secret.key"));
    world
        .text(&["serve"])
        .await
        .exits(2)
        .says("set PULLWRIGHT_SECRET_KEY");
    assert!(!world.data().join("secret.key").exists());
}

#[tokio::test]
async fn a_server_on_every_address_links_to_loopback() {
    let world = World::new().await;
    for (host, url) in [("0.0.0.0", "http://127.0.0.1:"), ("::", "http://[::1]:")] {
        let server = world
            .start(&["serve"], &[("HOST", host)], "listening")
            .await;
        assert_has(&server.url, url);
        server.stop().await;
    }
}

#[tokio::test]
async fn only_the_allowed_sign_in_and_a_callback_works_once_in_its_own_browser() {
    let (world, ..) = World::with_sign_in().await;
    world.github.member("acme", "carol");
    let server = world.serve().await;
    let mut browser = Browser::new(&server);

    assert_eq!(browser.sign_in(&world, None).await, "/?error=denied");
    assert_eq!(
        browser.sign_in(&world, Some("stranger")).await,
        "/?error=not_allowed"
    );
    let callback = browser.go_to_github(&world, Some("carol")).await;
    assert_eq!(
        Browser::new(&server).visit(&callback).await,
        "/?error=expired"
    );
    assert_ne!(
        browser.clone().visit("/auth/github/login").await,
        browser.clone().visit("/auth/github/login").await
    );
    let mut thief = browser.clone();
    assert_eq!(browser.get("/api/runs").await.0, 401);
    assert_eq!(browser.visit(&callback).await, "/");
    assert_eq!(browser.visit(&callback).await, "/?error=expired");
    assert_eq!(thief.visit(&callback).await, "/?error=github");
    assert_eq!(browser.get("/auth/session").await.1["login"], "carol");

    let mut operator = Browser::operator(&server).await;
    assert_eq!(operator.sign_in(&world, Some("stranger")).await, "/");
    assert_eq!(operator.get("/auth/session").await.1["login"], "stranger");
    let stored = stored_bytes(&world).await;
    ["ghu_", "ghr_", &browser.cookies["pullwright"]]
        .iter()
        .for_each(|secret| assert_lacks(&stored, secret));
}

#[tokio::test]
async fn a_token_is_refreshed_and_a_revoked_one_signs_out_and_keeps_the_run() {
    let (mut world, repo, _) = World::with_sign_in().await;
    let server = world.serve().await;
    let mut alice = Browser::person(&world, &server, "alice").await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    world.github.expire_tokens();
    let mut socket = alice.connect("tab").await.unwrap();
    socket.start_issue().await;
    socket.until("waiting_confirm").await;
    let approve = format!("/api/runs/{}/approve", socket.run_id());

    world.github.sign_out("alice");
    assert_eq!(alice.post(&approve, json!({})).await.0, 401);
    assert_eq!(alice.sign_in(&world, Some("alice")).await, "/");
    assert_eq!(alice.post(&approve, json!({})).await.0, 202);
    socket.until("done").await;
    assert_eq!(repo.pulls().len(), 1);

    let mut socket = alice.connect("other").await.unwrap();
    assert_eq!(alice.post("/auth/logout", Value::Null).await.0, 204);
    assert_eq!(alice.get("/api/runs").await.0, 401);
    assert_has(socket.refused(json!({"type": "cancel"})).await, "Sign in");

    let mut bob = Browser::person(&world, &server, "bob").await;
    server.stop().await;
    world.set("PULLWRIGHT_ALLOWED_USERS", "alice");
    let server = world.serve().await;
    bob.url = server.url.clone();
    assert_eq!(bob.get("/api/runs").await.0, 401);
}

/// Goes through GitHub's form for a new App, as the set-up page does.
async fn make_app(operator: &mut Browser, server: &Server) {
    let response = operator
        .send(
            Method::POST,
            "/api/setup/app",
            &json!({"organisation": "acme"}),
        )
        .await;
    operator.keep_cookies(&response);
    let form: Value = response.json().await.unwrap();
    let manifest = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("manifest", form["manifest"].as_str().unwrap())
        .finish();
    let post = client()
        .post(form["url"].as_str().unwrap())
        .header("content-type", "application/x-www-form-urlencoded");
    let back = post.body(manifest).send().await.unwrap();
    let callback = back.headers()["location"]
        .to_str()
        .unwrap()
        .strip_prefix(&server.url)
        .unwrap();
    assert_eq!(operator.visit(callback).await, "/setup");
}

#[tokio::test]
async fn the_set_up_page_makes_the_app_which_works_at_once_and_is_stored_encrypted() {
    let (mut world, _, issue) = World::with_sign_in().await;
    world
        .env
        .retain(|name, _| !name.starts_with("GITHUB_") || name == "GITHUB_SERVER_URL");
    let server = world.serve().await;
    let mut operator = Browser::operator(&server).await;
    assert_eq!(operator.get("/api/setup").await.1["has_app"], false);
    assert_eq!(
        issue
            .comment("alice", "/code early")
            .delivery()
            .send(&server.url)
            .await,
        401
    );

    make_app(&mut operator, &server).await;

    assert_has(
        operator.get("/api/setup").await.1["install_url"].to_string(),
        "/installations/new",
    );
    // The operator can replace it.
    make_app(&mut operator, &server).await;
    Browser::person(&world, &server, "alice").await;
    world.model.script([say("Fine.")]);
    server.hears(&issue, "alice", "/code is it fine?").await;
    reply(&issue, 0, "Fine.").await;
    let stored = stored_bytes(&world).await;
    ["PRIVATE KEY", fake_github::CLIENT_SECRET]
        .iter()
        .for_each(|secret| assert_lacks(&stored, secret));
    world
        .text(&["doctor"])
        .await
        .exits(0)
        .says("has the permissions and events");
}

#[tokio::test]
async fn the_web_demo_needs_no_key_and_keeps_to_itself() {
    let mut world = World::empty().await;
    world.env.retain(|name, _| name == "PATH" || name == "HOME");
    let mut server = world.serve_with(&["demo", "--web"]).await;
    let mut browser = Browser::new(&server);
    browser.visit(&printed_link(&mut server).await).await;
    let demo = browser.get("/auth/session").await.1["demo"].take();
    let mut socket = browser.connect("tab").await.unwrap();

    assert_has(
        socket
            .refused(json!({"type": "start", "repo_url": "acme/widgets#7"}))
            .await,
        "recorded",
    );
    socket
        .say(json!({"type": "start", "repo_url": demo["repo_url"], "issue": {"title": demo["task"]}}))
        .await;
    socket.until("delta").await;
    socket.until("waiting_confirm").await;
    socket.say(json!({"type": "confirm"})).await;

    assert_has(
        socket.until("done").await["branch"].to_string(),
        "swe/task-",
    );
    assert_eq!(world.json(&["runs"]).await.stdout(), "");
}

#[tokio::test]
async fn a_revoked_session_stays_dead_and_a_second_browser_ends_no_other() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let first = Browser::person(&world, &server, "alice").await;
    let second = Browser::person(&world, &server, "alice").await;
    assert_eq!(first.get("/api/runs").await.0, 200);

    world.github.sign_out("alice");
    let third = Browser::person(&world, &server, "alice").await;

    for (browser, status) in [(first, 401), (second, 401), (third, 200)] {
        assert_eq!(browser.get("/api/runs").await.0, status);
    }
}

#[tokio::test]
async fn a_session_ends_with_its_membership_and_an_outage_is_no_refusal() {
    let (world, ..) = World::with_sign_in().await;
    let outage = || {
        for _ in 0..10 {
            world
                .github
                .fail_next("GET", "/orgs/acme", fake_github::Fault::Status(503));
        }
    };
    world.github.member("acme", "carol");
    world.github.member("acme", "dave");
    let server = world.serve().await;
    let mut carol = Browser::person(&world, &server, "carol").await;
    let mut dave = Browser::person(&world, &server, "dave").await;

    world.github.leave("acme", "carol");
    // A new process remembers no answer, as the old one would not after a minute.
    server.stop().await;
    let server = world.serve().await;
    (carol.url, dave.url) = (server.url.clone(), server.url.clone());

    assert_eq!(carol.get("/api/runs").await.0, 401);
    world.github.member("acme", "carol");
    assert_eq!(carol.get("/api/runs").await.0, 401);
    outage();
    assert_eq!(dave.get("/api/runs").await.0, 502);
    assert_eq!(
        Browser::new(&server).sign_in(&world, Some("dave")).await,
        "/?error=github"
    );
    eventually("the outage ends", async || {
        dave.get("/api/runs").await.0 == 200
    })
    .await;
}
