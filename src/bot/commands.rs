//! What a trigger does. Handling one twice, after a crash, acts once.

use anyhow::{Context, Result, anyhow, bail};
use chrono::{DateTime, NaiveTime, TimeDelta, Utc};
use pullwright_github::{
    outbound,
    webhook::{Command, Source, WebhookEvent},
};
use pullwright_protocol::{Actor, Approval, Door, Purpose, RepoName, Repository, Request, RunId};
use pullwright_run::{
    Asker, Misuse, OutOfTurn, Run, State,
    store::{Delivery, Handled},
};
use tracing::warn;

use super::{Bot, comment};

const LATE: TimeDelta = TimeDelta::minutes(1);

impl Bot {
    pub(super) async fn handle(&self, delivery: &Delivery) -> Result<Handled> {
        let trigger = &delivery.trigger;
        if trigger.command == Command::Repair {
            let Some(aimed) = self.aim_repair(delivery).await? else {
                return Ok(Handled::Ignored);
            };
            return self.act(&aimed).await;
        }
        let can_write = self
            .github()?
            .can_write(&trigger.place.issue.repo, &trigger.sender)
            .await;
        // As a plain error, no failure of the look-up counts as lasting: it is tried until it succeeds.
        match can_write.map_err(|error| anyhow!("{error:#}"))? {
            true => self.act(delivery).await,
            false => Ok(Handled::Ignored),
        }
    }

    async fn act(&self, delivery: &Delivery) -> Result<Handled> {
        let (trigger, store) = (&delivery.trigger, &self.runner.store);
        let issue = &trigger.place.issue;
        if let Some(run) = store.run_caused_by(issue, &delivery.guid).await? {
            return self
                .follow(&run.id, trigger)
                .await
                .and(Ok(Handled::Started));
        }
        let open = store.open_runs(issue).await?;
        let acted = match &trigger.command {
            // An issue opened with both the keyword and the label asks once.
            Command::Work(_)
                if matches!(trigger.source, Source::Opening | Source::Label)
                    && !open.is_empty() =>
            {
                return Ok(Handled::Ignored);
            }
            // GitHub sent it again, and meanwhile its author has typed it anew or changed their mind.
            Command::Work(_) | Command::Review(_) | Command::Cancel
                if delivery.received_at - trigger.at > LATE
                    && store.is_overtaken(trigger).await? =>
            {
                self.say(delivery, &comment::late(trigger))
                    .await
                    .and(Ok(Handled::Ignored))
            }
            Command::Work(text) => {
                self.work(delivery, Purpose::Change, text.as_deref(), waiting(&open))
                    .await
            }
            Command::Review(focus) => {
                self.work(delivery, Purpose::Review, focus.as_deref(), None)
                    .await
            }
            Command::FollowUp => self.follow_up(delivery).await,
            Command::AutoReview => self.auto_review(delivery).await,
            Command::Repair => self.repair(delivery).await,
            Command::Approve => self.approve(delivery, &open).await,
            Command::Cancel => self.cancel(&open).await,
            Command::Help => {
                self.say(delivery, &comment::help(&self.options.keyword)?)
                    .await
            }
        };
        let outcome = match acted {
            Err(error) if error.is::<Misuse>() || error.is::<OutOfTurn>() => {
                self.say(delivery, &outbound::markdown(&format!("{error:#}")))
                    .await?
            }
            acted => acted?,
        };
        if matches!(outcome, Handled::Started | Handled::Answered) {
            let (github, trigger) = (self.github()?, trigger.clone());
            // A courtesy, which nothing should wait for.
            tokio::spawn(async move {
                github
                    .react(&trigger)
                    .await
                    .inspect_err(|error| warn!("no reaction: {error:#}"))
            });
        }
        Ok(outcome)
    }

    async fn work(
        &self,
        delivery: &Delivery,
        purpose: Purpose,
        text: Option<&str>,
        revised: Option<&Run>,
    ) -> Result<Handled> {
        let (trigger, mut request) = (&delivery.trigger, request(&delivery.trigger, purpose, text));
        if trigger.is_pull && request.head.is_none() {
            request.head = Some(self.github()?.pull_facts(&trigger.place.issue).await?.head);
        }
        self.admit(delivery, request, revised).await
    }

