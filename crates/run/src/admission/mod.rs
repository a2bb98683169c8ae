//! Admission: whether something that is asked of us is done. Every door comes through [`Runner::admit`].
//!
//! It decides who may ask, whether the caps allow it, and which run a command in a thread means. All is
//! checked before a run changes, so a refusal loses nothing.

mod automatic;
mod caps;
mod checks;
mod orders;
mod origin;
mod revise;
mod rights;
mod seen;
mod thread;
mod waiting;

use anyhow::{Result, bail};
use pullwright_github::{Failures, Place, webhook::WebhookEvent};
use pullwright_protocol::{
    Actor, Approval, AttemptId, Door, LimitSettings, ModelChoice, Oid, Policy, RunId, RunSpec,
    SandboxKind,
};
use pullwright_store::{Asker, Delivery};

pub use self::{
    caps::{Cap, Caps},
    orders::cancel,
    revise::Request,
    seen::{Offer, Seen},
    thread::receive,
    waiting::{ShownOffer, StatusReply},
};
use crate::Runner;

/// Something that asks for work.
pub enum Trigger<'a> {
    /// A person's order, from a terminal, the page or the API, with its idempotency key if it has one.
    Order(Actor, Action, Option<String>),
    /// Something that happened in a thread on GitHub.
    Delivery(&'a Delivery<WebhookEvent>, &'a AppRules),
}

/// What an order asks for.
pub enum Action {
    Start(Box<RunSpec>),
    /// Publishes a waiting run's solution, or starts on its plan, where that is the one which was seen.
    Approve(RunId, Box<Approval>, Seen, Option<AttemptId>),
    /// Answers a waiting run or asks it for changes, or else guides one that works.
    Revise(RunId, Box<Request>),
    /// Guides a run that works, and is refused by any other.
    Guide(RunId, String),
    /// Goes on with a run that was interrupted, with any limits and sandbox that are given anew.
    Resume(RunId, LimitSettings, Option<SandboxKind>),
    Cancel(RunId),
}

/// What the App's runs start with.
#[derive(Clone)]
pub struct AppRules {
    /// The model, or why there is none.
    pub model: Result<ModelChoice, String>,
    pub policy: Policy,
    pub door: Door,
    pub owners: Owners,
}

/// The accounts whose repositories are served. Anyone can install a public App.
#[derive(Clone)]
pub enum Owners {
    /// The one that owns the App.
    AppsOwn,
    Listed(Vec<String>),
    All,
}

/// What came of a trigger. An order that is refused gives an error in its place.
pub enum Decision {
    /// The run was started, or sent back to work.
    Started(RunId),
    /// The run was approved, guided, resumed or cancelled.
    Obeyed(RunId),
    /// It calls for nothing, or its sender may not ask.
    Ignored,
    /// It is too early to tell, so it is to be admitted again after a pause.
    Postponed,
    /// No run comes of it, and this is to be said in its thread.
    Answer(Place, Answer),
}

/// Something to say in a thread, for the door to word.
pub enum Answer {
    Help,
    /// It came late, and newer commands have overtaken it.
    Late,
    /// The cause and the remedy.
    Refused(String),
    OverCap(Cap),
    LeftAlone(Box<LeftAlone>),
}

/// Failed checks that get no run.
pub struct LeftAlone {
    pub commit: Oid,
    pub failures: Failures,
    /// The log of the first that is the pull request's own.
    pub log: String,
    /// What each repair said that it did.
    pub tried: Vec<String>,
}

impl Runner {
    /// Decides on a trigger, and stores the order that it comes to.
    pub async fn admit(&self, trigger: Trigger<'_>) -> Result<Decision> {
        match trigger {
            Trigger::Order(actor, action, key) => {
                self.check_right(&actor, &action).await?;
                let asker = Asker {
                    actor,
                    cause: None,
                    key,
                };
                self.carry_out_once(&asker, action).await
            }
            Trigger::Delivery(delivery, rules) => thread::admit(self, delivery, rules).await,
        }
    }

    /// Admits a person's order, and returns the run that it acted on.
    pub async fn order(&self, actor: Actor, action: Action) -> Result<RunId> {
        self.order_once(actor, action, None).await
    }

    /// The same for an order that may come twice. All that have one `key` are carried out once.
    pub async fn order_once(
        &self,
        actor: Actor,
        action: Action,
        key: Option<String>,
    ) -> Result<RunId> {
        match self.admit(Trigger::Order(actor, action, key)).await? {
            Decision::Started(id) | Decision::Obeyed(id) => Ok(id),
            Decision::Ignored | Decision::Postponed | Decision::Answer(..) => {
                bail!("The order came to nothing.")
            }
        }
    }
}
