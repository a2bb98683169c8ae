//! Webhook deliveries that never reached us. GitHub does not try them again unless it is asked to.

use std::collections::HashSet;

use anyhow::Context;
use chrono::{DateTime, Utc};
use regex::regex;
use reqwest::{
    Method,
    header::{self, HeaderMap},
};
use serde::Deserialize;
use url::Url;

use super::{App, EVENTS};
use crate::{GitHub, client::found, transport::parse};

/// How many pages of a hundred attempts are read.
const MOST_PAGES: usize = 100;
/// The actions that we read, of the events that people cause.
const ACTIONS: [&str; 7] = [
    "created",
    "labeled",
    "opened",
    "ready_for_review",
    "reopened",
    "submitted",
    "synchronize",
];

/// A delivery that never reached us.
#[derive(Clone, Debug, PartialEq)]
pub struct Missed {
    /// The id of an attempt at it, for [`GitHub::redeliver`].
    pub id: u64,
    pub guid: String,
}

/// One of GitHub's attempts at a delivery. All the attempts at one share its GUID.
#[derive(Deserialize)]
struct Attempt {
    id: u64,
    guid: String,
    event: String,
    action: Option<String>,
    delivered_at: DateTime<Utc>,
    /// 0 where nobody answered.
    status_code: Option<i64>,
}

impl Attempt {
    /// Whether its event can ask anything of us.
    fn may_matter(&self) -> bool {
        let is_read = |action: &str| match self.event.as_str() {
            "check_run" => action == "completed",
            _ => ACTIONS.contains(&action),
        };
        EVENTS.contains(&self.event.as_str()) && self.action.as_deref().is_none_or(is_read)
    }

    fn is_from_ci(&self) -> bool {
        matches!(self.event.as_str(), "check_run" | "status")
    }
}

/// A page of attempts, newest first.
struct Page {
    attempts: Vec<Attempt>,
    next_cursor: Option<String>,
}

impl GitHub {
    /// The deliveries of which no attempt since `since` got a 2xx, oldest first and CI's last, among the latest 10,000
    /// attempts.
    pub async fn missed_deliveries(&self, since: DateTime<Utc>) -> anyhow::Result<Vec<Missed>> {
        let attempts = self.attempts_since(since).await?;
        let arrived: HashSet<_> = attempts
            .iter()
            .filter(|attempt| matches!(attempt.status_code, Some(200..300)))
            .map(|attempt| &attempt.guid)
            .collect();
        let mut listed = HashSet::new();
        let mut missed = Vec::new();
        let mut in_order = Vec::from_iter(attempts.iter().rev());
        // A person's command must not wait behind a day of checks.
        in_order.sort_by_key(|attempt| attempt.is_from_ci());
        for attempt in in_order {
            if arrived.contains(&attempt.guid) || !attempt.may_matter() {
                continue;
            }
            if listed.insert(&attempt.guid) {
                missed.push(Missed {
                    id: attempt.id,
                    guid: attempt.guid.clone(),
                });
            }
        }
        Ok(missed)
    }

    /// Asks for a delivery again. GitHub sends it a moment later, under the same GUID.
    pub async fn redeliver(&self, id: u64) -> anyhow::Result<()> {
        self.own_app()?;
        self.request_redelivery(id)
            .await
            .with_context(|| format!("cannot have delivery {id} sent again"))
    }

    async fn request_redelivery(&self, id: u64) -> anyhow::Result<()> {
        let url = self.url(None, &format!("/app/hook/deliveries/{id}/attempts"));
        let send = || self.send(None, Method::POST, &url, None, true);
        found(self.patience.retry(send).await)?.context("GitHub no longer has it")?;
        Ok(())
    }

    /// The attempts since `since`, newest first.
    async fn attempts_since(&self, since: DateTime<Utc>) -> anyhow::Result<Vec<Attempt>> {
        let app = self.own_app()?;
        let mut attempts = Vec::new();
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let page = self
                .patience
                .retry(|| app.attempts(cursor.as_deref()))
                .await;
            let page = found(page).context("cannot list the App's webhook deliveries")?;
            // An App without a webhook has no list.
            let Some(page) = page else { break };
            let is_far_enough = page
                .attempts
                .last()
                .is_none_or(|oldest| oldest.delivered_at < since);
            attempts.extend(page.attempts);
            cursor = page.next_cursor;
            if is_far_enough || cursor.is_none() {
                break;
            }
        }
        attempts.retain(|attempt| attempt.delivered_at >= since);
        Ok(attempts)
    }
}

impl App {
    /// The page of attempts at `cursor`, or the first.
    async fn attempts(&self, cursor: Option<&str>) -> anyhow::Result<Page> {
        let mut url = Url::parse(&format!("{}/app/hook/deliveries?per_page=100", self.api))?;
        if let Some(cursor) = cursor {
            url.query_pairs_mut().append_pair("cursor", cursor);
        }
        let jwt = self.key.jwt()?;
        let (headers, reply) = self
            .transport
            .exchange(Some(&jwt), &Method::GET, url.as_str(), None)
            .await?;
        Ok(Page {
            attempts: parse(reply)?,
            next_cursor: next_cursor(&headers),
        })
    }
}

/// The cursor in the link to the next page. The link itself is not followed, so that the App's JWT goes
/// nowhere else.
fn next_cursor(headers: &HeaderMap) -> Option<String> {
    let links = headers.get(header::LINK)?.to_str().ok()?;
    let next = regex!(r#"<([^<>]*)>;\s*rel="next""#).captures(links)?;
    let url = Url::parse(&next[1]).ok()?;
    let (_, cursor) = url.query_pairs().find(|(name, _)| name == "cursor")?;
    Some(cursor.into_owned())
}
