//! This process's credentials for GitHub. Each is looked at only when something needs it.

use std::sync::OnceLock;

use anyhow::{Result, bail};
use async_trait::async_trait;
use pullwright_github::{Endpoints, GitHub};
use pullwright_protocol::Actor;
use pullwright_run::{Accounts, Misuse, store::Role};
use secrecy::SecretString;
use tokio::sync::OnceCell;

use super::Settings;

const APP_VARIABLES: [&str; 3] = ["GITHUB_APP_ID", "GITHUB_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET"];

pub struct Credentials {
    role: Role,
    endpoints: Endpoints,
    token: Option<SecretString>,
    app_settings: [Option<String>; 3],
    person: OnceCell<Option<GitHub>>,
    app: OnceLock<App>,
}

pub struct App {
    pub github: GitHub,
    pub webhook_secret: SecretString,
}

impl Settings {
    pub fn credentials(&self, role: Role) -> Credentials {
        Credentials {
            role,
            endpoints: self.endpoints.clone(),
            token: self.env.secret("GITHUB_TOKEN"),
            app_settings: APP_VARIABLES.map(|name| self.env.get(name).map(String::from)),
            person: OnceCell::new(),
            app: OnceLock::new(),
        }
    }
}

impl Credentials {
    /// With `GITHUB_TOKEN`, or in a terminal with the token of `gh`.
    pub async fn person(&self) -> Result<Option<GitHub>> {
        let connect = async || {
            let token = match &self.token {
                None if self.role == Role::Terminal => self.token_from_gh().await,
                token => token.clone(),
            };
            token.map(|token| GitHub::with_token(self.endpoints.clone(), token)).transpose()
        };
        self.person.get_or_try_init(connect).await.cloned().map_err(Misuse::caused_by)
    }

    async fn token_from_gh(&self) -> Option<SecretString> {
        let mut gh = tokio::process::Command::new("gh");
        let output = gh
            .args(["auth", "token", "--hostname", self.endpoints.server().authority()])
            .output()
            .await
            .ok()?;
        let token = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
        Some(token.trim().into())
    }

    pub fn app(&self) -> Result<Option<&App>> {
        match &self.app_settings {
            _ if self.app.get().is_some() => {}
            [None, None, None] => {}
            [Some(id), Some(key), Some(secret)] => {
                let github = GitHub::as_app(self.endpoints.clone(), id, key.as_str().into());
                let app = App {
                    github: github.map_err(Misuse::caused_by)?,
                    webhook_secret: secret.as_str().into(),
                };
                self.app.get_or_init(|| app);
            }
            _ => bail!(Misuse(format!("The App needs all three of {}.", APP_VARIABLES.join(", ")))),
        }
        Ok(self.app.get())
    }
}

#[async_trait]
impl Accounts for Credentials {
    async fn github(&self, actor: &Actor) -> Result<GitHub> {
        let person = if *actor == Actor::Operator { self.person().await? } else { None };
        let github = match (person, actor) {
            (Some(github), _) => github,
            _ if let Some(app) = self.app()? => app.github.clone(),
            (None, Actor::App) => {
                bail!(Misuse(format!("This needs the App. Set {}.", APP_VARIABLES.join(", "))))
            }
            (None, Actor::Operator) => {
                bail!(Misuse(
                    "This needs a GitHub token. Set GITHUB_TOKEN, or sign in with `gh auth login`.".into()
                ))
            }
        };
        // Nobody sits waiting at a server, so its runs can outlast an outage.
        Ok(if self.role == Role::Server { github.patient() } else { github })
    }
}
