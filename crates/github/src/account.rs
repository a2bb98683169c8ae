//! The account that a client acts as.

use anyhow::{Context, ensure};
use pullwright_protocol::Identity;
use regex::regex;
use serde::{Deserialize, Serialize};

use crate::{
    Endpoints, GitHub, Untrusted,
    client::found,
    failure::{Auth, Failure},
    rest::RestAccount,
};

/// A person's account on GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
    pub name: Option<String>,
}

/// A person's place in an organisation.
#[derive(Deserialize)]
struct RestMembership {
    /// `active` or `pending`.
    state: String,
}

impl User {
    /// The author under which GitHub shows a commit as this person's.
    pub fn identity(&self, endpoints: &Endpoints) -> Identity {
        Identity {
            name: self.name_for_git().unwrap_or_else(|| self.login.clone()),
            email: endpoints.noreply_address(self.id, &self.login),
        }
    }

    /// The person's name as git takes it: without angle brackets, and not of punctuation alone.
    fn name_for_git(&self) -> Option<String> {
        let name = self.name.as_ref()?.replace(['<', '>'], "");
        let name = Untrusted::from(name).sanitise_line();
        if !name.contains(char::is_alphanumeric) {
            return None;
        }
        Some(name)
    }
}

impl GitHub {
    /// The person whose token this client holds.
    pub async fn user(&self) -> anyhow::Result<User> {
        ensure!(
            !self.is_app(),
            "the GitHub App is not a person: sign in, or set GITHUB_TOKEN"
        );
        let user = found(self.get(None, "/user").await)?;
        Ok(user.ok_or(Failure::Unexpected("404 Not Found".into()))?)
    }

    /// The login of the person or the bot that this client acts as.
    pub async fn login(&self) -> anyhow::Result<String> {
        if self.is_app() {
            Ok(self.bot_identity().await?.name)
        } else {
            Ok(self.user().await?.login)
        }
    }

    /// Whether a comment or a review begins with `marker`, and this account wrote it: anyone can type
    /// a marker. It makes one try.
    pub(crate) async fn is_own_post(
        &self,
        author: Option<&RestAccount>,
        body: Option<&str>,
        marker: &str,
    ) -> anyhow::Result<bool> {
        if !body.is_some_and(|body| body.starts_with(marker)) {
            return Ok(false);
        }
        // A workflow's token cannot ask whose it is.
        if self.auth() == Auth::Workflow {
            return Ok(author.is_some_and(RestAccount::is_bot));
        }
        let own_id = self.own_id.get_or_try_init(|| self.read_own_id()).await?;
        Ok(author.is_some_and(|author| author.id == *own_id))
    }

    async fn read_own_id(&self) -> anyhow::Result<u64> {
        match &self.app {
            Some(app) => Ok(app.bot().await?.id),
            None => {
                let account: RestAccount = self.get_once(None, "/user").await?;
                Ok(account.id)
            }
        }
    }

    /// Whether this person is a member of `organisation`. Someone who was only invited is not.
    pub async fn is_member(&self, organisation: &str) -> anyhow::Result<bool> {
        if !is_login(organisation) {
            return Ok(false);
        }
        let path = format!("/user/memberships/orgs/{organisation}");
        match self.get::<RestMembership>(None, &path).await {
            Ok(membership) => Ok(membership.state == "active"),
            Err(error) => match Failure::of(&error) {
                Some(Failure::NotFound(_)) => Ok(false),
                Some(Failure::Forbidden(..)) => Err(error).context(format!(
                    "GitHub does not say who is in {organisation}: install the App there, and let it read members"
                )),
                _ => Err(error),
            },
        }
    }
}

/// Whether `name` could be a person's or an organisation's, and so is safe in a path.
pub fn is_login(name: &str) -> bool {
    regex!("^[[:alnum:]][[:word:].-]*$").is_match(name)
}
