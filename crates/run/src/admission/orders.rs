//! Checks an order, and turns it into a transition of its run.

use anyhow::{Context, Error, Result, ensure};
use pullwright_protocol::{
    Approval, AttemptId, LimitSettings, Phase, Purpose, Refusal::OutOfTurn, Repository, RunId,
    RunSpec, SandboxKind, Wait,
};
use pullwright_store::{Asker, Run, Store, Transition, Write};

use super::{Action, Decision, Seen, checks::check_text, seen};
use crate::{
    DEFAULT_BRANCH_PREFIX, Runner,
    machine::{self, Input, Misfit, transition},
    wording::{headline, left_behind},
};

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
            Action::Approve(id, approval, seen, attempt) => {
                self.approve(asker, id, approval, &seen, attempt).await
            }
            Action::Revise(id, request) => self.revise(asker, id, *request).await,
            Action::Guide(id, text) => self.guide(asker, id, text).await,
            Action::Resume(id, limits, sandbox) => self.resume(asker, id, limits, sandbox).await,
            Action::Cancel(id) => {
                cancel_for(&self.store, &id, Some(asker)).await?;
                Ok(Decision::Obeyed(id))
            }
        }
    }

    async fn start(&self, asker: &Asker, mut spec: RunSpec) -> Result<Decision> {
        let inherited = self.begin_from(asker, &mut spec).await?;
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
        leave.writes.extend(inherited);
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
        named: Option<AttemptId>,
    ) -> Result<Decision> {
        self.check_approval(&approval).await?;
        let run = self.store.run(&id).await?;
        if let Phase::Waiting {
            on: Wait::Plan(_), ..
        } = run.phase
        {
            run.attempt(named)?;
            return self.approve_plan(asker, &run, &approval, seen).await;
        }
        let next = next_phase(&run, Input::Approve(approval.clone()))?;
        let attempt = seen::attempt_meant(&self.store, &run, seen, named).await?;
        let is_asking = matches!(
            run.phase,
            Phase::Waiting {
                on: Wait::Answer(_),
                ..
            }
        );
        ensure!(
            !is_asking || attempt != run.chosen,
            OutOfTurn(format!(
                "Run {id} has asked a question, and waits for the answer."
            ))
        );
        self.check_reach(&run, &asker.actor).await?;
        seen::check_solution(
            &self.store,
            &run,
            attempt,
            named.is_some(),
            &asker.actor,
            seen,
        )
        .await?;
        self.check_pushed_message(&run, attempt, &approval).await?;
        let writes = self.turn_to(&run, attempt).await?;
        self.apply_once(asker, &run, &next, writes).await?;
        Ok(Decision::Obeyed(id))
    }

    /// What makes `attempt` the run's chosen one, with its solution in view again.
    pub(crate) async fn turn_to(&self, run: &Run, attempt: AttemptId) -> Result<Vec<Write>> {
        if attempt == run.chosen {
            return Ok(Vec::new());
        }
        let proposal = self.store.proposal_of(&run.id, attempt).await?;
        let mut writes = vec![Write::Choose(attempt)];
        writes.extend(proposal.map(|it| Write::OfferAgain(attempt, it.solution.into())));
        Ok(writes)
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

    /// Refuses work for which this process lacks the run's model or its kind of sandbox.
    pub(super) fn check_means(&self, run: &Run, next: &Transition) -> Result<()> {
        let Some((stage, order)) = next.phase.stage().and_then(|it| Some((it, it.order()?))) else {
            return Ok(());
        };
        if stage.needs_model() {
            self.check_model(&run.spec)?;
        }
        self.sandboxes_for(order.sandbox.unwrap_or(run.spec.sandbox))?;
        Ok(())
    }

    /// Applies an order that was checked against `run` as it was read, and so cannot be tried again.
    pub(super) async fn apply_once(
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

pub fn key_of(asker: &Asker) -> Option<Write> {
    asker.key.clone().map(Write::Key)
}

/// The transition for a person's input, or a refusal in their words.
pub fn next_phase(run: &Run, input: Input) -> Result<Transition> {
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
