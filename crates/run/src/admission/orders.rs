//! Checks an order, and turns it into a transition of its run.

use anyhow::{Context, Error, Result, bail, ensure};
use pullwright_protocol::{
    Actor, Approval, LimitSettings, Order, Purpose, Refusal,
    Refusal::{Misuse, OutOfTurn},
    Repository, RunId, RunSpec, SandboxKind,
};
use pullwright_store::{Asker, Role, Run, Store, Transition, Write};

use super::{Action, Decision, Seen, seen};
use crate::{
    DEFAULT_BRANCH_PREFIX, Runner,
    machine::{self, Input, Misfit, transition},
    wording::{headline, left_behind},
};

const MAX_TEXT_BYTES: usize = 100_000;
/// With the proof after it, a longer description would not fit in a pull request.
const MAX_SUMMARY_CHARS: usize = 40_000;

impl Runner {
    /// Carries out an order, unless one with its key was.
    pub(super) async fn carry_out_once(&self, asker: &Asker, action: Action) -> Result<Decision> {
        let Some(key) = &asker.key else {
            return self.carry_out(asker, action).await;
        };
        if let Some(id) = self.store.run_ordered_with(key).await? {
            return Ok(Decision::Obeyed(id));
        }
        let error = match self.carry_out(asker, action).await {
            Ok(decision) => return Ok(decision),
            Err(error) => error,
        };
        // Its twin may have been stored meanwhile, which is then why this one failed.
        let twin = self.store.run_ordered_with(key).await?;
        twin.map(Decision::Obeyed).ok_or(error)
    }

    /// Carries out the order of someone who has the right to give it.
    pub(super) async fn carry_out(&self, asker: &Asker, action: Action) -> Result<Decision> {
        match action {
            Action::Start(spec) => self.start(asker, *spec).await,
            Action::Approve(id, approval, seen) => self.approve(asker, id, approval, &seen).await,
            Action::Revise(id, text, order) => self.revise(asker, id, text, order).await,
            Action::Message(id, text) => self.message(asker, id, text).await,
            Action::Resume(id, limits, sandbox) => self.resume(asker, id, limits, sandbox).await,
            Action::Cancel(id) => {
                cancel_for(&self.store, &id, Some(asker)).await?;
                Ok(Decision::Obeyed(id))
            }
        }
    }

    async fn start(&self, asker: &Asker, mut spec: RunSpec) -> Result<Decision> {
        self.check_model(&spec)?;
        self.check_approval(&spec.publish).await?;
        if self.branch_prefix != DEFAULT_BRANCH_PREFIX {
            let checked = self
                .git
                .check_branch_name(&format!("{}task", self.branch_prefix))
                .await;
            checked.context("Mend branch_prefix in the configuration file")?;
        }
        if let (Some(base), Repository::Github(_)) = (&spec.base, &spec.repository) {
            let name = base.trim_start_matches("refs/heads/");
            self.git
                .check_branch_name(name)
                .await
                .context("Name a branch as the base")?;
        }
        if let Some(task) = &spec.task {
            check_text(task)?;
        }
        if spec.issue.is_some() || matches!(spec.repository, Repository::Github(_)) {
            self.check_credential(&asker.actor).await?;
        }
        // Stored with the run, since the process that goes on with it may not read the same file.
        spec.overrides = spec.overrides.or(self
            .operators_config(&spec.repository, spec.issue.as_ref())
            .await);
        let title = match &spec.issue {
            Some(issue) => issue.to_string(),
            None if spec.purpose == Purpose::Proof => "Prove HEAD".into(),
            None if spec.purpose == Purpose::Init => "Write .pullwright.toml".into(),
            None => headline(spec.task.as_deref().unwrap_or_default()),
        };
        let mut leave = self.pass_caps(&spec).await?;
        leave.writes.extend(key_of(asker));
        let id = self
            .store
            .create(&spec, &title, asker, &machine::start(&spec), &leave.writes)
            .await?;
        Ok(Decision::Started(id))
    }

    async fn approve(
        &self,
        asker: &Asker,
        id: RunId,
        approval: Box<Approval>,
        seen: &Seen,
    ) -> Result<Decision> {
        self.check_approval(&approval).await?;
        let run = self.store.run(&id).await?;
        let next = next_phase(&run, Input::Approve(approval.clone()))?;
        self.check_reach(&run, &asker.actor).await?;
        seen::check(&self.store, &run, &asker.actor, seen).await?;
        self.check_pushed_message(&run, &approval).await?;
        self.apply_once(asker, &run, &next, Vec::new()).await?;
        Ok(Decision::Obeyed(id))
    }

    async fn revise(
        &self,
        asker: &Asker,
        id: RunId,
        text: String,
        order: Order,
    ) -> Result<Decision> {
        check_text(&text)?;
        let run = self.store.run(&id).await?;
        let limits = order.limits.or(self.limits);
        let next = next_phase(&run, Input::Revise(text, Order { limits, ..order }))?;
        self.check_reach(&run, &asker.actor).await?;
        self.check_means(&run, &next)?;
        let mut leave = self.pass_caps(&run.spec).await?;
        let mut writes = std::mem::take(&mut leave.writes);
        writes.push(Write::FreshAllowance);
        self.apply_once(asker, &run, &next, writes).await?;
        Ok(Decision::Started(id))
    }

