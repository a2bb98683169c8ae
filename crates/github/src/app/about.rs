//! What GitHub says about the App.

use anyhow::Context;
use pullwright_protocol::Identity;
use serde_json::Value;

use super::{App, EVENTS, PERMISSIONS};
use crate::{GitHub, client::found, failure::Failure, transport::field};

#[derive(Clone, Debug, PartialEq)]
pub struct AppReport {
    pub slug: String,
    /// Such as `contents: write`.
    pub missing_permissions: Vec<String>,
    pub missing_events: Vec<String>,
}

impl GitHub {
    /// How the App's settings fall short of [`PERMISSIONS`] and [`EVENTS`].
    pub async fn app_report(&self) -> anyhow::Result<AppReport> {
        let app = self.own_app()?;
        let settings = self.patience.retry(|| app.settings()).await?;
        let lacking = PERMISSIONS.iter().filter(|(name, level)| {
            settings["permissions"][name]
                .as_str()
                .is_none_or(|has| has == "read" && *level != "read")
        });
        let events: Vec<String> = field(&settings, "/events")?;
        let unheard = EVENTS
            .iter()
            .map(|event| event.to_string())
            .filter(|event| !events.contains(event));
        Ok(AppReport {
            slug: field(&settings, "/slug")?,
            missing_permissions: lacking
                .map(|(name, level)| format!("{name}: {level}"))
                .collect(),
            missing_events: unheard.collect(),
        })
    }

    /// The author under which GitHub shows a commit as the App's.
    pub async fn bot_identity(&self) -> anyhow::Result<Identity> {
        let app = self.own_app()?;
        let look_up = || async {
            let (id, name) = app.bot_account().await?;
            Ok(Identity {
                email: self.endpoints().noreply_address(id, &name),
                name,
            })
        };
        app.identity
            .get_or_try_init(|| self.patience.retry(look_up))
            .await
            .cloned()
    }

    pub(super) fn own_app(&self) -> anyhow::Result<&App> {
        self.app
            .as_deref()
            .context("this needs a GitHub App: set GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    }
}

impl App {
    /// Its id and its login.
    pub async fn bot_account(&self) -> anyhow::Result<(u64, String)> {
        let slug: String = field(&self.settings().await?, "/slug")?;
        Ok((
            field(&self.bot(&slug).await?, "/id")?,
            format!("{slug}[bot]"),
        ))
    }

    async fn settings(&self) -> anyhow::Result<Value> {
        found(self.get(Some(&self.key.jwt()?), "/app").await)?
            .context("GitHub has no such App: check GITHUB_APP_ID and GITHUB_SERVER_URL")
    }

    /// This route takes no JWT. It needs no token either, unless the server is private or busy.
    async fn bot(&self, slug: &str) -> anyhow::Result<Value> {
        let path = format!("/users/{slug}%5Bbot%5D");
        let error = match self.get(None, &path).await {
            Err(error) if !matches!(Failure::of(&error), Some(Failure::Unavailable(_))) => error,
            outcome => return outcome,
        };
        let Some(installation) = self.installations().await?.pop() else {
            return Err(
                error.context("the GitHub App is installed nowhere: install it on a repository")
            );
        };
        self.get(Some(&self.metadata_token(&installation).await?), &path)
            .await
    }
}
