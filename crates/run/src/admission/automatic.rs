//! Events on a pull request that may call for a run, though nobody addressed us.

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use pullwright_github::{Place, PullFacts};
use pullwright_protocol::{Purpose, RepoConfig, State};
use tracing::warn;

use super::{Answer, Decision, LeftAlone, thread::Case};
use crate::Fault;

/// How many runs may try to mend one pull request's checks.
const MAX_REPAIRS: usize = 2;
/// How long a failed check waits for the commit's others, so that one run sees all that failed.
const MAX_WAIT: TimeDelta = TimeDelta::minutes(30);

/// Takes up requested changes, on a pull request that we opened.
pub async fn follow_up(case: &Case<'_>) -> Result<Decision> {
    let pull = case.github.pull_facts(case.thread()).await?;
    let is_ours = pull.author == case.github.login().await?
        || case.runner.store.has_opened(case.thread()).await?;
    if !pull.open || !is_ours {
        return Ok(Decision::Ignored);
    }
    case.start(case.spec(Purpose::FollowUp)?).await
}

/// Whether the event is about the pull request's present head.
async fn is_on_head(case: &Case<'_>, pull: &PullFacts) -> Result<bool> {
    match &case.event().head {
        Some(commit) => case.github.is_head(&case.thread().repo, pull, commit).await,
        None => Ok(false),
    }
}

/// Reviews a pull request from someone with write access, where the repository asks for that.
pub async fn review(case: &Case<'_>) -> Result<Decision> {
    let pull = case.github.pull_facts(case.thread()).await?;
    start_if_wanted(case, &pull, Purpose::Review, |config| config.auto_review).await
}

/// Proves the head of such a pull request, unless a later push has replaced it.
pub async fn prove(case: &Case<'_>) -> Result<Decision> {
    let pull = case.github.pull_facts(case.thread()).await?;
    if !is_on_head(case, &pull).await? {
        return Ok(Decision::Ignored);
    }
    start_if_wanted(case, &pull, Purpose::Proof, |config| config.auto_prove).await
}

async fn start_if_wanted(
    case: &Case<'_>,
    pull: &PullFacts,
    purpose: Purpose,
    setting: fn(RepoConfig) -> Option<bool>,
) -> Result<Decision> {
    let is_wanted = pull.open && config(case, pull).await?.and_then(setting) == Some(true);
    if !is_wanted
        || !case
            .github
            .can_write(&case.thread().repo, &pull.author)
            .await?
    {
        return Ok(Decision::Ignored);
    }
    case.start(case.spec(purpose)?).await
}

/// Points a failed check at the pull request to which we pushed its commit, or else turns it away.
///
/// Anyone can open another pull request with our commit in it, so the one that GitHub names does not count.
pub async fn aim_repair(case: &mut Case<'_>) -> Result<Option<Decision>> {
    let pusher = match &case.event().head {
        Some(head) => case.runner.store.run_that_pushed(head).await?,
        None => None,
    };
    let Some(pusher) = pusher else {
        return Ok(Some(Decision::Ignored));
    };
    let Some(issue) = pusher.pull.clone() else {
        let may_still_open_one = pusher.state() == State::Working;
        return Ok(Some(if may_still_open_one {
            Decision::Postponed
        } else {
            Decision::Ignored
        }));
    };
    // No person has asked for this run, so it reads no more of the thread than the last one did.
    let at = pusher.spec.frozen_at.unwrap_or(pusher.created_at);
    let event = &mut case.delivery.event;
    event.at = at;
    event.place = Place {
        issue,
        review_thread: None,
        since: at,
    };
    Ok(None)
}

/// Mends the checks that fail on our latest commit, or says why they are left alone.
pub async fn repair(case: &Case<'_>) -> Result<Decision> {
    let thread = case.thread();
    let mut pull = case.github.pull_facts(thread).await?;
    let is_latest = pull.open && is_on_head(case, &pull).await?;
    pull.head = case.event().head.clone().unwrap_or(pull.head);
    if !is_latest
        || config(case, &pull)
            .await?
            .is_none_or(|config| config.repair_ci == Some(false))
    {
        return Ok(Decision::Ignored);
    }
    let failures = case
        .github
        .failures(&thread.repo, &pull.head, &pull.base)
        .await?;
    if failures.may_grow && Utc::now() - case.delivery.received_at < MAX_WAIT {
        return Ok(Decision::Postponed);
    }
    if failures.new.is_empty() && failures.on_base.is_empty() {
        return Ok(Decision::Ignored);
    }

    let mut log = String::new();
    let mut tried = Vec::new();
    if let Some(first) = failures.new.first() {
        let store = &case.runner.store;
        let repairs = store.repairs(thread).await?;
        if repairs.len() < MAX_REPAIRS {
            return case.start(case.spec(Purpose::Repair)?).await;
        }
        log = case.github.failure_report(&thread.repo, first).await?.text;
        for repair in repairs {
            if let Some(proposal) = store.proposal(&repair.id).await? {
                tried.push(proposal.solution.summary);
            }
        }
    }
    let commit = pull.head;
    Ok(case.answer(Answer::LeftAlone(Box::new(LeftAlone {
        commit,
        failures,
        log,
        tried,
    }))))
}

/// The repository's settings. `None` where its file is malformed, and its wishes are unknown.
async fn config(case: &Case<'_>, pull: &PullFacts) -> Result<Option<RepoConfig>> {
    match case
        .runner
        .config_at(&case.github, &case.thread().repo, &pull.base)
        .await
    {
        Ok(config) => Ok(Some(config)),
        Err(error) if Fault::of(&error) == Fault::Misuse => {
            warn!("{error:#}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
