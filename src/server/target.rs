//! Where a new run is to work. It is looked for first, so that a slip in the form makes no run.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use pullwright_github::{Access, GitHub, promptly};
use pullwright_protocol::{IssueRef, Refusal, Refusal::Misuse, RepoName, Repository, api::Start};
use pullwright_run::Accounts;
use tracing::info;

use super::{Server, caller::Caller};

/// How many slashes of a page's path are tried as the end of its branch.
const MAX_BRANCH_PARTS: usize = 8;

/// A repository, and the issue and the base branch where they are named.
pub struct Target {
    pub repository: Repository,
    pub issue: Option<IssueRef>,
    pub base: Option<String>,
    /// The branch and the folder whose page was pasted. Only GitHub can tell where the one ends.
    page: Option<String>,
}

impl Server {
    /// Reads the place that `start` names: a folder, a repository or an issue. A `number` beats an issue's own.
    pub async fn target(&self, caller: &Caller, start: &Start) -> Result<Target> {
        let place = start.repo_url.trim();
        let base = start.base.as_deref().map(str::trim);
        let base = base.filter(|name| !name.is_empty()).map(String::from);
        ensure!(
            self.demo.as_ref().is_none_or(|demo| demo.repo_url == place),
            Misuse(
                "The demo's replies are recorded, so it can only work on its own repository."
                    .into()
            )
        );

        let folder = Path::new(place.strip_prefix("file://").unwrap_or(place));
        if folder.is_absolute() {
            let found = self.folder(caller, folder, base.as_deref()).await;
            return Ok(Target {
                repository: found.map_err(Refusal::misuse)?,
                issue: None,
                base,
                page: None,
            });
        }
        ensure!(
            !(caller.is_operator() && place.starts_with(['~', '.'])),
            Misuse("Give a folder by its whole path on the server, which starts with /.".into())
        );
        let endpoints = &self.settings.endpoints;
        let linked = endpoints.parse_issue(place).ok();
        let repo = match &linked {
            Some(issue) => issue.repo.clone(),
            None => endpoints.parse_repo(place).map_err(Refusal::misuse)?,
        };
        let issue = match start.issue.as_ref().and_then(|issue| issue.number) {
            Some(number) => {
                let numbered = endpoints.parse_issue(&format!("{repo}#{number}"));
                Some(numbered.map_err(Refusal::misuse)?)
            }
            None => linked,
        };
        Ok(Target {
            repository: Repository::Github(repo),
            issue,
            base,
            page: endpoints.parse_tree(place),
        })
    }

    async fn folder(
        &self,
        caller: &Caller,
        folder: &Path,
        base: Option<&str>,
    ) -> Result<Repository> {
        // Refused before anything looks, since the answer would tell what is on this machine.
        ensure!(
            caller.is_operator(),
            "Only the operator can work on a folder. Give a repository on GitHub."
        );
        let place = folder.display();
        ensure!(
            folder.is_dir(),
            "The server has no folder {place}. Give the path that a repository has on the server."
        );
        let git = &self.settings.git;
        let repository = git.repository(folder).await.map_err(|error| {
            info!("a folder was refused: {error:#}");
            anyhow!(
                "{place} is not a git repository that has a commit and belongs to the server's user. \
                 Give one that is, or a repository on GitHub."
            )
        })?;
        if let Some(name) = base {
            let is_known = git.at(folder).base_branch(Some(name)).await.is_ok();
            ensure!(is_known, no_such_base(name));
        }
        Ok(repository)
    }

    /// Refuses a repository, an issue or a base branch that GitHub does not have. A page's branch becomes the base.
    pub async fn check_on_github(&self, caller: &Caller, target: &mut Target) -> Result<()> {
        let Repository::Github(repo) = &target.repository else {
            return Ok(());
        };
        // Admission refuses the others, in its own words.
        if self.access(caller, &target.repository).await? != Access::Write {
            return Ok(());
        }
        let github = self.credentials.impatient(&caller.actor()).await?;
        let look = async {
            match &target.issue {
                Some(issue) => drop(github.issue_choice(issue).await?),
                None => drop(github.default_branch(repo).await?),
            }
            match (&target.base, &target.page) {
                (Some(name), _) => self.check_base(&github, repo, name).await?,
                (None, Some(page)) => {
                    target.base = Some(self.branch_of(&github, repo, page).await?)
                }
                (None, None) => {}
            }
            Ok(())
        };
        promptly(look).await
    }

    async fn check_base(&self, github: &GitHub, repo: &RepoName, name: &str) -> Result<()> {
        // People also type it as their clone has it.
        let short = name
            .strip_prefix("origin/")
            .or(name.strip_prefix("refs/heads/"));
        for name in short.into_iter().chain([name]) {
            if self.has_branch(github, repo, name).await? {
                return Ok(());
            }
        }
        bail!(Misuse(no_such_base(name)))
    }

    async fn branch_of(&self, github: &GitHub, repo: &RepoName, page: &str) -> Result<String> {
        let slashes = page.match_indices('/').map(|(place, _)| place);
        for end in slashes.chain([page.len()]).take(MAX_BRANCH_PARTS) {
            if self.has_branch(github, repo, &page[..end]).await? {
                return Ok(page[..end].into());
            }
        }
        bail!(Misuse(format!(
            "That page is on no branch. Give {repo} alone, and name a branch as the base."
        )))
    }

    async fn has_branch(&self, github: &GitHub, repo: &RepoName, name: &str) -> Result<bool> {
        let is_valid = self.settings.git.check_branch_name(name).await.is_ok();
        Ok(is_valid && github.has_branch(repo, name).await?)
    }
}

fn no_such_base(name: &str) -> String {
    format!("The repository has no branch {name}. Name another base, or none for the default one.")
}