    async fn message(&self, asker: &Asker, id: RunId, text: String) -> Result<Decision> {
        check_text(&text)?;
        loop {
            let run = self.store.run(&id).await?;
            ensure!(
                run.spec.model.is_some(),
                OutOfTurn(format!(
                    "Run {id} is a proof, and has no model to hear that."
                ))
            );
            let Ok(next) = transition(&run.phase, Input::Guide(text.clone())) else {
                return self.revise(asker, id, text, Order::default()).await;
            };
            let mut writes = vec![Write::Guidance(text.clone())];
            writes.extend(key_of(asker));
            if self.store.apply(&run, &next, &writes).await? {
                return Ok(Decision::Obeyed(id));
            }
        }
    }

    async fn resume(
        &self,
        asker: &Asker,
        id: RunId,
        limits: LimitSettings,
        sandbox: Option<SandboxKind>,
    ) -> Result<Decision> {
        let run = self.store.run(&id).await?;
        let owner_lives = self.store.owner_lives(&run).await?;
        let next = next_phase(
            &run,
            Input::Resume {
                owner_lives,
                limits,
                sandbox,
            },
        )?;
        self.check_reach(&run, &asker.actor).await?;
        self.check_means(&run, &next)?;
        self.apply_once(asker, &run, &next, Vec::new()).await?;
        Ok(Decision::Obeyed(id))
    }

    /// Applies an order that was checked against `run` as it was read, and so cannot be tried again.
    async fn apply_once(
        &self,
        asker: &Asker,
        run: &Run,
        next: &Transition,
        mut writes: Vec<Write>,
    ) -> Result<()> {
        writes.push(Write::Asker(asker.clone()));
        writes.extend(key_of(asker));
        ensure!(
            self.store.apply(run, next, &writes).await?,
            OutOfTurn(format!("Someone else has just acted on run {}.", run.id))
        );
        Ok(())
    }

    /// Refuses another message for a commit that is on its branch already, since no push of ours replaces one.
    async fn check_pushed_message(&self, run: &Run, approval: &Approval) -> Result<()> {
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
        let proposal = self.store.proposal(&run.id).await?;
        ensure!(
            proposal.is_none_or(|it| it.solution.tree != published.tree),
            OutOfTurn(format!(
                "The commit is on the branch {branch} already, with another message. Keep that, or name another branch."
            ))
        );
        Ok(())
    }

    /// Refuses a run whose repository this process cannot reach.
    async fn check_reach(&self, run: &Run, actor: &Actor) -> Result<()> {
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

    /// Refuses work for which this process lacks the run's model or its kind of sandbox.
    fn check_means(&self, run: &Run, next: &Transition) -> Result<()> {
        if let Some(order) = next.phase.stage().and_then(|stage| stage.order()) {
            self.check_model(&run.spec)?;
            self.sandboxes_for(order.sandbox.unwrap_or(run.spec.sandbox))?;
        }
        Ok(())
    }

    fn check_model(&self, spec: &RunSpec) -> Result<()> {
        match &spec.model {
            Some(model) => self.engines.check(model).map_err(Refusal::misuse),
            None => Ok(()),
        }
    }

    async fn check_credential(&self, actor: &Actor) -> Result<()> {
        self.accounts.github(actor).await?;
        Ok(())
    }

    async fn check_approval(&self, approval: &Approval) -> Result<()> {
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

/// Ends a run at once, whoever owns it. Its owner finds that it can no longer write, and stops.
///
/// It needs the store alone, so that the operator can cancel also where other settings are broken.
pub async fn cancel(store: &Store, id: &RunId) -> Result<()> {
    cancel_for(store, id, None).await
}

async fn cancel_for(store: &Store, id: &RunId, asker: Option<&Asker>) -> Result<()> {
    loop {
        let run = store.run(id).await?;
        let owner_lives = store.owner_lives(&run).await?;
        let next = next_phase(&run, Input::Cancel { owner_lives })?;
        let mut writes = Vec::from_iter(asker.and_then(key_of));
        if let Some(branch) = run.branch_without_pull() {
            writes.push(Write::Note(left_behind(branch)));
        }
        if store.apply(&run, &next, &writes).await? {
            return Ok(());
        }
    }
}

fn key_of(asker: &Asker) -> Option<Write> {
    asker.key.clone().map(Write::Key)
}

/// The transition for a person's input, or a refusal in their words.
fn next_phase(run: &Run, input: Input) -> Result<Transition> {
    transition(&run.phase, input).map_err(|misfit| refusal(run, misfit))
}

fn refusal(run: &Run, misfit: Misfit) -> Error {
    let (id, state) = (&run.id, run.state());
    let words = match misfit {
        Misfit::NotWaiting => {
            format!("Run {id} is not waiting for approval: its state is {state}.")
        }
        Misfit::NothingToApprove => {
            format!("Run {id} has no solution yet. Resume it, or tell it to go on.")
        }
        Misfit::NotInterrupted => format!("Run {id} was not interrupted: its state is {state}."),
        Misfit::OwnerLives => {
            format!("Run {id} gave a sign of life a moment ago. If it has just died, try again.")
        }
        Misfit::TooLateToCancel => {
            format!("Run {id} is being published, and it is too late to cancel.")
        }
        Misfit::AlreadyEnded => format!("Run {id} has already ended: {state}."),
        Misfit::NotListening | Misfit::Stale => {
            format!("Run {id} cannot do that now: its state is {state}.")
        }
    };
    OutOfTurn(words).into()
}

fn check_text(text: &str) -> Result<()> {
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
