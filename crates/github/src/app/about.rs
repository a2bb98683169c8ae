//! What GitHub says about the App.

use std::collections::HashMap;

use anyhow::Context;
use pullwright_protocol::Identity;
use serde::Deserialize;

use super::{App, EVENTS, PERMISSIONS};
use crate::{
    GitHub,
    client::found,
    failure::{Auth, Failure},
    rest::RestAccount,
};

/// The id and the login of GitHub Actions' own account.
const ACTIONS_BOT: (u64, &str) = (41_898_282, "github-actions[bot]");

/// What the App's settings on GitHub lack.
#[derive(Clone, Debug, PartialEq)]
pub struct AppReport {
    pub slug: String,
    /// Such as `contents: write`.
    pub missing_permissions: Vec<String>,
    pub missing_events: Vec<String>,
    /// Whether it has the permission and the event for commit statuses.
    pub hears_statuses: bool,
    pub writes_workflows: bool,
}

/// The account that the App writes as.
pub struct Bot {
    pub id: u64,
    pub login: String,
}

/// The App's settings.
#[derive(Deserialize)]
struct RestApp {
    slug: String,
    owner: Option<RestOwner>,
    /// The level that it asks for, for each permission.
    permissions: HashMap<String, String>,
    events: Vec<String>,
}

/// An enterprise has no login.
#[derive(Deserialize)]
struct RestOwner {
    login: Option<String>,
}

impl RestApp {
    fn has_permission(&self, name: &str, needed_level: &str) -> bool {
        match self.permissions.get(name) {
            Some(level) => level != "read" || needed_level == "read",
            None => false,
        }
    }

    fn has_event(&self, name: &str) -> bool {
        // An App that writes checks gets their events without asking.
        let is_implied = name == "check_run" && self.has_permission("checks", "write");
        is_implied || self.events.iter().any(|event| event == name)
    }
}

impl GitHub {
    /// How the App's settings fall short of [`PERMISSIONS`] and [`EVENTS`].
    pub async fn app_report(&self) -> anyhow::Result<AppReport> {
        let app = self.own_app()?;
        let settings = self.patience.retry(|| app.settings()).await?;
        let missing_permissions = PERMISSIONS
            .iter()
            .filter(|(name, level)| !settings.has_permission(name, level))
            .map(|(name, level)| format!("{name}: {level}"))
            .collect();
        let missing_events = EVENTS
            .iter()
            .filter(|event| **event != "status" && !settings.has_event(event))
            .map(|event| event.to_string())
            .collect();
        Ok(AppReport {
            hears_statuses: settings.has_permission("statuses", "read")
                && settings.has_event("status"),
            writes_workflows: settings.has_permission("workflows", "write"),
            slug: settings.slug,
            missing_permissions,
            missing_events,
        })
    }

    /// Whether `account` owns the App. An enterprise's has no such owner, and only its own organisations can install it.
    pub async fn is_app_owner(&self, account: &str) -> anyhow::Result<bool> {
        let app = self.own_app()?;
        let mut known = app.owner.lock().await;
        // Anyone else is asked about anew, since an account can be renamed and an App transferred.
        if known.as_deref() != Some(account) {
            let settings = self.patience.retry(|| app.settings()).await?;
            let owner = settings.owner.and_then(|owner| owner.login);
            if owner.is_some_and(|owner| !owner.eq_ignore_ascii_case(account)) {
                return Ok(false);
            }
            *known = Some(account.into());
        }
        Ok(true)
    }

    /// The author under which GitHub shows a commit as the App's, or as a workflow's.
    pub async fn bot_identity(&self) -> anyhow::Result<Identity> {
        if self.auth() == Auth::Workflow {
            let (id, login) = ACTIONS_BOT;
            let email = self.endpoints().noreply_address(id, login);
            return Ok(Identity {
                name: login.into(),
                email,
            });
        }
        let app = self.own_app()?;
        let look_up = || async {
            let bot = self.patience.retry(|| app.bot()).await?;
            anyhow::Ok(Identity {
                email: self.endpoints().noreply_address(bot.id, &bot.login),
                name: bot.login,
            })
        };
        let identity = app.identity.get_or_try_init(look_up).await?;
        Ok(identity.clone())
    }

    /// The App that this client acts as. It is an error if it acts as a person.
    pub(super) fn own_app(&self) -> anyhow::Result<&App> {
        self.app
            .as_deref()
            .context("this needs a GitHub App: set GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    }
}

impl App {
    pub async fn bot(&self) -> anyhow::Result<Bot> {
        let slug = self.settings().await?.slug;
        let account = self.bot_account(&slug).await?;
        Ok(Bot {
            id: account.id,
            login: format!("{slug}[bot]"),
        })
    }

    async fn settings(&self) -> anyhow::Result<RestApp> {
        let jwt = self.key.jwt()?;
        found(self.get(Some(&jwt), "/app").await)?
            .context("GitHub has no such App: check GITHUB_APP_ID and GITHUB_SERVER_URL")
    }

    /// Looks up the bot's account. That route takes no JWT. It needs no token either, unless the server
    /// is private or busy.
    async fn bot_account(&self, slug: &str) -> anyhow::Result<RestAccount> {
        let path = format!("/users/{slug}%5Bbot%5D");
        let error = match self.get(None, &path).await {
            Ok(account) => return Ok(account),
            Err(error) => error,
        };
        if matches!(Failure::of(&error), Some(Failure::Unavailable(_))) {
            return Err(error);
        }
        let Some(installation) = self.installations().await?.pop() else {
            return Err(
                error.context("the GitHub App is installed nowhere: install it on a repository")
            );
        };
        let token = self.metadata_token(&installation).await?;
        self.get(Some(&token), &path).await
    }
}
