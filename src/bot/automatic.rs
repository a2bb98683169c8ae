//! Events on a pull request that may call for a run, though nobody addressed us.

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use pullwright_github::{Check, Place, PullFacts, webhook::WebhookEvent};
use pullwright_protocol::Purpose;
use pullwright_run::{
    Misuse, RepoConfig, Run, State,
    store::{Delivery, Handled},
};
use tracing::warn;

use super::{Bot, commands::request, comment};

const MAX_REPAIRS: usize = 2;
/// For a commit's other checks to end, so that one run sees all that failed.
const MAX_WAIT: TimeDelta = TimeDelta::minutes(30);

/// The delivery is handled again after a pause.
#[derive(Debug, thiserror::Error)]
#[error("it is too early to tell")]
pub struct NotYet;

impl Bot {
    /// Requested changes on a pull request that we opened.
    pub(super) async fn follow_up(&self, delivery: &Delivery) -> Result<Handled> {
        let (github, issue) = (self.github()?, &delivery.trigger.place.issue);
        let pull = github.pull_facts(issue).await?;
        let is_ours =
            pull.author == github.login().await? || self.runner.store.has_opened(issue).await?;
        if !pull.open || !is_ours {
            return Ok(Handled::Ignored);
        }
        self.admit(
            delivery,
            request(&delivery.trigger, Purpose::FollowUp, None),
            None,
        )
        .await
    }

    pub(super) async fn auto_review(&self, delivery: &Delivery) -> Result<Handled> {
        let (github, issue) = (self.github()?, &delivery.trigger.place.issue);
        let pull = github.pull_facts(issue).await?;
        let is_wanted = self
            .config(delivery, &pull)
            .await?
            .is_some_and(|it| it.auto_review == Some(true));
        if !pull.open || !is_wanted || !github.can_write(&issue.repo, &pull.author).await? {
            return Ok(Handled::Ignored);
        }
        self.admit(
            delivery,
            request(&delivery.trigger, Purpose::Review, None),
            None,
        )
        .await
    }

    /// Anyone can open another pull request with our commit in it, so the one that GitHub names does not count.
    /// `None` where the commit is not ours, as most are not.
    pub(super) async fn aim_repair(&self, delivery: &Delivery) -> Result<Option<Delivery>> {
        let Some(head) = &delivery.trigger.head else {
            return Ok(None);
        };
        let Some(pusher) = self.runner.store.run_that_pushed(head).await? else {
            return Ok(None);
        };
        let Some(issue) = pusher.pull else {
            return if pusher.state == State::Working {
                Err(NotYet.into())
            } else {
                Ok(None)
            };
        };
        // No person has asked for this run, so it reads no more of the thread than the last one did.
        let at = pusher.request.frozen_at.unwrap_or(pusher.created_at);
        let trigger = WebhookEvent {
            place: Place {
                issue,
                review_thread: None,
                since: at,
            },
            at,
            ..delivery.trigger.clone()
        };
        Ok(Some(Delivery {
            trigger,
            guid: delivery.guid.clone(),
            ..*delivery
        }))
    }

    pub(super) async fn repair(&self, delivery: &Delivery) -> Result<Handled> {
        let (trigger, github) = (&delivery.trigger, self.github()?);
        let issue = &trigger.place.issue;
        let pull = github.pull_facts(issue).await?;
        let is_latest = pull.open && trigger.head.as_ref() == Some(&pull.head);
        if !is_latest
            || self
                .config(delivery, &pull)
                .await?
                .is_none_or(|it| it.repair_ci == Some(false))
        {
            return Ok(Handled::Ignored);
        }
        let failures = github.failures(&issue.repo, &pull.head, &pull.base).await?;
        if failures.may_grow && Utc::now() - delivery.received_at < MAX_WAIT {
            return Err(NotYet.into());
        }
        let repairs = self.runner.store.repairs(issue).await?;
        let (log, tried) = match &failures.new[..] {
            [] if failures.on_base.is_empty() => return Ok(Handled::Ignored),
            [] => Default::default(),
            _ if repairs.len() < MAX_REPAIRS => {
                return self
                    .admit(delivery, request(trigger, Purpose::Repair, None), None)
                    .await;
            }
            [first, ..] => self.findings(delivery, first, &repairs).await?,
        };
        // Each of the two things is said once for a commit.
        let key = format!(
            "{}{}",
            pull.head,
            if failures.new.is_empty() {
                "base"
            } else {
                "still"
            }
        );
        let text = comment::left_alone(&failures, &log, &tried, &self.options.keyword)?;
        github
            .post_comment(&trigger.place, &key, &text)
            .await
            .and(Ok(Handled::Answered))
    }

    /// Why `check` failed, and what each repair said that it did.
    async fn findings(
        &self,
        delivery: &Delivery,
        check: &Check,
        repairs: &[Run],
    ) -> Result<(String, Vec<String>)> {
        let report = self
            .github()?
            .failure_report(&delivery.trigger.place.issue.repo, check)
            .await?;
        let mut tried = Vec::new();
        for repair in repairs {
            tried.extend(
                self.runner
                    .store
                    .proposal(&repair.id)
                    .await?
                    .map(|it| it.solution.summary),
            );
        }
        Ok((report.text, tried))
    }

    /// `None` where the repository's file is malformed, and its wishes unknown.
    async fn config(&self, delivery: &Delivery, pull: &PullFacts) -> Result<Option<RepoConfig>> {
        match self
            .runner
            .config_at(
                &self.github()?,
                &delivery.trigger.place.issue.repo,
                &pull.base,
            )
            .await
        {
            Err(error) if error.is::<Misuse>() => {
                warn!("{error:#}");
                Ok(None)
            }
            config => config.map(Some),
        }
    }
}
