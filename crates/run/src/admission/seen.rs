//! Ties an approval to what its giver saw.

use anyhow::{Context, Result, bail, ensure};
use pullwright_protocol::{
    Actor, AttemptId, Event, Oid, Plan, Refusal::OutOfTurn, Review, Solution,
};
use pullwright_store::{Run, Store};
use serde::{Deserialize, Serialize};

/// What a run offers for approval: all that would be published, or done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    Solution {
        tree: Oid,
        title: String,
        summary: String,
        commit_message: String,
    },
    Review(Review),
    Plan(Plan),
}

impl Offer {
    pub fn of_solution(solution: &Solution) -> Self {
        Self::Solution {
            tree: solution.tree.clone(),
            title: solution.title.clone(),
            summary: solution.summary.clone(),
            commit_message: solution.commit_message.clone(),
        }
    }

    /// Whether it is a solution whose tree's id starts with `id`.
    pub fn has_tree(&self, id: &str) -> bool {
        matches!(self, Self::Solution { tree, .. } if tree.as_str().starts_with(id))
    }

    /// The offer that `event` shows, if it shows one.
    pub fn in_event(event: &Event) -> Option<Self> {
        match event {
            Event::Solution { data } => Some(Self::of_solution(data)),
            Event::Review { data, .. } => Some(Self::Review(data.clone())),
            Event::Plan {
                items,
                summary: Some(summary),
            } => Some(Self::Plan(Plan {
                summary: summary.clone(),
                items: items.clone(),
            })),
            _ => None,
        }
    }
}

/// What is known of the offer that an approval means. A run's only offer needs no naming.
#[derive(Clone, Debug)]
pub enum Seen {
    /// The solution whose tree has this id, or one that starts with it.
    Tree(String),
    Review(Review),
    Plan(Plan),
    /// The one that was last shown to the giver, if any was.
    LastShown(Option<Offer>),
    /// The one that came of the giver's own latest order.
    OwnOrder,
}

/// The attempt that an approval means: the one that it names, by its number or its tree, or else the chosen one.
pub async fn attempt_meant(
    store: &Store,
    run: &Run,
    seen: &Seen,
    named: Option<AttemptId>,
) -> Result<AttemptId> {
    if let (Seen::Tree(id), None) = (seen, named) {
        for attempt in [run.chosen].into_iter().chain(run.attempts.ids()) {
            let proposal = store.proposal_of(&run.id, attempt).await?;
            if proposal.is_some_and(|it| Offer::of_solution(&it.solution).has_tree(id)) {
                return Ok(attempt);
            }
        }
    }
    Ok(run.attempt(named)?)
}

/// Refuses an approval of anything but the review, or the solution, that `attempt` offers now.
pub async fn check_solution(
    store: &Store,
    run: &Run,
    attempt: AttemptId,
    is_named: bool,
    actor: &Actor,
    seen: &Seen,
) -> Result<()> {
    let offer = match (&run.review, store.proposal_of(&run.id, attempt).await?) {
        (Some(review), _) => Offer::Review(review.clone()),
        (None, Some(proposal)) => Offer::of_solution(&proposal.solution),
        (None, None) if attempt == run.chosen => return Ok(()),
        (None, None) => bail!(OutOfTurn(format!("Attempt {attempt} has no solution."))),
    };
    let among = (is_named && run.attempts.is_several()).then_some(attempt);
    check(store, run, &offer, among, actor, seen).await
}

/// Refuses an approval of anything but the plan that `run` offers now.
pub async fn check_plan(store: &Store, run: &Run, actor: &Actor, seen: &Seen) -> Result<()> {
    let offer = Offer::Plan(run.plan.clone().context("There is no plan.")?);
    check(store, run, &offer, None, actor, seen).await
}

async fn check(
    store: &Store,
    run: &Run,
    offer: &Offer,
    among: Option<AttemptId>,
    actor: &Actor,
    seen: &Seen,
) -> Result<()> {
    let is_what_was_seen = match seen {
        Seen::Tree(id) => offer.has_tree(id),
        Seen::Review(review) => matches!(offer, Offer::Review(offered) if offered == review),
        Seen::Plan(plan) => matches!(offer, Offer::Plan(offered) if offered == plan),
        Seen::LastShown(shown) => {
            shown.as_ref() == Some(offer) || is_only_offer(store, run, offer, among).await?
        }
        Seen::OwnOrder => run.actor == *actor || is_only_offer(store, run, offer, among).await?,
    };
    let saw_a_plan = matches!(seen, Seen::Plan(_) | Seen::LastShown(Some(Offer::Plan(_))));
    let cause = match offer {
        Offer::Solution { .. } if saw_a_plan => {
            "The plan was approved already, and a solution waits now"
        }
        Offer::Solution { .. } => "The solution has changed since you saw it",
        Offer::Review(_) => "The review has changed since you saw it",
        Offer::Plan(_) => "The plan has changed since you saw it",
    };
    let flag = among
        .map(|attempt| format!(" --attempt {attempt}"))
        .unwrap_or_default();
    ensure!(
        is_what_was_seen,
        OutOfTurn(format!(
            "{cause}. Read it on its page, or with: pullwright show {}{flag}",
            run.id
        ))
    );
    Ok(())
}

/// Whether the run, or the attempt `among` its others, has never offered anything else.
async fn is_only_offer(
    store: &Store,
    run: &Run,
    offer: &Offer,
    among: Option<AttemptId>,
) -> Result<bool> {
    let mut events = store.follow(&run.id, 0);
    while let Some(record) = events.next_stored().await? {
        let counts = among.is_none() || record.attempt == among;
        if counts && Offer::in_event(&record.event).is_some_and(|other| other != *offer) {
            return Ok(false);
        }
    }
    Ok(true)
}
