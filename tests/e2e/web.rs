//! The WebSocket and the REST API.

use fake_model::{hang, say};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{browser::*, server::*, world::*};

#[tokio::test]
async fn a_person_starts_guides_revises_and_confirms_with_their_own_words_and_token() {
    let (world, repo, _) = World::with_sign_in().await;
    let server = world.serve().await;
    let alice = Browser::person(&world, &server, "alice").await;
    world.model.script([
        sh("sleep 3; echo 1 > port.txt").saying("Working."),
        submit(),
        sh("echo 2 > port.txt"),
        submit(),
    ]);
    let mut socket = alice.connect("tab").await.unwrap();

    socket.start_issue().await;
    socket.until("tool_call").await;
    socket
        .say(json!({"type": "message", "content": "Mind the docs", "unknown": 1}))
        .await;
    let first = socket.until("solution").await;
    socket.until("waiting_confirm").await;
    socket
        .say(json!({"type": "message", "content": "Use 2"}))
        .await;
    socket.until("waiting_confirm").await;
    assert_has(
        socket
            .refused(json!({"type": "confirm", "tree": first["data"]["tree"]}))
            .await,
        "has changed",
    );
    socket
        .say(json!({"type": "confirm", "branch": "mine", "title": "Use two", "commit_message": "Two"}))
        .await;
    let done = socket.until("done").await;

    let requests = world.model.requests();
    assert!(requests[1].extends(&requests[0]));
    assert_has(requests[1].user_texts().last().unwrap(), "Mind the docs");
    assert_eq!(requests[3].raw.matches("Mind the docs").count(), 1);
    let pull = repo.pulls().remove(0);
    assert_eq!(
        (&*pull.title, &*pull.author, &done["pr_url"]),
        ("Use two", "alice", &json!(pull.url))
    );
    assert_eq!(
        repo.git(&["log", "-1", "--format=%an %s", "mine"]),
        "alice Two"
    );
    assert_eq!(
        alice
            .get(&format!("/api/runs/{}/events", socket.run_id()))
            .await
            .1,
        json!(socket.seen)
    );
}

#[tokio::test]
async fn guidance_that_comes_with_the_submission_is_still_heard() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let mut socket = Browser::operator(&server)
        .await
        .connect("tab")
        .await
        .unwrap();
    world.model.script([
        submit().and_call("run_command", json!({"command": "sleep 3"})),
        say("Heard."),
    ]);

    socket.start_issue().await;
    socket.until("tool_result").await;
    socket
        .say(json!({"type": "message", "content": "One more thing"}))
        .await;

    assert_eq!(socket.until("done").await["answer"], "Heard.");
}

#[tokio::test]
async fn a_dropped_socket_replays_what_it_missed_once_and_every_watcher_sees_the_same() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world
        .model
        .script([sh("sleep 3; echo 1 > port.txt"), submit()]);
    let mut first = operator.connect("tab").await.unwrap();
    first.start_issue().await;
    let seq = first.until("tool_call").await["seq"].take();
    let id = first.run_id();
    let mut seen = std::mem::take(&mut first.seen);
    drop(first);

    let mut second = operator.connect(&format!("tab?after={seq}")).await.unwrap();
    let watchers = join_all((0..20).map(async |_| {
        let mut watcher = operator.connect(&id).await.unwrap();
        watcher.until("waiting_confirm").await;
        watcher.seen
    }));
    let (watchers, _) = tokio::join!(watchers, second.until("waiting_confirm"));

    seen.extend(second.seen);
    assert!(seen.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    assert!(watchers.iter().all(|events| *events == seen));
}

#[tokio::test]
async fn a_client_that_reads_nothing_does_not_hold_the_run_up() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world
        .model
        .script([sh("seq 800000 > numbers.txt"), submit()]);
    let mut asleep = operator.connect("tab").await.unwrap();
    asleep.start_issue().await;
    asleep.until("queued").await;
    let run = format!("/api/runs/{}", asleep.run_id());

    eventually("it waits", async || {
        operator
            .post(&format!("{run}/approve"), Value::Null)
            .await
            .0
            == 202
    })
    .await;
    eventually("it is done", async || {
        operator.get(&run).await.1["state"] == "done"
    })
    .await;

    asleep.until("done").await;
    assert!(
        asleep
            .seen
            .iter()
            .zip(1..)
            .all(|(event, seq)| event["seq"] == seq)
    );
}

