//! Who may do what.

use anyhow::Context;
use pullwright_protocol::RepoName;
use serde::Deserialize;

use crate::{GitHub, account::is_login, client::found, failure::Failure, rest::RestRepo};

/// What an account may do in a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

/// Someone's role in a repository.
#[derive(Deserialize)]
struct RestCollaborator {
    permission: String,
}

impl GitHub {
    /// This account's access to `repo`. The App can write wherever it is installed.
    pub async fn access(&self, repo: &RepoName) -> anyhow::Result<Access> {
        match self.get::<RestRepo>(Some(repo), "").await {
            Ok(repo) if self.may_push(&repo) => Ok(Access::Write),
            Ok(_) => Ok(Access::Read),
            Err(error) => match Failure::of(&error) {
                Some(Failure::NotFound(_) | Failure::NotInstalled(_)) => Ok(Access::None),
                _ => Err(error),
            },
        }
    }

    /// Whether this account may push to `repo`. An archived one takes no push, whatever the role.
    pub(crate) fn may_push(&self, repo: &RestRepo) -> bool {
        let has_role = repo.permissions.as_ref().is_some_and(|may| may.push);
        (self.is_app() || has_role) && !repo.archived
    }

    /// Whether `login` may write to `repo`. A look-up that fails is an error, never a refusal.
    pub async fn can_write(&self, repo: &RepoName, login: &str) -> anyhow::Result<bool> {
        if !is_login(login) {
            return Ok(false);
        }
        let path = format!("/collaborators/{login}/permission");
        let look_up = async {
            loop {
                let answer = found(self.get::<RestCollaborator>(Some(repo), &path).await)?;
                if answer.is_some() {
                    return anyhow::Ok(answer);
                }
                if !self.wait_if_token_is_new(repo).await {
                    // A 404 is about the person only where the token can see the repository.
                    self.get::<RestRepo>(Some(repo), "").await?;
                    return Ok(None);
                }
            }
        };
        let collaborator = look_up
            .await
            .with_context(|| format!("cannot tell whether {login} may write to {repo}"))?;
        let Some(collaborator) = collaborator else {
            return Ok(false);
        };
        Ok(matches!(
            collaborator.permission.as_str(),
            "admin" | "maintain" | "write"
        ))
    }
}
