//! Ties an approval to what its giver saw.

use anyhow::{Result, ensure};
use pullwright_protocol::{Actor, Event, Oid, Refusal::OutOfTurn, Review, Solution};
use pullwright_store::{Run, Store};
use serde::{Deserialize, Serialize};

/// What a run offers for approval: all that would be published.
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
    /// The one that was last shown to the giver, if any was.
    LastShown(Option<Offer>),
    /// The one that came of the giver's own latest order.
    OwnOrder,
}

/// Refuses an approval of anything but what `run` offers now.
pub async fn check(store: &Store, run: &Run, actor: &Actor, seen: &Seen) -> Result<()> {
    let offer = match (&run.review, store.proposal(&run.id).await?) {
        (Some(review), _) => Offer::Review(review.clone()),
        (None, Some(proposal)) => Offer::of_solution(&proposal.solution),
        (None, None) => return Ok(()),
    };
    let is_what_was_seen = match seen {
        Seen::Tree(id) => offer.has_tree(id),
        Seen::Review(review) => matches!(&offer, Offer::Review(offered) if offered == review),
        Seen::LastShown(shown) => {
            shown.as_ref() == Some(&offer) || is_only_offer(store, run, &offer).await?
        }
        Seen::OwnOrder => run.actor == *actor || is_only_offer(store, run, &offer).await?,
    };
    let kind = if run.review.is_some() {
        "review"
    } else {
        "solution"
    };
    ensure!(
        is_what_was_seen,
        OutOfTurn(format!(
            "The {kind} has changed since you saw it. Read it on its page, or with: pullwright show {}",
            run.id
        ))
    );
    Ok(())
}

async fn is_only_offer(store: &Store, run: &Run, offer: &Offer) -> Result<bool> {
    let mut events = store.follow(&run.id, 0);
    while let Some(record) = events.next_stored().await? {
        if Offer::in_event(&record.event).is_some_and(|other| other != *offer) {
            return Ok(false);
        }
    }
    Ok(true)
}
