//! Who may do what.

use anyhow::Context;
use pullwright_protocol::RepoName;
use serde_json::Value;

use crate::{GitHub, account::is_login, client::found, failure::Failure, transport::field};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

impl GitHub {
    /// This account's own. The App can write wherever it is installed.
    pub async fn access(&self, repo: &RepoName) -> anyhow::Result<Access> {
        match found(self.get(Some(repo), "").await) {
            Ok(Some(reply)) => Ok(if self.may_push(&reply) {
                Access::Write
            } else {
                Access::Read
            }),
            Err(error) if !matches!(Failure::of(&error), Some(Failure::NotInstalled(_))) => {
                Err(error)
            }
            _ => Ok(Access::None),
        }
    }

    /// By what REST says of a repository. An archived one takes no push, whatever the role.
    pub(crate) fn may_push(&self, repo: &Value) -> bool {
        (self.is_app() || repo["permissions"]["push"] == true) && repo["archived"] != true
    }

    /// A look-up that fails is an error, never a refusal.
    pub async fn can_write(&self, repo: &RepoName, login: &str) -> anyhow::Result<bool> {
        if !is_login(login) {
            return Ok(false);
        }
        let reply = found(
            self.get(Some(repo), &format!("/collaborators/{login}/permission"))
                .await,
        )
        .with_context(|| format!("cannot tell whether {login} may write to {repo}"))?;
        let Some(reply) = reply else { return Ok(false) };
        Ok(matches!(
            field::<String>(&reply, "/permission")?.as_str(),
            "admin" | "maintain" | "write"
        ))
    }
}
