//! The commands that go on from what a run has made: `revise`, `retry` and `checkout`.

use anyhow::{Result, ensure};
use pullwright_protocol::{
    Actor, Approval, AttemptId, Door, Order, Origin,
    Refusal::{Misuse, OutOfTurn},
    RunId, RunSpec, State,
};
use pullwright_run::{Action, Commits, Decision, Request, Runner, Trigger};
use pullwright_store::Run;
use serde_json::json;

use super::{
    Exit, Terminal,
    arguments::{Publishing, Revise},
    ask::spelled_out,
    orders::policy,
    text::{attempt_flag, err, out, printable},
    view::Format,
};

impl Terminal {
    pub(super) async fn revise(&self, revise: Revise) -> Result<Exit> {
        let Revise {
            run: id,
            text,
            from,
            attempt,
            yes,
        } = revise;
        let runner = self.runner().await?;
        let run = runner.store.run(&id).await?;
        let is_words_alone = from.is_none() && attempt.is_none();
        let question = self.shown.question(&id).filter(|_| is_words_alone);
        if run.state().has_ended() && question.is_none() {
            ensure!(
                run.state() == State::Done,
                OutOfTurn(format!(
                    "Run {id} has ended: {}. To start it anew: pullwright retry {id}",
                    run.state()
                ))
            );
            ensure!(
                is_words_alone,
                OutOfTurn(format!(
                    "Run {id} has ended, so it takes neither --from nor --attempt."
                ))
            );
            let spec = self.again(&run, Origin::Sequel(id), yes).await?;
            return self.start(&runner, RunSpec { task: text, ..spec }).await;
        }

        if let Some(name) = &from {
            self.note_work_left_out(name).await?;
        }
        let folder = Some(std::env::current_dir()?);
        let order = self.revision_order(yes);
        let request = Request {
            text: text.map(|text| spelled_out(text, question.as_ref())),
            question: question.map(|asked| asked.question),
            from: from.map(|name| Commits { name, folder }),
            attempt,
            order,
        };
        let action = Action::Revise(id.clone(), request.into());
        match runner
            .admit(Trigger::Order(Actor::Operator, action, None))
            .await?
        {
            Decision::Started(id) => self.attend(&runner, &id).await,
            _ => confirm_guidance(&runner, &id, order).await,
        }
    }

    /// Says so where the commit `name` is checked out here, with edits on top.
    async fn note_work_left_out(&self, name: &str) -> Result<()> {
        let git = self.settings.git.at(&std::env::current_dir()?);
        let is_checked_out = git.find_commit(name).await == git.find_commit("HEAD").await;
        if is_checked_out && git.has_uncommitted_work().await {
            err("note: Your uncommitted work is left out. Only commits are handed back.");
        }
        Ok(())
    }

    pub(super) async fn retry(&self, id: &RunId, yes: bool) -> Result<Exit> {
        let runner = self.runner().await?;
        let run = runner.store.run(id).await?;
        let was_approved = run.spec.door == Door::Terminal && run.spec.policy.approved_in_advance;
        let mut spec = self
            .again(&run, Origin::Retry(id.clone()), yes || was_approved)
            .await?;
        if self.settings.has_model_flag() && spec.model.is_some() {
            spec.model = Some(self.settings.model()?);
            spec.other_models.clear();
        }
        ensure!(
            !spec.policy.is_sealed,
            Misuse(format!(
                "Run {id} is one of an evaluation. Run `pullwright eval --fresh` to measure again."
            ))
        );
        self.start(&runner, spec).await
    }

    /// The request of `run`, from this terminal. Only a flag on this command replaces what it was started with.
    async fn again(&self, run: &Run, origin: Origin, approved: bool) -> Result<RunSpec> {
        let mut spec = run.spec.again(origin, Door::Terminal, policy(approved));
        spec.limits = self.settings.limit_flags.or(spec.limits);
        spec.sandbox = self.settings.sandbox_flag.unwrap_or(spec.sandbox);
        let Approval {
            author, signing, ..
        } = self.approval(Publishing::default()).await?;
        if author.is_some() {
            spec.publish = Approval {
                author,
                signing,
                ..spec.publish
            };
        }
        Ok(spec)
    }

    pub(super) async fn check_out(
        &self,
        id: &RunId,
        attempt: Option<AttemptId>,
        branch: Option<String>,
    ) -> Result<Exit> {
        let runner = self.runner().await?;
        let run = runner.store.run(id).await?;
        let folder = std::env::current_dir()?;
        let made = runner
            .check_out(&run, run.attempt(attempt)?, &folder, branch)
            .await?;
        let branch = printable(&made.branch);
        match self.format {
            Format::Json => out(
                json!({"type": "checkout", "run_id": id, "branch": made.branch, "commit": made.commit}),
            ),
            Format::Text => out(format_args!("Branch: {branch}")),
        }
        if !folder.starts_with(&made.folder) {
            err(format_args!("It is in {}.", made.folder.display()));
        }
        if run.spec.uncommitted {
            err(
                "It has your uncommitted work too, so put that aside first: git stash --include-untracked",
            );
        }
        err(format_args!("To try it: git switch {branch}"));
        if run.state() == State::Waiting {
            let flag = attempt_flag(attempt);
            err(format_args!(
                "To hand your commits back: pullwright revise {id}{flag} --from {branch}"
            ));
        }
        Ok(Exit::Done)
    }
}

async fn confirm_guidance(runner: &Runner, id: &RunId, order: Order) -> Result<Exit> {
    let run = runner.store.run(id).await?;
    err(format_args!("Run {id} hears that at its next turn."));
    if order != Order::default() {
        err(
            "It keeps its limits, its sandbox and its need for approval. Flags count only for a run that waits.",
        );
    }
    if !runner.store.owner_lives(&run).await? {
        err(format_args!(
            "Nothing is working on it now. To go on here: pullwright resume {id}"
        ));
    }
    Ok(Exit::Done)
}
