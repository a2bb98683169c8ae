//! Brings each stored delivery to admission, and says in its thread what came of it.

use std::time::Duration;

use anyhow::Result;
use pullwright_github::{Place, is_lasting, outbound, webhook::WebhookEvent};
use pullwright_protocol::RunId;
use pullwright_run::{Answer, Decision, StatusReply, Trigger};
use pullwright_store::Handled;
use tracing::{error, info, warn};

use super::{Bot, comment};

/// With waits that double up to a minute, a day's worth.
const MAX_TRIES: u32 = 1440;
/// For a fault that is unlikely to pass. The thread's later deliveries wait behind it.
const MAX_LASTING_TRIES: u32 = 4;

type Delivery = pullwright_store::Delivery<WebhookEvent>;

impl Bot {
    /// Handles a delivery, or puts it off, or in the end gives it up.
    pub(super) async fn deal_with(&self, delivery: &Delivery) -> Result<()> {
        let store = &self.runner.store;
        let tries = delivery.tries + 1;
        let max_tries = match self.handle(delivery).await {
            Ok(Some(outcome)) => {
                info!(?outcome, sender = delivery.event.sender, "handled");
                return Ok(store.mark_handled(&delivery.guid, outcome).await?);
            }
            Ok(None) => MAX_TRIES,
            Err(error) => {
                warn!(error = format!("{error:#}"), tries, "not handled");
                if is_lasting(&error) {
                    MAX_LASTING_TRIES
                } else {
                    MAX_TRIES
                }
            }
        };
        if tries < max_tries {
            let wait = Duration::from_millis(250 << tries.min(8));
            return Ok(store.postpone(&delivery.guid, wait).await?);
        }
        error!("given up: redeliver it from the App's settings");
        Ok(store.forget_delivery(&delivery.guid).await?)
    }

    async fn handle(&self, delivery: &Delivery) -> Result<Option<Handled>> {
        self.respond(delivery, self.admit(delivery).await?).await
    }

    pub async fn admit(&self, delivery: &Delivery) -> Result<Decision> {
        self.runner
            .admit(Trigger::Delivery(delivery, &self.rules))
            .await
    }

    /// Says in the thread what is to be said. Returns what came of the delivery, or `None` where it is too early to tell.
    pub async fn respond(
        &self,
        delivery: &Delivery,
        decision: Decision,
    ) -> Result<Option<Handled>> {
        let outcome = match decision {
            Decision::Postponed => return Ok(None),
            Decision::Ignored => Handled::Ignored,
            Decision::Obeyed(_) => Handled::Answered,
            Decision::Answer(place, answer) => self.answer(delivery, &place, answer).await?,
            Decision::Started(id) => {
                self.point_to_status(delivery, &id).await?;
                Handled::Started
            }
        };
        if matches!(outcome, Handled::Started | Handled::Answered) {
            self.react(delivery.event.clone()).await?;
        }
        Ok(Some(outcome))
    }

    async fn answer(&self, delivery: &Delivery, place: &Place, answer: Answer) -> Result<Handled> {
        let keyword = self.comments.keyword();
        let mut key = comment_key(delivery);
        let (text, outcome) = match answer {
            Answer::Help => (comment::help(keyword)?, Handled::Answered),
            Answer::Late => (comment::late(&delivery.event), Handled::Ignored),
            Answer::Refused(cause) => (outbound::markdown(&cause), Handled::Answered),
            Answer::OverCap(cap) => (
                format!("{cap} Nothing was started: ask again later."),
                cap.into(),
            ),
            Answer::LeftAlone(checks) => {
                // Each of the two things is said once for a commit, however many of its checks fail.
                let which = if checks.failures.new.is_empty() {
                    "base"
                } else {
                    "still"
                };
                key = format!("{}{which}", checks.commit);
                (comment::left_alone(&checks, keyword)?, Handled::Answered)
            }
        };
        self.github()
            .await?
            .post_comment(place, &key, &text)
            .await?;
        Ok(outcome)
    }

    /// Answers in a review thread whose command revised a run that has its comment elsewhere.
    async fn point_to_status(&self, delivery: &Delivery, id: &RunId) -> Result<()> {
        let place = &delivery.event.place;
        if place.review_thread.is_some()
            && let Some(status) = self.runner.store.reply::<StatusReply>(id).await?
            && status.place.review_thread != place.review_thread
        {
            let text = "Revising the change that was waiting. Its comment will show the result.";
            self.github()
                .await?
                .post_comment(place, &comment_key(delivery), text)
                .await?;
        }
        Ok(())
    }

    /// Adds a reaction. It is a courtesy, which nothing waits for.
    async fn react(&self, event: WebhookEvent) -> Result<()> {
        let github = self.github().await?;
        tokio::spawn(async move {
            if let Err(error) = github.react(&event).await {
                warn!("no reaction: {error:#}");
            }
        });
        Ok(())
    }
}

/// What marks the answer to a delivery, so that it is posted once.
fn comment_key(delivery: &Delivery) -> String {
    delivery
        .guid
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "")
}
