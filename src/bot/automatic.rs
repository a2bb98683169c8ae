//! Events on a pull request that may call for a run, though nobody addressed us.

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use pullwright_github::{Check, PullFacts, webhook::Command};
use pullwright_protocol::{Purpose, Request};
use pullwright_run::{
    Misuse, RepoConfig, Run,
    store::{Delivery, Handled},
};
use tracing::warn;

use super::{Bot, commands::request, comment};

const MAX_REPAIRS: usize = 2;
/// For a commit's other checks to end, so that one run sees all that failed.
const MAX_WAIT: TimeDelta = TimeDelta::minutes(30);

/// The delivery is handled again after a pause.
#[derive(Debug, thiserror::Error)]
#[error("other checks are still running")]
pub struct NotYet;

impl Bot {
    pub(super) async fn consider(&self, delivery: &Delivery) -> Result<Handled> {
        let (trigger, store, github) = (&delivery.trigger, &self.runner.store, self.github()?);
        let issue = &trigger.place.issue;
        // Most failed checks are on other people's commits, and those cost no request.
        let pusher = match (&trigger.command, &trigger.head) {
            (Command::Repair, Some(head)) => store.run_that_pushed(head).await?,
            _ => None,
        };
        if trigger.command == Command::Repair && pusher.is_none() {
            return Ok(Handled::Ignored);
        }
        let pull = github.pull_facts(issue).await?;
        let purpose = match (&trigger.command, pusher) {
            _ if !pull.open => return Ok(Handled::Ignored),
            (Command::FollowUp, _)
                if pull.author == github.login().await? || store.has_opened(issue).await? =>
            {
                Purpose::FollowUp
            }
            (Command::AutoReview, _)
                if self
                    .config(delivery, &pull)
                    .await?
                    .is_some_and(|config| config.auto_review == Some(true))
                    && github.can_write(&issue.repo, &pull.author).await? =>
            {
                Purpose::Review
            }
            (Command::Repair, Some(pusher))
                if trigger.head.as_ref() == Some(&pull.head)
                    && self
                        .config(delivery, &pull)
                        .await?
                        .is_some_and(|config| config.repair_ci != Some(false)) =>
            {
                return self.repair(delivery, &pull, &pusher).await;
            }
            _ => return Ok(Handled::Ignored),
        };
        self.admit(delivery, request(trigger, purpose, None), None).await
    }

    async fn repair(&self, delivery: &Delivery, pull: &PullFacts, pusher: &Run) -> Result<Handled> {
        let (trigger, store, github) = (&delivery.trigger, &self.runner.store, self.github()?);
        let issue = &trigger.place.issue;
        let failures = github.failures(&issue.repo, &pull.head, &pull.base).await?;
        if failures.may_grow && Utc::now() - delivery.received_at < MAX_WAIT {
            return Err(NotYet.into());
        }
        let repairs = store.repairs(issue).await?;
        let (log, tried) = match (&failures.new[..], &failures.on_base[..]) {
            ([], []) => return Ok(Handled::Ignored),
            ([], _) => Default::default(),
            (_, _) if repairs.len() < MAX_REPAIRS => {
                // No person has asked for this run, so it reads no more of the thread than the last one did.
                let frozen_at = pusher.request.frozen_at.or(Some(pusher.created_at));
                return self
                    .admit(delivery, Request { frozen_at, ..request(trigger, Purpose::Repair, None) }, None)
                    .await;
            }
            ([first, ..], _) => self.findings(delivery, first, &repairs).await?,
        };
        self.say(delivery, &comment::left_alone(&failures, &log, &tried, &self.options.keyword)?).await
    }

    /// Why `check` failed, and what each repair said that it did.
    async fn findings(
        &self,
        delivery: &Delivery,
        check: &Check,
        repairs: &[Run],
    ) -> Result<(String, Vec<String>)> {
        let report = self.github()?.failure_report(&delivery.trigger.place.issue.repo, check).await?;
        let mut tried = Vec::new();
        for repair in repairs {
            tried.extend(self.runner.store.proposal(&repair.id).await?.map(|it| it.solution.summary));
        }
        Ok((report.text, tried))
    }

    /// `None` where the repository's file is malformed, and its wishes unknown.
    async fn config(&self, delivery: &Delivery, pull: &PullFacts) -> Result<Option<RepoConfig>> {
        match self.runner.config_at(&self.github()?, &delivery.trigger.place.issue.repo, &pull.base).await {
            Err(error) if error.is::<Misuse>() => {
                warn!("{error:#}");
                Ok(None)
            }
            config => config.map(Some),
        }
    }
}
