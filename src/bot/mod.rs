//! The App's door. It works from the store alone, so a restart loses nothing: stored deliveries
//! become orders, and each run's comment catches up with its journal. Every server stores deliveries,
//! and one at a time does the rest.

mod automatic;
mod commands;
mod comment;
mod redelivery;
mod reporter;

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use pullwright_agent::ModelChoice;
use pullwright_github::{GitHub, is_lasting, webhook::WebhookEvent};
use pullwright_protocol::RunId;
use pullwright_run::{Runner, store::Delivery};
use tokio::{
    sync::{Mutex, Notify},
    task::JoinSet,
};
use tracing::{Instrument, error, info, info_span, warn};

use url::Url;

use self::automatic::NotYet;
use crate::{config::ServerSettings, credentials::Credentials};

const POLL: Duration = Duration::from_millis(250);
const DELIVERIES_AT_ONCE: usize = 8;

/// With waits that double up to a minute, a day's worth.
const MAX_TRIES: u32 = 1440;
/// For a fault that is unlikely to pass. The thread's later deliveries wait behind it.
const MAX_LASTING_TRIES: u32 = 4;

#[derive(Clone)]
pub struct Bot {
    runner: Runner,
    credentials: Arc<Credentials>,
    options: ServerSettings,
    public_url: Url,
    /// Or why there is none.
    model: Result<ModelChoice, String>,
    wake: Arc<Notify>,
    /// Held from the look at the caps until the run counts towards them.
    admitting: Arc<Mutex<()>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Chore {
    Delivery(String),
    Reply(RunId),
}

impl Bot {
    pub fn new(
        runner: Runner,
        credentials: Arc<Credentials>,
        model: Result<ModelChoice, String>,
        options: ServerSettings,
        public_url: &Url,
    ) -> Self {
        Self {
            runner,
            credentials,
            options,
            public_url: public_url.clone(),
            model,
            wake: Arc::default(),
            admitting: Arc::default(),
        }
    }

    /// `false` where it was seen before.
    pub async fn receive(&self, guid: &str, trigger: &WebhookEvent) -> Result<bool> {
        let is_new = self.runner.store.receive(guid, trigger).await?;
        self.wake.notify_one();
        Ok(is_new)
    }

    /// Until the process stops. What is not done by then is in the store.
    pub async fn run(&self) {
        let Runner {
            store, stopping, ..
        } = &self.runner;
        let lead = async |store| {
            let leader = Arc::new(Self {
                runner: Runner {
                    store,
                    ..self.runner.clone()
                },
                ..self.clone()
            });
            info!("acting for the App");
            tokio::join!(leader.do_chores(), leader.recover_deliveries());
            Ok(())
        };
        let take_turns = async {
            loop {
                let has_app =
                    self.credentials.look_for_app().await.is_ok() && self.github().is_ok();
                if has_app && let Err(error) = store.exclusively("app", lead).await {
                    warn!("not acting for the App: {error:#}");
                }
                tokio::time::sleep(2 * POLL).await;
            }
        };
        stopping.run_until_cancelled(take_turns).await;
    }

    async fn do_chores(self: &Arc<Self>) {
        let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
        loop {
            if let Err(error) = self.start_chores(&mut tasks, &mut busy).await {
                error!(error = format!("{error:#}"), "cannot look for deliveries");
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            // The pause keeps a burst of deliveries from turning into a burst of queries.
            tokio::time::sleep(Duration::from_millis(20)).await;
            tokio::select! {
                () = self.wake.notified() => {}
                () = tokio::time::sleep(POLL) => {}
            }
            while let Some(Ok(chore)) = tasks.try_join_next() {
                busy.remove(&chore);
            }
        }
    }

    async fn start_chores(
        self: &Arc<Self>,
        tasks: &mut JoinSet<Chore>,
        busy: &mut HashSet<Chore>,
    ) -> Result<()> {
        for delivery in self.runner.store.due_deliveries(DELIVERIES_AT_ONCE).await? {
            let (bot, chore) = (self.clone(), Chore::Delivery(delivery.guid.clone()));
            let span = info_span!("delivery", guid = delivery.guid, thread = %delivery.trigger.place.issue);
            if busy.insert(chore.clone()) {
                tasks.spawn(
                    async move { bot.finish(chore, bot.deal_with(&delivery).await).await }
                        .instrument(span),
                );
            }
        }
        for id in self.runner.store.stale_replies().await? {
            let (bot, chore, span) = (
                self.clone(),
                Chore::Reply(id.clone()),
                info_span!("run", %id),
            );
            if busy.insert(chore.clone()) {
                tasks.spawn(
                    async move { bot.finish(chore, bot.report(&id).await).await }.instrument(span),
                );
            }
        }
        Ok(())
    }

    async fn finish(&self, chore: Chore, result: Result<()>) -> Chore {
        if let Err(error) = result {
            error!(error = format!("{error:#}"), "will try again");
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        self.wake.notify_one();
        chore
    }

    async fn deal_with(&self, delivery: &Delivery) -> Result<()> {
        let (store, tries) = (&self.runner.store, delivery.tries + 1);
        let wait = Duration::from_millis(250 << tries.min(8));
        let outcome = match self.handle(delivery).await {
            Ok(outcome) => outcome,
            Err(error) if error.is::<NotYet>() => {
                return store.postpone(&delivery.guid, wait).await;
            }
            Err(error) => {
                warn!(error = format!("{error:#}"), tries, "not handled");
                if tries
                    < if is_lasting(&error) {
                        MAX_LASTING_TRIES
                    } else {
                        MAX_TRIES
                    }
                {
                    return store.postpone(&delivery.guid, wait).await;
                }
                error!("given up: redeliver it from the App's settings");
                return store.forget_delivery(&delivery.guid).await;
            }
        };
        info!(?outcome, sender = delivery.trigger.sender, "handled");
        store.settle(&delivery.guid, outcome).await
    }

    /// It checks, before each write, that no other server has taken over.
    fn github(&self) -> Result<GitHub> {
        Ok(self
            .credentials
            .app()?
            .context("There is no App.")?
            .github
            .fenced(Arc::new(self.runner.store.clone())))
    }
}
