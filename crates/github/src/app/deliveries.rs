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

/// Of a hundred attempts each.
const MOST_PAGES: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Missed {
    pub id: u64,
    pub guid: String,
}

#[derive(Deserialize)]
struct Attempt {
    id: u64,
    guid: String,
    event: String,
    delivered_at: DateTime<Utc>,
    /// 0 where nobody answered.
    status_code: Option<i64>,
}

impl GitHub {
    /// Those of which no attempt since `since` got a 2xx, oldest first, among the latest 10,000 attempts.
    pub async fn missed_deliveries(&self, since: DateTime<Utc>) -> anyhow::Result<Vec<Missed>> {
        let app = self.own_app()?;
        let (mut attempts, mut cursor) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            // An App without a webhook has no list.
            let page = found(
                self.patience
                    .retry(|| app.attempts(cursor.as_deref()))
                    .await,
            );
            let Some((page, next)) = page.context("cannot list the App's webhook deliveries")?
            else {
                break;
            };
            let is_last =
                next.is_none() || page.last().is_none_or(|oldest| oldest.delivered_at < since);
            attempts.extend(page.into_iter().filter(|it| it.delivered_at >= since));
            if is_last {
                break;
            }
            cursor = next;
        }
        let arrived = attempts
            .iter()
            .filter(|it| matches!(it.status_code, Some(200..300)));
        let mut seen: HashSet<_> = arrived.map(|it| &it.guid).collect();
        let missed = attempts
            .iter()
            .rev()
            .filter(|it| EVENTS.contains(&&*it.event) && seen.insert(&it.guid));
        Ok(missed
            .map(|it| Missed {
                id: it.id,
                guid: it.guid.clone(),
            })
            .collect())
    }

    /// GitHub sends it a moment later, under the same GUID.
    pub async fn redeliver(&self, id: u64) -> anyhow::Result<()> {
        self.own_app()?;
        let url = self.url(None, &format!("/app/hook/deliveries/{id}/attempts"));
        let asked = found(
            self.patience
                .retry(|| self.send(None, Method::POST, &url, None, true))
                .await,
        );
        let asked = asked.and_then(|reply| reply.context("GitHub no longer has it"));
        asked
            .map(drop)
            .with_context(|| format!("cannot have delivery {id} sent again"))
    }
}

impl App {
    /// One page, newest first, and the cursor of the next.
    async fn attempts(
        &self,
        cursor: Option<&str>,
    ) -> anyhow::Result<(Vec<Attempt>, Option<String>)> {
        let mut url = Url::parse(&format!("{}/app/hook/deliveries?per_page=100", self.api))?;
        url.query_pairs_mut()
            .extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        let (headers, page) = self
            .transport
            .exchange(Some(&self.key.jwt()?), &Method::GET, url.as_str(), None)
            .await?;
        Ok((parse(page)?, next_cursor(&headers)))
    }
}

/// Only the cursor is taken from the link, so that the App's key goes nowhere else.
fn next_cursor(headers: &HeaderMap) -> Option<String> {
    let link = regex!(r#"<([^<>]*)>;\s*rel="next""#)
        .captures(headers.get(header::LINK)?.to_str().ok()?)?;
    let url = Url::parse(&link[1]).ok()?;
    url.query_pairs()
        .find(|(name, _)| name == "cursor")
        .map(|(_, cursor)| cursor.into_owned())
}
