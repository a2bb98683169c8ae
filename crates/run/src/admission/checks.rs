//! What an order must meet, whatever it asks for.

use anyhow::{Result, bail, ensure};
use pullwright_protocol::{
    Actor, Approval, AttemptId, Refusal,
    Refusal::{Misuse, OutOfTurn},
    Repository, RunSpec,
};
use pullwright_store::{Role, Run};

use crate::Runner;

const MAX_TEXT_BYTES: usize = 100_000;
/// With the proof after it, a longer description would not fit in a pull request.
const MAX_SUMMARY_CHARS: usize = 40_000;

impl Runner {
    /// Refuses another message for a commit that is on its branch already, since no push of ours replaces one.
    pub(super) async fn check_pushed_message(
        &self,
        run: &Run,
        attempt: AttemptId,
        approval: &Approval,
    ) -> Result<()> {
        let (Some(published), Some(message)) = (&run.published, &approval.commit_message) else {
            return Ok(());
        };
        let branch = &published.branch;
        let named = approval
            .branch
            .as_ref()
            .or(run.spec.publish.branch.as_ref());
        if named.is_some_and(|name| name != branch) || published.has_message(message) {
            return Ok(());
        }
        let proposal = self.store.proposal_of(&run.id, attempt).await?;
        ensure!(
            proposal.is_none_or(|it| it.solution.tree != published.tree),
            OutOfTurn(format!(
                "The commit is on the branch {branch} already, with another message. Keep that, or name another branch."
            ))
        );
        Ok(())
    }

    /// Refuses a run whose repository this process cannot reach.
    pub(super) async fn check_reach(&self, run: &Run, actor: &Actor) -> Result<()> {
        let id = &run.id;
        if let Some(machine) = &run.machine
            && self.store.role() == Role::Terminal
            && self.store.machine() != Some(machine)
        {
            bail!(Misuse(format!(
                "Run {id} works on a folder of the machine {machine}. Go on with it there."
            )));
        }
        if let (Repository::Github(_), Some(server)) = (&run.spec.repository, &run.spec.github) {
            self.check_credential(actor).await?;
            ensure!(
                self.endpoints.server().as_str() == server,
                Misuse(format!(
                    "Run {id} belongs to {server}. Set GITHUB_SERVER_URL to that."
                ))
            );
        }
        Ok(())
    }

    pub(super) fn check_model(&self, spec: &RunSpec) -> Result<()> {
        match &spec.model {
            Some(model) => self.engines.check(model).map_err(Refusal::misuse),
            None => Ok(()),
        }
    }

    pub(super) async fn check_credential(&self, actor: &Actor) -> Result<()> {
        self.accounts.github(actor).await?;
        Ok(())
    }

    pub(super) async fn check_approval(&self, approval: &Approval) -> Result<()> {
        for text in approval.title.iter().chain(&approval.commit_message) {
            check_text(text)?;
            ensure!(
                !text.contains('\0'),
                Misuse("A title or a commit message cannot hold a NUL character.".into())
            );
        }
        let summary = approval.summary.as_deref().unwrap_or_default();
        ensure!(
            summary.chars().count() <= MAX_SUMMARY_CHARS,
            Misuse(format!(
                "The description is over {MAX_SUMMARY_CHARS} characters. Shorten it."
            ))
        );
        if let Some(name) = &approval.branch {
            self.git.check_branch_name(name).await?;
        }
        Ok(())
    }
}

pub fn check_text(text: &str) -> Result<()> {
    ensure!(
        !text.trim().is_empty(),
        Misuse("The text is empty. Say what you want done.".into())
    );
    ensure!(
        text.len() <= MAX_TEXT_BYTES,
        Misuse(format!(
            "The text is over {MAX_TEXT_BYTES} bytes. Shorten it, or commit the bulk as a file."
        ))
    );
    Ok(())
}
