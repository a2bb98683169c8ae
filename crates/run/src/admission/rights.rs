//! Who may give an order.

use anyhow::{Result, bail};
use pullwright_github::{Access, is_lasting, is_signed_out, promptly};
use pullwright_protocol::{Actor, Refusal::Forbidden, Repository};

use super::Action;
use crate::Runner;

impl Runner {
    /// What `actor` may do in a repository, as GitHub says now. A folder is the operator's alone.
    pub async fn access(&self, actor: &Actor, repository: &Repository) -> Result<Access> {
        let repo = match (actor, repository) {
            (Actor::Operator, _) => return Ok(Access::Write),
            (_, Repository::Local { .. }) => return Ok(Access::None),
            (_, Repository::Github(repo)) => repo,
        };
        let github = self.accounts.impatient(actor).await?;
        match promptly(github.access(repo)).await {
            // Such as an organisation that wants its own sign-on first.
            Err(error) if is_lasting(&error) && !is_signed_out(&error) => Ok(Access::None),
            access => access,
        }
    }

    /// Every order takes write access to its repository.
    pub(super) async fn check_right(&self, actor: &Actor, action: &Action) -> Result<()> {
        let repository = match action {
            Action::Start(spec) => spec.repository.clone(),
            Action::Approve(id, ..)
            | Action::Revise(id, ..)
            | Action::Guide(id, _)
            | Action::Resume(id, ..)
            | Action::Cancel(id) => self.store.run(id).await?.spec.repository,
        };
        let refusal = match self.access(actor, &repository).await? {
            Access::Write => return Ok(()),
            Access::Read => format!("This needs write access to {repository}."),
            Access::None => format!(
                "There is no repository {repository} that you can see. Check its name, and that you have write access."
            ),
        };
        bail!(Forbidden(refusal))
    }
}
