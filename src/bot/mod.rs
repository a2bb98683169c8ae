//! The App's door. It works from the store alone, so a restart loses nothing: stored deliveries
//! become orders, and each run's comment catches up with its journal. Every server stores deliveries,
//! and one at a time does the rest.

mod chores;
mod comment;
mod deliveries;
mod redelivery;
mod reporter;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use pullwright_github::{Fence, GitHub, webhook::WebhookEvent};
use pullwright_protocol::{Actor, Door, ModelChoice, Policy, ThreadOrder};
use pullwright_run::{AppRules, Owners, Runner};
use pullwright_store::Store;
use tokio::{sync::Notify, time::sleep};
use tracing::{Instrument, error, info, info_span, warn};
use url::Url;

use self::chores::{Chore, Chores};
use crate::config::CommentSettings;

const POLL: Duration = Duration::from_millis(250);
const DELIVERIES_AT_ONCE: usize = 8;

/// The GitHub App as one server acts for it, or a workflow in its place.
#[derive(Clone)]
pub struct Bot {
    runner: Runner,
    comments: CommentSettings,
    home: Home,
    rules: AppRules,
    /// Tells the loop that there may be a new chore.
    wake: Arc<Notify>,
}

/// Where the bot runs.
#[derive(Clone)]
pub enum Home {
    /// A server at this public URL, for these owners' repositories.
    Server(Url, Owners),
    /// The run of a workflow, at this URL. Nothing of it is left once that ends.
    Workflow(String),
}

impl Bot {
    /// `model` is the one for new runs, or why there is none.
    pub fn new(
        runner: Runner,
        comments: CommentSettings,
        model: Result<ModelChoice, String>,
        home: Home,
    ) -> Self {
        let (door, owners, thread_order) = match &home {
            Home::Server(_, owners) => (Door::App, owners.clone(), ThreadOrder::AfterApproval),
            Home::Workflow(_) => (Door::Action, Owners::All, ThreadOrder::Free),
        };
        let policy = Policy {
            approved_in_advance: comments.approves_in_advance,
            thread_order,
            is_capped_hourly: true,
            task_stands_alone: true,
            adds_to_own_pull: true,
            drops_unposted_review: true,
            commits_as_app: true,
            is_attended: door == Door::App,
            ..Policy::default()
        };
        Self {
            runner,
            comments,
            home,
            rules: AppRules {
                model,
                policy,
                door,
                owners,
            },
            wake: Arc::default(),
        }
    }

    /// Stores a delivery. Returns `false` where it was seen before.
    pub async fn receive(&self, guid: &str, events: &[WebhookEvent]) -> Result<bool> {
        let mut is_new = false;
        for (index, event) in events.iter().enumerate() {
            // Each is handled by itself, so each needs an id.
            let id = if index == 0 {
                guid.to_owned()
            } else {
                format!("{guid}+{index}")
            };
            is_new |= pullwright_run::receive(&self.runner.store, &id, event).await?;
        }
        self.wake.notify_one();
        Ok(is_new)
    }

    /// Acts for the App whenever no other server does, until the process stops. What is left is in the store.
    pub async fn run(&self) {
        let Runner {
            store, stopping, ..
        } = &self.runner;
        let lead = async |store| {
            let mut leader = self.clone();
            leader.runner.store = store;
            let leader = Arc::new(leader);
            info!("acting for the App");
            tokio::join!(leader.do_chores(), leader.recover_deliveries());
            Ok(())
        };
        let take_turns = async {
            loop {
                // This also finds an App that another server has made.
                let has_app = self.runner.accounts.github(&Actor::App).await.is_ok();
                if has_app && let Err(error) = store.exclusively("app", lead).await {
                    warn!("not acting for the App: {error:#}");
                }
                sleep(2 * POLL).await;
            }
        };
        stopping.run_until_cancelled(take_turns).await;
    }

    async fn do_chores(self: &Arc<Self>) {
        let mut chores = Chores::default();
        loop {
            if let Err(error) = self.start_chores(&mut chores).await {
                error!(error = format!("{error:#}"), "cannot look for deliveries");
                sleep(Duration::from_secs(2)).await;
            }
            // The pause keeps a burst of deliveries from turning into a burst of queries.
            sleep(Duration::from_millis(20)).await;
            tokio::select! {
                () = self.wake.notified() => {}
                () = sleep(POLL) => {}
            }
            chores.reap();
        }
    }

    async fn start_chores(self: &Arc<Self>, chores: &mut Chores) -> Result<()> {
        for delivery in self
            .runner
            .store
            .due_deliveries::<WebhookEvent>(DELIVERIES_AT_ONCE)
            .await?
        {
            let chore = Chore::Delivery(delivery.guid.clone());
            let span =
                info_span!("delivery", guid = delivery.guid, thread = %delivery.event.place.issue);
            let bot = self.clone();
            let task = async move { bot.finish(bot.deal_with(&delivery).await).await };
            chores.start(chore, task.instrument(span));
        }
        for id in self.runner.store.stale_replies().await? {
            let chore = Chore::Reply(id.clone());
            let span = info_span!("run", %id);
            let bot = self.clone();
            let task = async move { bot.finish(bot.report(&id).await).await };
            chores.start(chore, task.instrument(span));
        }
        Ok(())
    }

    /// Ends a chore. One that failed is held for a while, and then starts again.
    async fn finish(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            error!(error = format!("{error:#}"), "will try again");
            sleep(Duration::from_secs(10)).await;
        }
        self.wake.notify_one();
    }

    /// A client that checks, before each write, that no other server has taken over.
    async fn github(&self) -> Result<GitHub> {
        let github = self.runner.accounts.impatient(&Actor::App).await?;
        Ok(github.fenced(Arc::new(ClaimFence(self.runner.store.clone()))))
    }
}

struct ClaimFence(Store);

#[async_trait]
impl Fence for ClaimFence {
    async fn check(&self) -> Result<()> {
        Ok(self.0.check_claim().await?)
    }
}