#[tokio::test]
async fn a_bad_message_gets_an_error_and_the_connection_and_the_run_go_on() {
    let (world, repo, _) = World::with_sign_in().await;
    let server = world.serve().await;
    let alice = Browser::person(&world, &server, "alice").await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let mut socket = alice.connect("tab").await.unwrap();
    let start =
        |repo_url: &str| json!({"type": "start", "repo_url": repo_url, "issue": {"number": 7}});

    assert_has(socket.refused("{").await, "Malformed");
    assert_has(socket.refused(json!({"type": "dance"})).await, "Malformed");
    assert_has(socket.refused(json!({"type": "confirm"})).await, "no run");
    assert_has(
        socket
            .refused(start("https://elsewhere.example/acme/widgets"))
            .await,
        "elsewhere.example",
    );
    assert_has(socket.refused(start("/etc")).await, "Only the operator");
    assert_has(
        socket
            .refused(json!({"type": "start", "repo_url": "acme/widgets"}))
            .await,
        "describe a task",
    );
    socket.start_issue().await;
    socket.until("waiting_confirm").await;
    assert_has(socket.refused(start("acme/widgets")).await, "has not ended");
    assert_has(
        socket
            .refused(json!({"type": "confirm", "branch_name": "a b"}))
            .await,
        "cannot be a branch",
    );
    assert_has(
        socket
            .refused(json!({"type": "message", "content": "x".repeat(2 << 20)}))
            .await,
        "over 1 MB",
    );
    assert_has(
        socket
            .refused(json!({"type": "message", "content": ""}))
            .await,
        "empty",
    );

    let approve = format!("/api/runs/{}/approve", socket.run_id());
    let (one, other) = tokio::join!(
        alice.post(&approve, json!({})),
        alice.post(&approve, json!({}))
    );
    assert_eq!(one.0 + other.0, 202 + 409);
    socket.until("done").await;
    assert_eq!((repo.pulls().len(), repo.branches().len()), (1, 2));
    assert_has(
        socket.refused(json!({"type": "cancel"})).await,
        "already ended",
    );
}

#[tokio::test]
async fn a_task_with_no_issue_gets_a_pull_request_and_no_issue() {
    let (world, repo, _) = World::with_sign_in().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let start = json!({"repo_url": format!("{}/acme/widgets.git", world.github.url()), "issue": {"title": "Ports", "body": "Not 0."}});

    let (status, run) = operator.post("/api/runs", start).await;
    let mut socket = operator
        .connect(run["run_id"].as_str().unwrap())
        .await
        .unwrap();
    socket.until("waiting_confirm").await;
    socket.say(json!({"type": "confirm"})).await;
    socket.until("done").await;

    assert_eq!(
        (status, &run["title"], &*repo.pulls()[0].title),
        (201, &json!("Ports"), "Refuse port 0")
    );
    assert_has(
        &world.model.requests()[0].user_texts()[0],
        "Ports\n\nNot 0.",
    );
    assert_lacks(&repo.pulls()[0].body, "Closes");
}

