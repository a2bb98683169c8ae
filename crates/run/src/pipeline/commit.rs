//! Makes the approved tree a commit, and puts that on a branch: with git, or through GitHub, which signs a bot's.

use anyhow::{Context, Result, bail};
use pullwright_git::{NewCommit, Remote, Update, export::Content};
use pullwright_github::{GitHub, TreeEdit, TreeObject, is_lasting};
use pullwright_protocol::{Approval, Identity, Oid, RepoName, Repository, Solution};

use super::Tenure;

/// A commit that is on no branch yet.
pub struct Commit {
    pub id: Oid,
    pub message: String,
    /// The repository that has it, where GitHub has made it.
    made_in: Option<RepoName>,
}

impl Commit {
    /// Commits `solution`, to follow `parent` on its branch.
    pub async fn make(
        tenure: &Tenure<'_>,
        solution: &Solution,
        parent: &Oid,
        approval: &Approval,
    ) -> Result<Self> {
        let base = tenure.base()?;
        let custody = tenure.custody()?;
        let bot = match approval.author {
            Some(_) => None,
            None => tenure.github().await.ok().filter(GitHub::is_app),
        };
        let is_by_bot =
            tenure.spec().policy.commits_as_app || matches!(base.repository, Repository::Github(_));
        let bot = bot.filter(|_| is_by_bot);
        let author = match (&approval.author, &bot) {
            (Some(author), _) => author.clone(),
            (None, Some(github)) => github.bot_identity().await?,
            (None, None) => nobody(tenure).await?,
        };
        let mut message = format!("{}\n", solution.commit_message.trim());
        if approval.signoff || base.config.signoff == Some(true) {
            message = custody.sign_off(&message, &author).await?;
        }
        let mut parents = solution.parents();
        parents[0] = parent;
        let commit = NewCommit {
            tree: &solution.tree,
            parents: &parents,
            message: &message,
        };

        if let (Some(github), Repository::Github(repo)) = (&bot, &base.repository) {
            match through_github(tenure, github, repo, &commit).await {
                Ok(id) => {
                    return Ok(Self {
                        id,
                        message,
                        made_in: Some(repo.clone()),
                    });
                }
                // Git can carry any tree, and says exactly why a push is refused.
                Err(error)
                    if !base.demands.signature
                        && (is_lasting(&error) || error.is::<OtherTree>()) =>
                {
                    tenure
                        .note(format!("The commit is not signed: {error:#}"))
                        .await?;
                }
                Err(error) => return Err(error),
            }
        }
        let made = custody
            .commit(&commit, &author, approval.signing.as_ref())
            .await;
        let id = match approval.signing {
            Some(_) => made.context(
                "The commit could not be signed. Unlock or mend your key, then approve again",
            )?,
            None => made?,
        };
        Ok(Self {
            id,
            message,
            made_in: None,
        })
    }

    pub async fn put_on(
        &self,
        tenure: &Tenure<'_>,
        remote: &Remote,
        branch: &str,
        update: Update,
    ) -> Result<()> {
        let Some(repo) = &self.made_in else {
            return tenure
                .custody()?
                .push(remote, &self.id, branch, update)
                .await;
        };
        let github = tenure.github().await?;
        match update {
            Update::Create => github.create_branch(repo, branch, &self.id).await,
            Update::FastForward => github.advance_branch(repo, branch, &self.id).await,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "GitHub's API made another tree than the approved one, as it does of a file whose name is not UTF-8."
)]
struct OtherTree;

async fn through_github(
    tenure: &Tenure<'_>,
    github: &GitHub,
    repo: &RepoName,
    commit: &NewCommit<'_>,
) -> Result<Oid> {
    let custody = tenure.custody()?;
    let mut edits = Vec::new();
    for edit in custody.export(commit.tree, commit.parents).await? {
        let object = match edit.content {
            Content::Deleted => TreeObject::Deleted,
            Content::Known(id) => TreeObject::Known(id),
            Content::New(bytes) => TreeObject::New(bytes),
        };
        edits.push(TreeEdit {
            path: edit.path,
            mode: edit.mode as u32,
            object,
        });
    }
    let last_parent = commit.parents.last().context("The commit has no parent.")?;
    let base_tree = custody.mirror.git.tree_of(last_parent).await?;
    if github.make_tree(repo, &base_tree, &edits).await? != *commit.tree {
        bail!(OtherTree);
    }
    github
        .make_commit(repo, commit.tree, commit.parents, commit.message)
        .await
}

/// The author where neither a person nor a bot is known.
async fn nobody(tenure: &Tenure<'_>) -> Result<Identity> {
    if !tenure.spec().policy.commits_as_app {
        tenure
            .note("Git has no user.name and user.email here, so the commit is by Pullwright.")
            .await?;
    }
    Ok(Identity::ours())
}
