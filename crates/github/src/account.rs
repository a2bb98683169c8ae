//! The person whose token a client holds.

use anyhow::{Context, ensure};
use pullwright_protocol::Identity;
use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Endpoints, GitHub, Untrusted,
    client::found,
    failure::Failure,
    transport::{field, parse},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
    pub name: Option<String>,
}

impl User {
    /// The author under which GitHub shows a commit as this person's.
    pub fn identity(&self, endpoints: &Endpoints) -> Identity {
        // Git allows no angle brackets in a name, nor a name of punctuation alone.
        let name = self
            .name
            .as_ref()
            .map(|name| Untrusted::from(name.replace(['<', '>'], "")).sanitise_line());
        Identity {
            name: name
                .filter(|name| name.contains(char::is_alphanumeric))
                .unwrap_or(self.login.clone()),
            email: endpoints.noreply_address(self.id, &self.login),
        }
    }
}

impl GitHub {
    pub async fn user(&self) -> anyhow::Result<User> {
        ensure!(
            !self.is_app(),
            "the GitHub App is not a person: sign in, or set GITHUB_TOKEN"
        );
        let user = found(self.get(None, "/user").await)?;
        Ok(parse(
            user.ok_or(Failure::Unexpected("404 Not Found".into()))?,
        )?)
    }

    /// Whose token this is.
    pub async fn login(&self) -> anyhow::Result<String> {
        Ok(if self.is_app() {
            self.bot_identity().await?.name
        } else {
            self.user().await?.login
        })
    }

    /// Those of REST's comments or reviews that begin with `marker`, and that this account wrote.
    /// Anyone can type a marker. It is one try.
    pub(crate) async fn ours<'a>(
        &self,
        posts: &'a [Value],
        marker: &str,
    ) -> anyhow::Result<Vec<&'a Value>> {
        let is_marked = |post: &&Value| {
            post["body"]
                .as_str()
                .is_some_and(|body| body.starts_with(marker))
        };
        let mut marked: Vec<_> = posts.iter().filter(is_marked).collect();
        if !marked.is_empty() {
            // Unlike a login, an id outlasts a change of name.
            let look_up = || async {
                match &self.app {
                    Some(app) => app.bot_account().await.map(|(id, _)| id),
                    None => Ok(field(&self.get_once(None, "/user").await?, "/id")?),
                }
            };
            let id = *self.own_id.get_or_try_init(look_up).await?;
            marked.retain(|post| post["user"]["id"] == id);
        }
        Ok(marked)
    }

    /// Someone who was only invited is not a member.
    pub async fn is_member(&self, organisation: &str) -> anyhow::Result<bool> {
        if !is_login(organisation) {
            return Ok(false);
        }
        match found(self.get(None, &format!("/user/memberships/orgs/{organisation}")).await) {
            Err(error) if matches!(Failure::of(&error), Some(Failure::Forbidden(..))) => {
                Err(error).context(format!(
                    "GitHub does not say who is in {organisation}: install the App there, and let it read members"
                ))
            }
            membership => Ok(membership?.is_some_and(|membership| membership["state"] == "active")),
        }
    }
}

/// Whether `name` could be a person's or an organisation's, and so is safe in a path.
pub fn is_login(name: &str) -> bool {
    regex!("^[[:alnum:]][[:word:].-]*$").is_match(name)
}