#[tokio::test]
async fn every_route_and_message_checks_who_is_asking() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let alice = Browser::person(&world, &server, "alice").await;
    let bob = Browser::person(&world, &server, "bob").await;
    let mallory = Browser::person(&world, &server, "mallory").await;
    let nobody = Browser::new(&server);
    let other_site = Browser {
        origin: "https://evil.example".into(),
        ..alice.clone()
    };
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let mut socket = alice.connect("tab").await.unwrap();
    socket.start_issue().await;
    socket.until("waiting_confirm").await;
    let id = socket.run_id();

    let description = alice.get("/api/openapi.json").await.1;
    let mut checked = 0;
    for (route, methods) in description["paths"].as_object().unwrap() {
        let path = route
            .replace("{id}", &id)
            .replace("{owner}/{name}", "acme/widgets")
            .replace("/api/issue", "/api/issue?name=acme/widgets%237");
        for method in methods.as_object().unwrap().keys() {
            // For nobody, mallory, bob, and alice's cookie sent from another site.
            let expected = match (method.as_str(), route.as_str()) {
                ("get", "/api/runs" | "/api/repositories") => [401, 200, 200, 200],
                ("get", "/api/setup" | "/api/overview" | "/metrics")
                | ("post", "/api/setup/app" | "/api/runs") => [401, 403, 403, 403],
                ("get", "/api/repositories/{owner}/{name}/issues" | "/api/issue") => {
                    [401, 400, 200, 200]
                }
                ("get", "/api/runs/{id}/patch") => [401, 404, 403, 200],
                ("get", _) => [401, 404, 200, 200],
                _ => [401, 404, 403, 403],
            };
            let body =
                json!({"repo_url": "acme/widgets", "issue": {"number": 7}, "content": "More"});
            for (browser, expected) in [&nobody, &mallory, &bob, &other_site]
                .into_iter()
                .zip(expected)
            {
                let response = browser
                    .send(method.to_uppercase().parse().unwrap(), &path, &body)
                    .await;
                assert_eq!(response.status(), expected, "{method} {route}");
            }
            checked += 1;
        }
    }
    assert_eq!(
        (checked, nobody.get("/api/openapi.json").await.0),
        (17, 401)
    );
    assert_eq!(mallory.get("/api/runs").await.1["runs"], json!([]));
    assert_eq!(
        bob.get(&format!("/api/runs/{id}")).await.1["can_act"],
        false
    );

    for (browser, status) in [(&nobody, 401), (&mallory, 404), (&other_site, 403)] {
        assert_eq!(browser.connect(&id).await.err(), Some(status));
    }
    let mut watching = bob.connect(&id).await.unwrap();
    let mut own_tab = bob.connect("tab").await.unwrap();
    for kind in ["confirm", "message", "cancel"] {
        assert_has(
            watching
                .refused(json!({"type": kind, "content": "More"}))
                .await,
            "write access",
        );
        assert_has(
            own_tab
                .refused(json!({"type": kind, "content": "More"}))
                .await,
            "no run",
        );
    }
    assert_has(
        own_tab
            .refused(json!({"type": "start", "repo_url": "acme/widgets#7"}))
            .await,
        "write access",
    );
    assert_eq!(
        alice.get("/api/runs").await.1["runs"][0]["state"],
        "waiting"
    );
}

