//! The person's own repository. We only read it, until a run's end adds a branch.

use std::path::Path;

use anyhow::{Result, bail};
use pullwright_protocol::{
    Branch, Identity, Refusal, Refusal::Misuse, RepoName, Repository, Signing,
};

use crate::{Git, GitError, GitErrorKind};

impl Git {
    /// The repository that holds `folder`, at its `HEAD`.
    pub async fn repository(&self, folder: &Path) -> Result<Repository> {
        let place = folder.display();
        let ask = ["rev-parse", "--show-toplevel", "--revs-only", "HEAD"];
        let lines = match self.at(folder).text(&ask).await {
            Ok(lines) => lines,
            Err(error) if GitError::kind_of(&error) == Some(GitErrorKind::NotARepository) => {
                bail!(Misuse(format!(
                    "{place} is not in a git repository. Go to one, or name one on GitHub, as in: \
                     pullwright fix OWNER/REPO#7"
                )))
            }
            Err(error) => return Err(Refusal::misuse(error)),
        };
        let Some((path, head)) = lines.rsplit_once('\n') else {
            bail!(Misuse(format!(
                "The repository in {place} has no commits. Make a first commit."
            )));
        };
        Ok(Repository::Local {
            path: path.into(),
            head: head.parse()?,
        })
    }

    /// The branch, tag or commit with this name, or else the default branch.
    pub async fn base_branch(&self, name: Option<&str>) -> Result<Branch> {
        let configured = self.text(&["config", "init.defaultBranch"]).await;
        let configured = configured.unwrap_or("main".into());
        let candidates = match name {
            Some(name) => vec![name],
            None => vec!["origin/HEAD", &configured, "main", "master", "trunk"],
        };
        for name in candidates {
            if let Some(commit) = self.find_commit(name).await {
                let name = name.to_owned();
                return Ok(Branch { name, commit });
            }
        }
        bail!(Misuse(match name {
            Some(name) => format!("There is no branch or commit {name}. Mend --base."),
            None => "There is no default branch. Name the base with --base.".into(),
        }))
    }

    /// Who commits in this folder. A name that git would only guess from the machine does not count.
    pub async fn identity(&self) -> Option<Identity> {
        let git = self.clone().config("user.useConfigOnly", "true");
        let author = git.text(&["var", "GIT_AUTHOR_IDENT"]).await.ok()?;
        let (name, rest) = author.split_once(" <")?;
        let (email, _time) = rest.split_once('>')?;
        Some(Identity {
            name: name.into(),
            email: email.into(),
        })
    }

    /// How commits in this folder are signed. `None` where `commit.gpgSign` is off.
    pub async fn signing(&self) -> Option<Signing> {
        let is_on = self
            .text(&["config", "--bool", "commit.gpgSign"])
            .await
            .ok()?;
        if is_on != "true" {
            return None;
        }
        let find = [
            "config",
            "-z",
            "--get-regexp",
            r"^(gpg\.|user\.signingkey$)",
        ];
        let found = self.text(&find).await.unwrap_or_default();
        let settings = found.split('\0').filter_map(|it| it.split_once('\n'));
        Some(Signing(
            settings
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        ))
    }

    /// A git that sees the objects that a fetch would get, and never fills in those that a partial clone lacks.
    pub fn offline(self) -> Self {
        self.env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "none")
    }

    pub async fn has_branch(&self, name: &str) -> bool {
        let find = ["show-ref", "--verify", &format!("refs/heads/{name}")];
        self.text(&find).await.is_ok()
    }

    /// The branch that is checked out here, if one is.
    pub async fn current_branch(&self) -> Option<String> {
        self.text(&["symbolic-ref", "--quiet", "HEAD"]).await.ok()
    }

    /// Whether any of its working trees is on the branch `name`.
    pub async fn is_on_branch(&self, name: &str) -> bool {
        let trees = self.text(&["worktree", "list", "--porcelain"]).await;
        let line = format!("branch refs/heads/{name}");
        trees.is_ok_and(|trees| trees.lines().any(|it| it == line))
    }

    pub async fn has_uncommitted_work(&self) -> bool {
        let git = self.clone().env("GIT_OPTIONAL_LOCKS", "0");
        let changes = git.text(&["status", "--porcelain"]).await;
        changes.is_ok_and(|changes| !changes.is_empty())
    }

    /// The owner and name in the URL of the remote `origin`.
    pub async fn origin(&self) -> Option<RepoName> {
        let url = self.text(&["config", "remote.origin.url"]).await.ok()?;
        let path = url.trim_end_matches('/').trim_end_matches(".git");
        let mut parts = path.rsplit(['/', ':']);
        let name = parts.next()?;
        let owner = parts.next()?;
        format!("{owner}/{name}").parse().ok()
    }
}
