//! A new run that does not start from a commit alone: from a working tree, or from a run that has ended.

use anyhow::{Context, Result, bail, ensure};
use pullwright_protocol::{
    AttemptCount, Identity, Origin, Purpose,
    Refusal::{Misuse, OutOfTurn},
    Repository, RunSpec, State,
};
use pullwright_store::{Asker, Run, Uncommitted, Write};

use crate::Runner;

impl Runner {
    /// Settles where `spec` starts from, and returns what the new run is to be stored with.
    pub(super) async fn begin_from(&self, asker: &Asker, spec: &mut RunSpec) -> Result<Vec<Write>> {
        let Some(origin) = spec.origin.clone() else {
            return Ok(Vec::from_iter(self.commit_working_tree(spec).await?));
        };
        let earlier = self.store.run(origin.run()).await?;
        self.check_reach(&earlier, &asker.actor).await?;
        match origin {
            Origin::Retry(_) => self.aim_retry(&earlier, spec).await?,
            Origin::Sequel(_) => self.aim_sequel(asker, &earlier, spec).await?,
        }
        let mut writes = Vec::from_iter(self.renew_working_tree(&earlier, spec).await?);
        writes.push(Write::Inherit(origin, earlier.chosen));
        Ok(writes)
    }

    /// Reads the working tree again that `earlier` started from. A folder that has gone on to other work is left aside.
    async fn renew_working_tree(&self, earlier: &Run, spec: &mut RunSpec) -> Result<Option<Write>> {
        let (Repository::Local { path, head }, true) = (&mut spec.repository, spec.uncommitted)
        else {
            return Ok(None);
        };
        let work = self.store.uncommitted(&earlier.id).await?;
        let work = work.context("The run has lost its uncommitted work.")?;
        let git = self.git.at(path);
        match git.find_commit("HEAD").await {
            Some(now) if git.is_ancestor(&work.parent, &now).await => *head = now,
            _ => return Ok(Some(Write::Uncommitted(work))),
        }
        self.commit_working_tree(spec).await
    }

    async fn commit_working_tree(&self, spec: &mut RunSpec) -> Result<Option<Write>> {
        if !spec.uncommitted {
            return Ok(None);
        }
        let (Repository::Local { path, head }, None) = (&mut spec.repository, &spec.base) else {
            bail!(Misuse(
                "Uncommitted work takes a folder and no other base. With an issue, add --local."
                    .into()
            ));
        };
        let author = spec.publish.author.clone().unwrap_or_else(Identity::ours);
        let Some((commit, pack)) = self.git.at(path).commit_working_tree(head, &author).await?
        else {
            spec.uncommitted = false;
            return Ok(None);
        };
        let parent = std::mem::replace(head, commit);
        Ok(Some(Write::Uncommitted(Uncommitted { parent, pack })))
    }

    async fn aim_retry(&self, earlier: &Run, spec: &mut RunSpec) -> Result<()> {
        let (id, state) = (&earlier.id, earlier.state());
        ensure!(
            matches!(state, State::Failed | State::Cancelled),
            OutOfTurn(format!(
                "Run {id} has not failed, and was not cancelled: its state is {state}."
            ))
        );
        // That branch is taken by now.
        if earlier.published.is_some() {
            spec.publish.branch = None;
        }
        self.follow_head(spec).await;
        Ok(())
    }

    async fn aim_sequel(&self, asker: &Asker, earlier: &Run, spec: &mut RunSpec) -> Result<()> {
        let (id, state) = (&earlier.id, earlier.state());
        ensure!(
            state == State::Done,
            OutOfTurn(format!(
                "Run {id} has ended: {state}. A retry starts it anew."
            ))
        );
        ensure!(
            earlier.spec.model.is_some(),
            OutOfTurn(format!(
                "Run {id} had no model, so it has no conversation to go on with."
            ))
        );
        // Its conversation is bound to its model and its tools.
        spec.model = Some(earlier.spec.model_of(earlier.chosen)?);
        spec.other_models.clear();
        spec.overrides.attempts = Some(AttemptCount::ONE);
        spec.overrides.plan = Some(false);
        spec.plan_first = earlier.base.as_ref().is_some_and(|base| base.plans_first);
        spec.policy.task_stands_alone = true;
        if spec.purpose != Purpose::Review {
            spec.purpose = Purpose::Change;
        }

        let Some(push) = &earlier.push else {
            self.follow_head(spec).await;
            return Ok(());
        };
        spec.publish.branch = None;
        spec.head = None;
        if let Repository::Local { path, head } = &mut spec.repository {
            let git = self.git.at(path);
            let branch = format!("refs/heads/{}", push.branch);
            *head = match (
                git.find_commit(&branch).await,
                git.find_commit("HEAD").await,
            ) {
                (Some(tip), Some(now)) if git.is_ancestor(&tip, &now).await => now,
                // A branch that is gone was merged too, or else dropped.
                (tip, now) => tip.or(now).unwrap_or(head.clone()),
            };
            spec.base = None;
            spec.uncommitted = false;
        } else if let Some(pull) = &earlier.pull {
            let github = self.accounts.impatient(&asker.actor).await?;
            if github.pull_facts(pull).await?.open {
                spec.issue = Some(pull.clone());
                spec.base = None;
            }
        }
        Ok(())
    }

    /// Moves a folder's `head` on to what has been committed on top of it since, such as mended settings.
    async fn follow_head(&self, spec: &mut RunSpec) {
        let (Repository::Local { path, head }, false) = (&mut spec.repository, spec.uncommitted)
        else {
            return;
        };
        let git = self.git.at(path);
        if let Some(now) = git.find_commit("HEAD").await
            && git.is_ancestor(head, &now).await
        {
            *head = now;
        }
    }
}