    /// Within the caps, starts a run, or has the one that waits revised.
    pub(super) async fn admit(
        &self,
        delivery: &Delivery,
        request: Request,
        revised: Option<&Run>,
    ) -> Result<Handled> {
        let (trigger, store) = (&delivery.trigger, &self.runner.store);
        let issue = &trigger.place.issue;
        let admitting = self.admitting.lock().await;
        if let Some((outcome, since, message)) = self.reached_cap(&issue.repo).await? {
            drop(admitting);
            if trigger.command == Command::AutoReview
                || store.has_outcome_since(issue, outcome, since).await?
            {
                return Ok(Handled::Ignored);
            }
            return self
                .say(
                    delivery,
                    &format!("{message} Nothing was started: ask again later."),
                )
                .await
                .and(Ok(outcome));
        }
        // A review changes nothing, so it waits for nobody.
        let approved = self.options.approves_in_advance || request.purpose == Purpose::Review;
        let id = if let Some(run) = revised {
            self.runner
                .revise(
                    &run.id,
                    request.task.as_deref().unwrap_or("Go on."),
                    approved,
                    &asker(delivery),
                )
                .await?;
            run.id.clone()
        } else {
            self.runner
                .start(
                    &request,
                    self.model.clone().map_err(Misuse)?,
                    approved,
                    &asker(delivery),
                )
                .await?
        };
        self.follow(&id, trigger).await?;
        store.settle(&delivery.guid, Handled::Started).await?;
        drop(admitting);

        let shown_in = store
            .reply(&id)
            .await?
            .map(|reply| reply.place.review_thread);
        if trigger.place.review_thread.is_some()
            && shown_in.is_some_and(|thread| thread != trigger.place.review_thread)
        {
            self.say(
                delivery,
                "Revising the change that was waiting. Its comment will show the result.",
            )
            .await?;
        }
        Ok(Handled::Started)
    }

    /// Gives a run its comment. A review that nobody asked for appears without one.
    async fn follow(&self, id: &RunId, trigger: &WebhookEvent) -> Result<()> {
        if trigger.command == Command::AutoReview {
            return Ok(());
        }
        self.runner.store.add_reply(id, &trigger.place).await
    }

    /// With the time since which it counts as said: a cap is said once in a thread.
    async fn reached_cap(
        &self,
        repo: &RepoName,
    ) -> Result<Option<(Handled, DateTime<Utc>, String)>> {
        if let Some(message) = self.runner.daily_cap_reached().await? {
            return Ok(Some((
                Handled::OverCostCap,
                Utc::now().date_naive().and_time(NaiveTime::MIN).and_utc(),
                message,
            )));
        }
        let runs = self.options.runs_per_hour;
        let message = format!(
            "This repository has reached its cap of {runs} runs an hour (PULLWRIGHT_MAX_RUNS_PER_HOUR)."
        );
        let is_reached = self.runner.store.started_in_last_hour(repo).await? >= runs.into();
        Ok(is_reached.then(|| {
            (
                Handled::OverRunsCap,
                Utc::now() - TimeDelta::hours(1),
                message,
            )
        }))
    }

    /// An approval is for the tree that the comment showed when the approval was written.
    async fn approve(&self, delivery: &Delivery, open: &[Run]) -> Result<Handled> {
        let store = &self.runner.store;
        let Some(run) = waiting(open) else {
            bail!(OutOfTurn("No change is waiting for approval here.".into()));
        };
        let tree = store
            .proposal(&run.id)
            .await?
            .map(|proposal| proposal.solution.tree);
        let reply = store
            .reply(&run.id)
            .await?
            .context("The run has no comment.")?;
        match reply
            .offer
            .as_ref()
            .filter(|offer| Some(&offer.tree) == tree.as_ref())
        {
            Some(offer)
                if offer.shown_at <= delivery.trigger.at
                    && offer.proposed_at <= delivery.received_at => {}
            None if store.stale_replies().await?.contains(&run.id) => {
                bail!("The run's comment is still catching up.")
            }
            _ => {
                // GitHub may have refused the edit that would have shown it.
                store.save_reply(&run.id, 0, &reply).await?;
                bail!(OutOfTurn(
                    "The change was not yet shown when this was written. Read it, and approve again.".into()
                ))
            }
        }
        self.runner
            .approve(
                &run.id,
                Approval {
                    tree,
                    ..Approval::default()
                },
                &asker(delivery),
            )
            .await?;
        Ok(Handled::Answered)
    }

    async fn cancel(&self, open: &[Run]) -> Result<Handled> {
        if open.is_empty() {
            bail!(OutOfTurn("There is no run to cancel here.".into()));
        }
        // The newest first, so that no queued run starts as the one before it ends.
        for run in open {
            self.runner.store.cancel(&run.id).await?;
        }
        Ok(Handled::Answered)
    }

    async fn say(&self, delivery: &Delivery, text: &str) -> Result<Handled> {
        if delivery.trigger.command == Command::AutoReview {
            warn!("no review: {text}");
            return Ok(Handled::Ignored);
        }
        let key = delivery
            .guid
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "");
        self.github()?
            .post_comment(&delivery.trigger.place, &key, text)
            .await?;
        Ok(Handled::Answered)
    }
}

pub(super) fn request(trigger: &WebhookEvent, purpose: Purpose, text: Option<&str>) -> Request {
    let issue = &trigger.place.issue;
    let request = Request::new(
        Door::App,
        Repository::Github(issue.repo.clone()),
        Some(issue.clone()),
        text.map(Into::into),
    );
    Request {
        frozen_at: Some(trigger.at),
        head: trigger.head.clone(),
        purpose,
        sender: Some(trigger.sender.clone()),
        ..request
    }
}

fn asker(delivery: &Delivery) -> Asker {
    Asker {
        actor: Actor::App,
        cause: Some(delivery.guid.clone()),
    }
}

/// A run from the page or a terminal is its own starter's to finish.
fn waiting(open: &[Run]) -> Option<&Run> {
    open.iter()
        .find(|run| run.state == State::Waiting && run.request.door == Door::App)
}