#[tokio::test]
async fn the_list_holds_every_door_and_a_folders_runs_are_the_operators_alone() {
    let (world, _, issue) = World::with_sign_in().await;
    world.git(&["init"]);
    world.commit(&[("port.txt", "0\n")]);
    let local = world.waiting_run().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    let alice = Browser::person(&world, &server, "alice").await;
    world.model.script([say("Fine."), hang()]);
    server.hears(&issue, "alice", "/code is it fine?").await;
    assert_has(
        reply(&issue, 0, "Fine.").await,
        &format!("]({}/runs/", server.url),
    );
    alice
        .post(
            "/api/runs",
            json!({"repo_url": "acme/widgets", "issue": {"title": "Be 100% sure"}}),
        )
        .await;

    let doors = async |browser: &Browser, query: &str| {
        let runs = browser.get(&format!("/api/runs?{query}")).await.1;
        Vec::from_iter(
            runs["runs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["door"].as_str().unwrap()),
        )
        .join(" ")
    };
    assert_eq!(
        doors(&operator, "q=&state=&door=").await,
        "terminal web app"
    );
    assert_eq!(doors(&alice, "").await, "web app");
    for (query, found) in [
        ("q=ACCEPTED+widgets%237", "app"),
        ("q=%25", "web"),
        ("state=done", "app"),
        ("door=web", "web"),
        ("offset=2", "app"),
    ] {
        assert_eq!(doors(&operator, query).await, found, "{query}");
    }
    assert_eq!(alice.get(&format!("/api/runs/{local}")).await.0, 404);

    let mut socket = operator.connect(&local).await.unwrap();
    socket
        .say(json!({"type": "confirm", "branch_name": "out"}))
        .await;
    socket.until("done").await;
    assert_eq!(world.git(&["show", "out:port.txt"]), "1");
}

#[tokio::test]
async fn a_comment_neither_revises_nor_approves_a_run_from_the_page() {
    let (world, repo, issue) = World::with_sign_in().await;
    let server = world.serve().await;
    let mut socket = Browser::operator(&server)
        .await
        .connect("tab")
        .await
        .unwrap();
    world
        .model
        .script([sh("echo 1 > port.txt"), submit(), say("It is 0.")]);
    socket.start_issue().await;
    socket.until("waiting_confirm").await;

    server
        .hears(&issue, "alice", "/code which port is it?")
        .await;
    reply(&issue, 0, "It is 0.").await;
    server.hears(&issue, "alice", "/code approve").await;

    reply(&issue, 1, "No change is waiting").await;
    assert_eq!(repo.branches(), ["trunk"]);
}

#[tokio::test]
async fn orders_with_one_key_act_once_and_edits_are_kept_field_by_field() {
    let (world, repo, _) = World::with_sign_in().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let send = async |path: &str, body: Value| {
        let request = client()
            .post(format!("{}{path}", server.url))
            .bearer_auth(OPERATOR_TOKEN)
            .header("Idempotency-Key", "once");
        request.json(&body).send().await.unwrap().status().as_u16()
    };

    let start = || send("/api/runs", json!({"repo_url": "acme/widgets#7"}));
    assert_eq!(join_all([start(), start(), start()]).await, [201; 3]);
    let runs = operator.get("/api/runs").await.1["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    let id = runs[0]["run_id"].as_str().unwrap();
    let mut socket = operator.connect(id).await.unwrap();
    socket.until("waiting_confirm").await;

    let edits = format!("/api/runs/{id}/edits");
    operator.post(&edits, json!({"draft": true})).await;
    let stored = operator.post(&edits, json!({"branch": "mine"})).await.1;
    assert_eq!(stored["fields"]["draft"], true);
    assert_eq!(stored["fields"]["branch"], "mine");

    repo.refuse_drafts();
    let approve = format!("/api/runs/{id}/approve");
    let first = json!({"draft": true, "commit_message": "First"});
    operator.post(&approve, first).await;
    socket.until("waiting_confirm").await;
    let (status, refusal) = operator
        .post(&approve, json!({"commit_message": "Second"}))
        .await;
    assert_eq!(status, 409, "{refusal}");

    let confirm = || send(&approve, json!({}));
    assert_eq!(join_all([confirm(), confirm()]).await, [202; 2]);
    socket.until("done").await;
    let run = operator.get(&format!("/api/runs/{id}")).await.1;
    assert_eq!(run["published"]["commit_message"], "First");
    let overview = operator.get("/api/overview").await.1;
    assert_eq!(overview["total"]["verdicts"]["untested"], 1);
}

#[tokio::test]
async fn a_pasted_page_names_the_base_and_a_slip_gets_its_remedy() {
    let (world, repo, _) = World::with_sign_in().await;
    repo.commit("release/1", "Old", &[("docs/a.txt", "")]);
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let page = |path: &str| format!("{}/acme/widgets/tree/{path}", world.github.url());
    let start = async |place: &str| {
        operator
            .post("/api/runs", json!({"repo_url": place, "task": "Go"}))
            .await
    };

    for (place, remedy) in [(&*page("v1.0"), "on no branch"), ("~/code", "whole path")] {
        assert_has(start(place).await.1["message"].to_string(), remedy);
    }
    assert_has(
        operator.get("/api/runs?offset=x").await.1["message"].to_string(),
        "offset",
    );
    let (_, run) = start(&page("release/1/docs")).await;
    let mut socket = operator
        .connect(run["run_id"].as_str().unwrap())
        .await
        .unwrap();
    socket.until("waiting_confirm").await;
    socket.say(json!({"type": "confirm", "summary": ""})).await;
    socket.until("done").await;

    assert_eq!(repo.pulls()[0].base, "release/1");
    assert_lacks(&repo.pulls()[0].body, "## Summary");
}
