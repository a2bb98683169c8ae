//! The orders that give a run more to do: guidance, an answer, a request for changes, and leave to carry out a plan.

use anyhow::{Result, ensure};
use pullwright_protocol::{
    Approval, AttemptId, Event, Order, Phase,
    Refusal::{Misuse, OutOfTurn},
    Revision, RunId, Wait,
};
use pullwright_store::{Asker, Run, Standing, Write};

use super::{
    Decision, Seen,
    checks::check_text,
    orders::{key_of, next_phase},
    seen,
};
use crate::{
    Commits, Runner,
    machine::{Input, transition},
};

/// What a person tells a run.
#[derive(Default)]
pub struct Request {
    /// Only commits need none.
    pub text: Option<String>,
    /// Their own commits, which become the solution.
    pub from: Option<Commits>,
    /// The attempt that is meant, in place of the chosen one.
    pub attempt: Option<AttemptId>,
    /// The question that `text` answers, where its giver was shown one.
    pub question: Option<String>,
    pub order: Order,
}

impl Request {
    pub fn of(text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..Self::default()
        }
    }
}

impl Runner {
    pub(super) async fn guide(&self, asker: &Asker, id: RunId, text: String) -> Result<Decision> {
        check_text(&text)?;
        loop {
            let run = self.store.run(&id).await?;
            if self.try_to_guide(asker, &run, &text).await? {
                return Ok(Decision::Obeyed(id));
            }
        }
    }

    /// Returns `false` where the run has moved on since it was read.
    async fn try_to_guide(&self, asker: &Asker, run: &Run, text: &str) -> Result<bool> {
        check_listens(run)?;
        let next = next_phase(run, Input::Guide(text.into()))?;
        let mut writes = vec![Write::Guidance(text.into())];
        writes.extend(key_of(asker));
        Ok(self.store.apply(run, &next, &writes).await?)
    }

    pub(super) async fn revise(
        &self,
        asker: &Asker,
        id: RunId,
        request: Request,
    ) -> Result<Decision> {
        if request.from.is_none() || request.text.is_some() {
            check_text(request.text.as_deref().unwrap_or_default())?;
        }
        loop {
            let run = self.store.run(&id).await?;
            self.check_question(&run, &request).await?;
            let is_listening = transition(&run.phase, Input::Guide(String::new())).is_ok();
            let (Some(text), None, true) = (&request.text, &request.from, is_listening) else {
                return self.revise_waiting(asker, &run, request).await;
            };
            ensure!(
                request.attempt.is_none(),
                OutOfTurn(format!(
                    "Run {id} is still at work, and guidance goes to all its attempts. Name none."
                ))
            );
            if self.try_to_guide(asker, &run, text).await? {
                return Ok(Decision::Obeyed(id));
            }
        }
    }

    async fn revise_waiting(&self, asker: &Asker, run: &Run, request: Request) -> Result<Decision> {
        let Request {
            text,
            from,
            attempt,
            order,
            ..
        } = request;
        // Its phase is the first thing to object to, since reading commits may take a while.
        next_phase(run, Input::Revise(Revision::Changes(String::new()), order))?;
        if text.is_some() {
            check_listens(run)?;
        }
        let attempt = run.attempt(attempt)?;
        self.check_reach(run, &asker.actor).await?;
        let mut writes = self.turn_to(run, attempt).await?;
        let revision = match from {
            Some(from) => {
                let (mut work, checkpoint) =
                    self.read_commits(run, attempt, &asker.actor, &from).await?;
                work.text = text;
                // Whoever makes the change themselves has no use for a plan.
                writes.extend(run.needs_plan().then_some(Write::PlanApproved));
                writes.push(Write::Checkpoint(attempt, checkpoint));
                writes.push(Write::Note(format!(
                    "The files of {} are now the solution.",
                    from.name
                )));
                Revision::ByHand(work)
            }
            None if self.open_question(run, attempt).await?.is_some() => {
                Revision::Answer(text.unwrap_or_default())
            }
            None => Revision::Changes(text.unwrap_or_default()),
        };
        writes.push(Write::Standing(attempt, Standing::Working));
        self.send_back_to_work(asker, run, revision, order, writes)
            .await
    }

    pub(super) async fn approve_plan(
        &self,
        asker: &Asker,
        run: &Run,
        approval: &Approval,
        seen: &Seen,
    ) -> Result<Decision> {
        seen::check_plan(&self.store, run, &asker.actor, seen).await?;
        ensure!(
            approval.branch.is_none() && approval.draft.is_none() && !approval.signoff,
            Misuse("Approving a plan publishes nothing. Say how to publish when you approve the solution.".into())
        );
        self.check_reach(run, &asker.actor).await?;
        let writes = vec![
            Write::PlanApproved,
            Write::Note("The plan is approved.".into()),
        ];
        self.send_back_to_work(
            asker,
            run,
            Revision::PlanApproved {},
            Order::default(),
            writes,
        )
        .await
    }

    async fn send_back_to_work(
        &self,
        asker: &Asker,
        run: &Run,
        revision: Revision,
        mut order: Order,
        mut writes: Vec<Write>,
    ) -> Result<Decision> {
        // An answer lets the same order go on, so a model cannot ask its way to more money.
        if !matches!(revision, Revision::Answer(_)) {
            writes.push(Write::FreshAllowance);
        }
        if !matches!(
            run.phase,
            Phase::Waiting {
                on: Wait::Answer(_) | Wait::Plan(_),
                ..
            }
        ) {
            order.limits = order.limits.or(self.limits);
        }
        let next = next_phase(run, Input::Revise(revision, order))?;
        self.check_means(run, &next)?;
        let mut leave = self.pass_caps(&run.spec).await?;
        writes.append(&mut leave.writes);
        self.apply_once(asker, run, &next, writes).await?;
        Ok(Decision::Started(run.id.clone()))
    }

    /// Refuses an answer to a question that no longer waits.
    async fn check_question(&self, run: &Run, request: &Request) -> Result<()> {
        if request.question.is_none() {
            return Ok(());
        }
        let attempt = run.attempt(request.attempt)?;
        ensure!(
            self.open_question(run, attempt).await? == request.question,
            OutOfTurn(format!(
                "That question no longer waits, so your answer was not sent. See what has come since on the \
                 run's page, or with: pullwright show {}",
                run.id
            ))
        );
        Ok(())
    }

    /// The question that was the last thing that `attempt` did, in a run that waits.
    async fn open_question(&self, run: &Run, attempt: AttemptId) -> Result<Option<String>> {
        let Phase::Waiting { on, .. } = &run.phase else {
            return Ok(None);
        };
        if attempt != run.chosen {
            let all = self.store.attempts(&run.id).await?;
            return Ok(all.into_iter().find_map(|it| match it.standing {
                Standing::Asked(question) if it.id == attempt => Some(question),
                _ => None,
            }));
        }
        if !matches!(on, Wait::Answer(_)) {
            return Ok(None);
        }
        let mut last = None;
        let mut events = self.store.follow(&run.id, 0);
        while let Some(record) = events.next_stored().await? {
            if let (Event::Question { content, .. }, None) = (record.event, record.attempt) {
                last = Some(content);
            }
        }
        Ok(last)
    }
}

fn check_listens(run: &Run) -> Result<()> {
    ensure!(
        run.spec.model.is_some(),
        OutOfTurn(format!("Run {} has no model to hear that.", run.id))
    );
    Ok(())
}
