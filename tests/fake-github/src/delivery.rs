//! Webhook deliveries, built from the present state. A test sends them when it likes.

use std::sync::LazyLock;

use aws_lc_rs::hmac;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::{
    Comment, Issue, WEBHOOK_SECRET,
    auth::random,
    rest::shapes,
    state::{Kind, Shared},
};

/// A clone is a redelivery: it has the same GUID.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub event: String,
    pub guid: String,
    pub body: Vec<u8>,
    /// The fake that logs its attempts. One from [`Self::new`] has none.
    pub fake: Option<Shared>,
}

pub struct Attempt {
    pub delivery: Delivery,
    pub at: DateTime<Utc>,
    pub status: u16,
}

impl Delivery {
    pub fn new(event: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            event: event.into(),
            guid: random(),
            body: body.into(),
            fake: None,
        }
    }

    /// The value of `X-Hub-Signature-256`.
    pub fn signature(&self) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes());
        format!("sha256={}", hex::encode(hmac::sign(&key, &self.body)))
    }

    /// Posts to the server's `/webhook`, and returns the status, or 0 where there was no answer.
    pub async fn send(&self, server_url: impl AsRef<str>) -> u16 {
        // It keeps no connections, since those would belong to another test's runtime.
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            reqwest::Client::builder()
                .no_proxy()
                .pool_max_idle_per_host(0)
                .build()
                .unwrap()
        });
        let request = CLIENT
            .post(format!(
                "{}/webhook",
                server_url.as_ref().trim_end_matches('/')
            ))
            .header("content-type", "application/json")
            .header("x-github-event", &self.event)
            .header("x-github-delivery", &self.guid)
            .header("x-hub-signature-256", self.signature());
        let status = request
            .body(self.body.clone())
            .send()
            .await
            .map_or(0, |reply| reply.status().as_u16());
        self.log(status);
        status
    }

    /// Logs an attempt that nobody answered, and sends nothing.
    pub fn miss(&self) {
        assert!(
            self.fake.is_some(),
            "only a delivery that the fake made can be missed"
        );
        self.log(0);
    }

    fn log(&self, status: u16) {
        if let Some(fake) = &self.fake {
            // The state must not own itself.
            let delivery = Self {
                fake: None,
                ..self.clone()
            };
            let mut state = fake.lock();
            state.attempts.push(Attempt {
                delivery,
                at: Utc::now(),
                status,
            });
        }
    }
}

impl Issue {
    pub fn opened_delivery(&self) -> Delivery {
        let opening = self.opening().with(|post| post.author.clone());
        self.delivery(self.own_event(), &opening, json!({ "action": "opened" }))
    }

    /// Marks a draft as ready for review.
    pub fn ready(&self, sender: &str) -> Delivery {
        self.with_pull(|pull| pull.draft = false);
        self.with(|issue| issue.touched_at = Some(Utc::now()));
        self.delivery(
            "pull_request",
            sender,
            json!({ "action": "ready_for_review" }),
        )
    }

    /// What GitHub sends after a push to a pull request's branch.
    pub fn pushed_delivery(&self, sender: &str) -> Delivery {
        self.with(|issue| issue.touched_at = Some(Utc::now()));
        self.delivery("pull_request", sender, json!({ "action": "synchronize" }))
    }

    /// Adds a label.
    pub fn label(&self, sender: &str, name: &str) -> Delivery {
        self.with(|issue| issue.touched_at = Some(Utc::now()));
        self.delivery(
            self.own_event(),
            sender,
            json!({ "action": "labeled", "label": { "name": name } }),
        )
    }

    fn own_event(&self) -> &'static str {
        if self.with(|issue| issue.pull.is_some()) {
            "pull_request"
        } else {
            "issues"
        }
    }

    fn delivery(&self, event: &str, sender: &str, mut payload: Value) -> Delivery {
        let state = self.repo.state.lock();
        if event.starts_with("pull_request") {
            payload["pull_request"] = shapes::pull(&state, self.repo.id, self.number);
        } else {
            payload["issue"] = shapes::issue(&state, self.repo.id, self.number);
        }
        payload["repository"] = shapes::repo(&state, self.repo.id);
        payload["sender"] = shapes::user(sender);
        Delivery {
            fake: Some(self.repo.state.clone()),
            ..Delivery::new(event, payload.to_string())
        }
    }
}

impl Comment {
    /// That it was written, as a comment, a review or a review comment.
    pub fn delivery(&self) -> Delivery {
        self.delivery_of(None)
    }

    pub fn edited_delivery(&self) -> Delivery {
        self.delivery_of(Some("edited"))
    }

    fn delivery_of(&self, action: Option<&str>) -> Delivery {
        let (kind, author) = self.with(|post| (post.kind, post.author.clone()));
        let (event, written, field) = match kind {
            Kind::Review => ("pull_request_review", "submitted", "review"),
            Kind::ReviewComment(_) => ("pull_request_review_comment", "created", "comment"),
            Kind::Comment | Kind::Opening => ("issue_comment", "created", "comment"),
        };
        let mut comment = shapes::comment(&self.issue.repo.state.lock(), self.id);
        // Here a review differs from REST's.
        if let Some(state) = comment["state"].as_str() {
            comment["state"] = state.to_lowercase().into();
            comment["body"] = json!(comment["body"].as_str().filter(|body| !body.is_empty()));
        }
        self.issue.delivery(
            event,
            &author,
            json!({ "action": action.unwrap_or(written), field: comment }),
        )
    }
}
