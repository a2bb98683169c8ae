//! From an issue to a pull request that can merge, under strict rules, while the base moves and conflicts.
//!
//! It speaks to GitHub through REST alone, so the same story runs against the fake and against the real one.

use std::time::Duration;

use fake_github::Delivery;
use fake_model::call;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{server::*, world::*};

/// A repository, as its admin.
struct Admin {
    url: String,
    token: String,
}

impl Admin {
    async fn send(&self, method: Method, path: &str, body: Value) -> Value {
        let mut request = reqwest::Client::new().request(method, format!("{}{path}", self.url));
        if !body.is_null() {
            request = request.json(&body);
        }
        let reply = request
            .bearer_auth(&self.token)
            .header("user-agent", "pullwright-test")
            .send()
            .await
            .unwrap();
        let status = reply.status();
        let text = reply.text().await.unwrap();
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    async fn get(&self, path: &str) -> Value {
        self.send(Method::GET, path, Value::Null).await
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.send(Method::POST, path, body).await
    }

    /// Reads `path` until `find` has something.
    async fn wait_for(&self, path: &str, find: impl Fn(&Value) -> Option<Value>) -> Value {
        for _ in 0..240 {
            if let Some(found) = find(&self.get(path).await) {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        panic!("{path} stays {}", self.get(path).await);
    }

    /// A commit on `parent` that holds the port alone.
    async fn commit(&self, parent: &Value, port: &str) -> Value {
        let entry = json!({"path": "port.txt", "mode": "100644", "type": "blob", "content": port});
        let tree = self.post("/git/trees", json!({"tree": [entry]})).await;
        let commit =
            json!({"message": "chore: set the port", "tree": tree["sha"], "parents": [parent]});
        self.post("/git/commits", commit).await["sha"].take()
    }

    /// Brings the server an event, as GitHub would.
    async fn deliver(&self, server: &Server, event: &str, mut payload: Value) {
        payload["repository"] = self.get("").await;
        assert_eq!(
            Delivery::new(event, payload.to_string())
                .send(&server.url)
                .await,
            202
        );
    }

    async fn comment(&self, server: &Server, issue: &Value, text: &str) {
        let path = format!("/issues/{}/comments", issue["number"]);
        let comment = self.post(&path, json!({"body": text})).await;
        let payload = json!({"action": "created", "issue": issue, "sender": comment["user"], "comment": comment});
        self.deliver(server, "issue_comment", payload).await;
    }

    /// Acts as a CI service that wants a conventional title.
    async fn check_title(&self, server: &Server, pull: &Value) {
        let is_good = pull["title"].as_str().unwrap().starts_with("fix: ");
        let sha = pull["head"]["sha"].as_str().unwrap();
        let state = if is_good { "success" } else { "failure" };
        let status = json!({"context": "title", "state": state, "description": "The title must be conventional"});
        let mut payload = self.post(&format!("/statuses/{sha}"), status).await;
        if !is_good {
            payload["sha"] = json!(sha);
            payload["sender"] = pull["user"].clone();
            self.deliver(server, "status", payload).await;
        }
    }
}

async fn tell(world: &World, admin: Admin) {
    let retitle = json!({"title": "fix: refuse port 0", "summary": "Retitled.", "commit_message": "fix: none"});
    world.model.script([
        sh("echo 1 > port.txt"),
        submit(),
        call("submit", retitle),
        sh("echo 3 > port.txt"),
        submit(),
    ]);
    let server = world.serve().await;
    let base = format!("pullwright-story-{}", std::process::id());
    let first = admin
        .commit(&admin.get("/commits?per_page=1").await[0]["sha"], "0\n")
        .await;
    admin
        .post(
            "/git/refs",
            json!({"ref": format!("refs/heads/{base}"), "sha": first}),
        )
        .await;
    let checks = json!({"strict_required_status_checks_policy": true, "required_status_checks": [{"context": "title"}]});
    let ruleset = json!({
        "name": base, "target": "branch", "enforcement": "active",
        "bypass_actors": [{"actor_type": "RepositoryRole", "actor_id": 5, "bypass_mode": "always"}],
        "conditions": {"ref_name": {"include": [format!("refs/heads/{base}")], "exclude": []}},
        "rules": [{"type": "required_signatures"}, {"type": "required_status_checks", "parameters": checks}],
    });
    let ruleset = admin.post("/rulesets", ruleset).await;
    let issue = admin
        .post(
            "/issues",
            json!({"title": "Port 0 is accepted", "body": "Refuse it."}),
        )
        .await;

    admin
        .comment(&server, &issue, &format!("/code --base {base}"))
        .await;
    let into_base = |pulls: &Value| {
        pulls
            .as_array()?
            .iter()
            .find(|it| it["base"]["ref"] == base)
            .cloned()
    };
    let pull = admin.wait_for("/pulls", into_base).await;
    let path = format!("/pulls/{}", pull["number"]);
    let once = async |field: &str, value: &str| {
        admin
            .wait_for(&path, |pull| (pull[field] == value).then(|| pull.clone()))
            .await
    };

    admin.check_title(&server, &pull).await;
    admin
        .check_title(&server, &once("title", "fix: refuse port 0").await)
        .await;
    once("mergeable_state", "clean").await;

    let second = admin.commit(&first, "2\n").await;
    admin
        .send(
            Method::PATCH,
            &format!("/git/refs/heads/{base}"),
            json!({"sha": second}),
        )
        .await;
    once("mergeable_state", "dirty").await;
    admin.comment(&server, &pull, "/code update").await;
    admin
        .check_title(&server, &once("mergeable_state", "blocked").await)
        .await;
    once("mergeable_state", "clean").await;

    world.model.assert_finished();
    admin
        .send(
            Method::DELETE,
            &format!("/rulesets/{}", ruleset["id"]),
            Value::Null,
        )
        .await;
    for branch in [pull["head"]["ref"].as_str().unwrap(), &base] {
        admin
            .send(
                Method::DELETE,
                &format!("/git/refs/heads/{branch}"),
                Value::Null,
            )
            .await;
    }
}

#[tokio::test]
async fn on_the_fake() {
    let (world, ..) = World::with_app().await;
    let url = format!("{}/api/v3/repos/acme/widgets", world.github.url());

    tell(
        &world,
        Admin {
            url,
            token: fake_github::TOKEN.into(),
        },
    )
    .await;
}

#[tokio::test]
#[ignore = "needs a scratch repository on GitHub: see docs/testing.md"]
async fn live() {
    let given = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let (mut world, ..) = World::with_app().await;
    world.env.remove("GITHUB_SERVER_URL");
    world.set("PULLWRIGHT_ALLOWED_OWNERS", "*");
    for name in ["GITHUB_APP_ID", "GITHUB_PRIVATE_KEY"] {
        world.set(name, given(name));
    }
    let url = format!(
        "https://api.github.com/repos/{}",
        given("SCRATCH_REPOSITORY")
    );

    tell(
        &world,
        Admin {
            url,
            token: given("GITHUB_TOKEN"),
        },
    )
    .await;
}
