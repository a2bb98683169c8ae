//! What a comment means for the run that is open in its thread. It counts only for what the run's own comment showed.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use pullwright_github::Place;
use pullwright_protocol::{
    Actor, AttemptId, Door, Event, Oid, Order, Phase,
    Refusal::{Misuse, OutOfTurn},
    State, Wait,
};
use pullwright_store::{Asker, Run};
use serde::{Deserialize, Serialize};

use super::{
    Action, Decision, Request, Seen,
    thread::{Case, number},
};
use crate::Commits;

/// A run's one comment in its thread.
#[derive(Clone, Serialize, Deserialize)]
pub struct StatusReply {
    pub place: Place,
    /// The comment's id, once it is posted.
    pub comment: Option<u64>,
    pub offer: Option<ShownOffer>,
}

/// The solution, the plan or the question that a run's comment last showed.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShownOffer {
    /// `None` for a plan or a question.
    pub tree: Option<Oid>,
    /// When it was proposed, by our clock.
    pub proposed_at: DateTime<Utc>,
    /// When the comment began to show it, by GitHub's clock.
    pub shown_at: DateTime<Utc>,
}

/// Whether a comment's author could have seen what waits.
enum Sight {
    Seen,
    Unseen,
    /// The run's comment has yet to catch up with it.
    Unknown,
}

impl Case<'_> {
    /// Gives `text` to the run that waits here, or that has just been answered. `None` where a new run is meant.
    pub async fn tell_open_run(
        &self,
        open: &[Run],
        text: Option<&str>,
    ) -> Result<Option<Decision>> {
        if let Some(run) = waiting(open) {
            return self.revise(run, text).await.map(Some);
        }
        let flags = &self.event().flags;
        ensure!(
            flags.from.is_none() && flags.attempt.is_none(),
            OutOfTurn(
                "No change is waiting here. To ask for several attempts, write `--attempts`."
                    .into()
            )
        );
        let Some(text) = text.filter(|_| *flags == Default::default()) else {
            return Ok(None);
        };
        for run in open.iter().filter(|run| run.spec.door == Door::App) {
            if self.works_on_an_answer(run).await? {
                let asker = Asker {
                    actor: Actor::App,
                    cause: None,
                    key: Some(self.delivery.guid.clone()),
                };
                let guidance = Action::Guide(run.id.clone(), text.into());
                return self.runner.carry_out_once(&asker, guidance).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Whether `run` has waited on a question, and for nothing since. A second answer is then no new task.
    async fn works_on_an_answer(&self, run: &Run) -> Result<bool> {
        let mut has_asked = false;
        let mut events = self.runner.store.follow(&run.id, 0);
        while let Some(record) = events.next_stored().await? {
            match record.event {
                Event::Question { .. } if record.attempt.is_none() => has_asked = true,
                Event::Plan {
                    summary: Some(_), ..
                } => has_asked = false,
                Event::Solution { .. } => has_asked = false,
                _ => {}
            }
        }
        Ok(has_asked)
    }

    async fn revise(&self, run: &Run, text: Option<&str>) -> Result<Decision> {
        let flags = &self.event().flags;
        ensure!(
            flags.base.is_none() && flags.attempts.is_none() && (!flags.plan || run.needs_plan()),
            OutOfTurn(
                "A change is waiting here, and keeps its base and its way of working. Approve or cancel it, and ask again."
                    .into()
            )
        );
        ensure!(
            flags.attempt.is_none() || text.is_some() || flags.from.is_some(),
            Misuse(
                "Say what that attempt is to change, or write `approve` before `--attempt`.".into()
            )
        );
        if let Phase::Waiting {
            on: Wait::Answer(_),
            ..
        } = run.phase
        {
            match self.sight_of(run, None).await? {
                Sight::Seen => {}
                Sight::Unknown => return Ok(Decision::Postponed),
                Sight::Unseen => bail!(OutOfTurn(
                    "A question is waiting here, and was not yet shown when this was written. Answer it first.".into()
                )),
            }
        }
        let from = flags
            .from
            .clone()
            .map(|name| Commits { name, folder: None });
        let bare = from.is_none().then_some("Go on.");
        let request = Request {
            text: text.or(bare).map(String::from),
            from,
            attempt: number("--attempt", &flags.attempt)?,
            order: Order {
                approved: self.rules.policy.approved_in_advance,
                ..Order::default()
            },
            ..Request::default()
        };
        self.carry_out(Action::Revise(run.id.clone(), request.into()))
            .await
    }

    /// Approves the plan or the tree that the run's comment showed when the approval was written.
    pub async fn approve(&self, open: &[Run]) -> Result<Decision> {
        let store = &self.runner.store;
        let attempt: Option<AttemptId> = number("--attempt", &self.event().flags.attempt)?;
        let (run, tree) = match waiting(open).map(|run| (run, &run.phase)) {
            Some((
                run,
                Phase::Waiting {
                    on: Wait::Solution, ..
                },
            )) => {
                let proposal = store
                    .proposal(&run.id)
                    .await?
                    .context("There is no solution.")?;
                (run, Some(proposal.solution.tree))
            }
            Some((
                run,
                Phase::Waiting {
                    on: Wait::Plan(_), ..
                },
            )) => (run, None),
            Some((
                _,
                Phase::Waiting {
                    on: Wait::Answer(_),
                    ..
                },
            )) => {
                bail!(OutOfTurn(
                    "A question is waiting here, and no change. Answer it first.".into()
                ))
            }
            _ => bail!(OutOfTurn("No change is waiting for approval here.".into())),
        };
        match self.sight_of(run, tree.as_ref()).await? {
            Sight::Seen => {}
            Sight::Unknown => return Ok(Decision::Postponed),
            Sight::Unseen => {
                let what = if tree.is_some() { "change" } else { "plan" };
                bail!(OutOfTurn(format!(
                    "The {what} was not yet shown when this was written. Read it, and approve again."
                )));
            }
        }
        let seen = match store.proposal_of(&run.id, run.attempt(attempt)?).await? {
            Some(proposal) => Seen::Tree(proposal.solution.tree.to_string()),
            None => run.plan.clone().map_or(Seen::OwnOrder, Seen::Plan),
        };
        self.carry_out(Action::Approve(
            run.id.clone(),
            Box::default(),
            seen,
            attempt,
        ))
        .await
    }

    /// Whether the run's comment showed `tree`, or else its plan or its question, when this one was written.
    async fn sight_of(&self, run: &Run, tree: Option<&Oid>) -> Result<Sight> {
        let store = &self.runner.store;
        // Asked first, since the comment may catch up at any moment.
        let is_behind = store.stale_replies().await?.contains(&run.id);
        let reply: StatusReply = store
            .reply(&run.id)
            .await?
            .context("The run has no comment.")?;
        let shown = reply
            .offer
            .as_ref()
            .filter(|shown| shown.tree.as_ref() == tree);
        if is_behind && (shown.is_none() || tree.is_none()) {
            return Ok(Sight::Unknown);
        }
        let was_shown = shown.is_some_and(|shown| {
            shown.shown_at <= self.event().at && shown.proposed_at <= self.delivery.received_at
        });
        if was_shown {
            return Ok(Sight::Seen);
        }
        // GitHub may have refused the edit that would have shown it, so the comment is written again.
        store.save_reply(&run.id, 0, &reply).await?;
        Ok(Sight::Unseen)
    }
}

/// The run that a comment can approve or revise. One from the page or a terminal is its own starter's to finish.
fn waiting(open: &[Run]) -> Option<&Run> {
    open.iter()
        .find(|run| run.state() == State::Waiting && run.spec.door == Door::App)
}
