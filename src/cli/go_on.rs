//! The commands that go on from what a run has made: `revise`, `retry` and `checkout`.

use anyhow::{Result, ensure};
use pullwright_protocol::{
    Actor, Approval, AttemptId, Door, Origin,
    Refusal::{Misuse, OutOfTurn},
    RunId, RunSpec, State,
};
use pullwright_run::{Action, Commits, Decision, Request, Runner, Trigger};
use pullwright_store::Run;
use serde_json::json;

use super::{
    Exit, Terminal,
    arguments::{Publishing, Revise},
    orders::policy,
    text::{err, out, printable},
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
        if run.state().has_ended() {
            ensure!(
                run.state() == State::Done,
                OutOfTurn(format!(
                    "Run {id} has ended: {}. To start it anew: pullwright retry {id}",
                    run.state()
                ))
            );
            ensure!(
                from.is_none() && attempt.is_none(),
                OutOfTurn(format!(
                    "Run {id} has ended, so it takes neither --from nor --attempt."
                ))
            );
            let spec = self.again(&run, Origin::Sequel(id), yes).await?;
            return self.start(&runner, RunSpec { task: text, ..spec }).await;
        }

        let folder = Some(std::env::current_dir()?);
        let request = Request {
            text,
            from: from.map(|name| Commits { name, folder }),
            attempt,
            order: self.revision_order(yes),
        };
        let action = Action::Revise(id.clone(), request.into());
        match runner
            .admit(Trigger::Order(Actor::Operator, action, None))
            .await?
        {
            Decision::Started(id) => self.attend(&runner, &id).await,
            _ => confirm_guidance(&runner, &id).await,
        }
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
        err(format_args!("To try it: git switch {branch}"));
        if run.state() == State::Waiting {
            let flag = attempt
                .map(|number| format!(" --attempt {number}"))
                .unwrap_or_default();
            err(format_args!(
                "To hand your commits back: pullwright revise {id}{flag} --from {branch}"
            ));
        }
        Ok(Exit::Done)
    }
}

async fn confirm_guidance(runner: &Runner, id: &RunId) -> Result<Exit> {
    let run = runner.store.run(id).await?;
    err(format_args!("Run {id} hears that at its next turn."));
    if !runner.store.owner_lives(&run).await? {
        err(format_args!(
            "Nothing is working on it now. To go on here: pullwright resume {id}"
        ));
    }
    Ok(Exit::Done)
}
