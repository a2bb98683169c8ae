//! The person's own repository. We only read it, until a run's end adds a branch.

use std::path::Path;

use anyhow::{Result, bail};
use pullwright_protocol::{Identity, RepoName, Repository};

use super::Git;
use crate::Misuse;

impl Git {
    /// The repository that holds `folder`, at its `HEAD`.
    pub async fn repository(&self, folder: &Path) -> Result<Repository> {
        let place = folder.display();
        let found = self
            .at(folder)
            .text(&["rev-parse", "--show-toplevel", "--revs-only", "HEAD"])
            .await;
        match found.as_ref().map(|lines| lines.rsplit_once('\n')) {
            Ok(Some((path, head))) => Ok(Repository::Local {
                path: path.into(),
                head: head.parse()?,
            }),
            Ok(None) => {
                bail!(Misuse(format!(
                    "The repository in {place} has no commits. Make a first commit."
                )))
            }
            Err(error) if error.to_string().contains("not a git repository") => {
                bail!(Misuse(format!(
                    "{place} is not in a git repository. Go to one, or name one on GitHub, as in: pullwright fix OWNER/REPO#7"
                )))
            }
            Err(error) => bail!(Misuse(format!("{error:#}"))),
        }
    }

    /// Who commits in this folder. A name that git would only guess from the machine does not count.
    pub async fn identity(&self) -> Option<Identity> {
        let ident = self
            .clone()
            .config("user.useConfigOnly", "true")
            .text(&["var", "GIT_AUTHOR_IDENT"])
            .await
            .ok()?;
        let (name, rest) = ident.split_once(" <")?;
        Some(Identity {
            name: name.into(),
            email: rest.split_once('>')?.0.into(),
        })
    }

    /// Sees the objects that a fetch from it would get, and never fills in those that a partial clone lacks.
    pub(crate) fn offline(self) -> Self {
        self.env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "none")
    }

    pub(crate) async fn has_branch(&self, name: &str) -> bool {
        self.text(&["show-ref", "--verify", &format!("refs/heads/{name}")])
            .await
            .is_ok()
    }

    pub(crate) async fn has_uncommitted_work(&self) -> bool {
        let git = self.clone().env("GIT_OPTIONAL_LOCKS", "0");
        git.text(&["status", "--porcelain"])
            .await
            .is_ok_and(|changes| !changes.is_empty())
    }

    pub(crate) async fn origin(&self) -> Option<RepoName> {
        let url = self.text(&["config", "remote.origin.url"]).await.ok()?;
        let mut parts = url
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':']);
        let (name, owner) = parts.next().zip(parts.next())?;
        format!("{owner}/{name}").parse().ok()
    }
}
