//! What a command in a thread on GitHub comes to. Admitting one delivery twice, after a crash, acts once.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use chrono::{NaiveTime, TimeDelta, Utc};
use pullwright_github::{
    GitHub,
    webhook::{Command, Source, WebhookEvent},
};
use pullwright_protocol::{
    Actor, Door, IssueRef, Origin, ProofSpec, Purpose,
    Refusal::{Misuse, OutOfTurn},
    Repository, RunId, RunSpec, ThreadOrder,
};
use pullwright_store::{Asker, Delivery, DeliveryKind, Handled, NewDelivery, Run, Store};
use tracing::warn;

use super::{Action, Answer, AppRules, Cap, Decision, Owners, StatusReply, automatic};
use crate::{Fault, Runner};

/// A command that took longer than this to reach us was probably delivered again.
const LATE: TimeDelta = TimeDelta::minutes(1);

/// Stores a delivery, to be admitted later. Returns `false` where it was seen before.
pub async fn receive(store: &Store, guid: &str, event: &WebhookEvent) -> Result<bool> {
    let delivery = NewDelivery {
        guid,
        key: event.key(),
        kind: if event.source == Source::Check {
            DeliveryKind::Checks
        } else {
            DeliveryKind::Command
        },
        thread: &event.place.issue,
        is_urgent: matches!(event.command, Command::Approve | Command::Cancel),
        asked_at: event.at,
        event,
    };
    Ok(store.receive(delivery).await?)
}

/// One delivery, as it is being decided on.
pub struct Case<'a> {
    pub runner: &'a Runner,
    pub rules: &'a AppRules,
    pub github: GitHub,
    pub delivery: Delivery<WebhookEvent>,
}

pub async fn admit(
    runner: &Runner,
    delivery: &Delivery<WebhookEvent>,
    rules: &AppRules,
) -> Result<Decision> {
    let mut case = Case {
        runner,
        rules,
        github: runner.accounts.impatient(&Actor::App).await?,
        delivery: delivery.clone(),
    };
    if !case.is_served().await? {
        let repository = &case.thread().repo;
        warn!(%repository, "not served: its owner is not in PULLWRIGHT_ALLOWED_OWNERS");
        return Ok(Decision::Ignored);
    }
    let turned_away = match delivery.event.command {
        Command::Repair => automatic::aim_repair(&mut case).await?,
        _ => case.check_sender().await,
    };
    if let Some(decision) = turned_away {
        return Ok(decision);
    }
    let error = match case.decide().await {
        Ok(decision) => return Ok(decision),
        Err(error) => error,
    };
    if let Some(cap) = error.downcast_ref() {
        return case.over_cap(*cap).await;
    }
    match Fault::of(&error) {
        Fault::Misuse | Fault::OutOfTurn => Ok(case.answer(Answer::Refused(format!("{error:#}")))),
        _ => Err(error),
    }
}

impl Case<'_> {
    pub fn event(&self) -> &WebhookEvent {
        &self.delivery.event
    }

    pub fn thread(&self) -> &IssueRef {
        &self.event().place.issue
    }

    async fn is_served(&self) -> Result<bool> {
        let owner = self.thread().repo.owner();
        Ok(match &self.rules.owners {
            Owners::AppsOwn => self.github.is_app_owner(owner).await?,
            Owners::Listed(names) => names.iter().any(|name| name.eq_ignore_ascii_case(owner)),
            Owners::All => true,
        })
    }

    /// Finds the runs that wait in this thread under its repository's former name.
    async fn follow_rename(&self) -> Result<()> {
        let store = &self.runner.store;
        let new = &self.thread().repo;
        for old in store.namesakes(self.thread()).await? {
            let present = self.github.default_branch(&old).await;
            if present.is_ok_and(|(name, _)| name == *new) {
                store.rename_repository(&old, new).await?;
            }
        }
        Ok(())
    }

    /// Turns away a sender without write access. A look-up that fails is tried again, and never taken for a no.
    async fn check_sender(&self) -> Option<Decision> {
        match self
            .github
            .can_write(&self.thread().repo, &self.event().sender)
            .await
        {
            Ok(true) => None,
            Ok(false) => Some(Decision::Ignored),
            Err(error) => {
                warn!(
                    error = format!("{error:#}"),
                    tries = self.delivery.tries + 1,
                    "not handled"
                );
                Some(Decision::Postponed)
            }
        }
    }

    async fn decide(&self) -> Result<Decision> {
        let store = &self.runner.store;
        let event = self.event();
        if let Some(run) = store
            .run_caused_by(self.thread(), &self.delivery.guid)
            .await?
        {
            return self.started(run.id).await;
        }
        self.follow_rename().await?;
        let open = store.open_runs(self.thread()).await?;
        match &event.command {
            // An issue that is opened with both the keyword and the label asks once.
            Command::Work(_)
                if matches!(event.source, Source::Opening | Source::Label)
                    && open.iter().any(|run| run.spec.purpose != Purpose::Proof) =>
            {
                Ok(Decision::Ignored)
            }
            Command::Work(_) | Command::Review(_) | Command::Init | Command::Update | Command::Cancel | Command::Retry
                if self.is_overtaken().await? =>
            {
                Ok(self.answer(Answer::Late))
            }
            Command::Work(text) => match self.tell_open_run(&open, text.as_deref()).await? {
                Some(decision) => Ok(decision),
                None => self.start_for_sender(Purpose::Change, text.clone()).await,
            },
            Command::Retry => self.retry(&open).await,
            Command::Review(focus) => self.start_for_sender(Purpose::Review, focus.clone()).await,
            Command::Prove if !event.is_pull => bail!(Misuse(
                "There is no change to prove here. Ask on a pull request.".into()
            )),
            Command::Prove => self.start_for_sender(Purpose::Proof, None).await,
            Command::Update if !event.is_pull => bail!(Misuse(
                "There is no branch to update here. Ask on a pull request.".into()
            )),
            Command::Update => self.start_for_sender(Purpose::Update, None).await,
            Command::Init if event.is_pull => bail!(Misuse(
                "Settings come from the default branch, and not from a pull request. Ask on an issue.".into()
            )),
            Command::Init => self.start_for_sender(Purpose::Init, None).await,
            Command::Approve => self.approve(&open).await,
            Command::Cancel => self.cancel(&open).await,
            Command::Help => Ok(self.answer(Answer::Help)),
            Command::FollowUp => automatic::follow_up(self).await,
            Command::AutoReview => automatic::review(self).await,
            Command::AutoProve => automatic::prove(self).await,
            Command::Repair => automatic::repair(self).await,
        }
    }

    /// Whether GitHub sent it again, and meanwhile its author has typed it anew or changed their mind.
    async fn is_overtaken(&self) -> Result<bool> {
        let at = self.event().at;
        let is_late = self.delivery.received_at - at > LATE;
        Ok(is_late && self.runner.store.has_acted_after(self.thread(), at).await?)
    }

    /// Starts what a person asked for, on the commit that they saw.
    async fn start_for_sender(&self, purpose: Purpose, task: Option<String>) -> Result<Decision> {
        let event = self.event();
        let mut spec = RunSpec {
            task,
            base: event.flags.base.clone(),
            plan_first: event.flags.plan,
            ..self.spec(purpose)?
        };
        spec.overrides.attempts = number("--attempts", &event.flags.attempts)?;
        // A plain comment's payload has no head, and the delivery may be handled days after it was written.
        if event.is_pull && spec.head.is_none() {
            let pull = self.github.pull_facts(self.thread()).await?;
            ensure!(
                pull.fork_pushed_at.is_none_or(|pushed_at| pushed_at <= event.at),
                OutOfTurn(
                    "The fork has had a push since this was written, so nothing was started. Read its \
                     commits, and ask again."
                        .into()
                )
            );
            // What GitHub says of it may lag, and only a fork's commits need pinning.
            spec.head = pull.branch.is_none().then_some(pull.head);
        }
        self.start(spec).await
    }

    /// The spec of a run for this delivery.
    pub fn spec(&self, purpose: Purpose) -> Result<RunSpec> {
        let event = self.event();
        let mut policy = self.rules.policy;
        let mut model = None;
        if purpose == Purpose::Proof {
            // It costs no money, and must not use up the repository's runs for the hour.
            policy.is_capped_hourly = false;
            // It changes nothing, so it need not wait for a change to be approved.
            policy.thread_order = ThreadOrder::AfterWork;
        } else if matches!(purpose, Purpose::Init | Purpose::Update) {
            policy.adds_to_own_pull = false;
            model = self.rules.model.clone().ok();
        } else {
            model = Some(self.rules.model.clone().map_err(Misuse)?);
        }
        policy.is_attended &= purpose != Purpose::Repair;
        // A review changes nothing, so it waits for nobody.
        policy.approved_in_advance |= purpose == Purpose::Review;
        let repository = Repository::Github(self.thread().repo.clone());
        Ok(RunSpec {
            issue: Some(self.thread().clone()),
            purpose,
            frozen_at: Some(event.at),
            head: event.head.clone(),
            sender: Some(event.sender.clone()),
            proof: ProofSpec {
                // A workflow's job is its own check.
                is_posted: self.rules.door == Door::App,
                ..ProofSpec::default()
            },
            ..self.runner.spec(self.rules.door, repository, model, policy)
        })
    }

    pub async fn start(&self, spec: RunSpec) -> Result<Decision> {
        self.carry_out(Action::Start(spec.into())).await
    }

    /// Starts the thread's last run anew.
    async fn retry(&self, open: &[Run]) -> Result<Decision> {
        let runs = self.runner.store.runs_on(self.thread(), 20).await?;
        let is_ours = |run: &Run| run.spec.door == Door::App && run.spec.purpose != Purpose::Proof;
        ensure!(
            !open.iter().any(is_ours),
            OutOfTurn("A run is still open here. Cancel it, and then retry.".into())
        );
        let Some(last) = runs.into_iter().find(is_ours) else {
            bail!(OutOfTurn("No run has failed or was cancelled here.".into()));
        };
        let fresh = self.spec(last.spec.purpose)?;
        let spec = RunSpec {
            model: fresh.model,
            limits: fresh.limits,
            sandbox: fresh.sandbox,
            ..last
                .spec
                .again(Origin::Retry(last.id), fresh.door, fresh.policy)
        };
        self.start(spec).await
    }

    async fn cancel(&self, open: &[Run]) -> Result<Decision> {
        let mut decision = None;
        // The newest first, so that no queued run starts as the one before it ends.
        for run in open {
            decision = Some(self.carry_out(Action::Cancel(run.id.clone())).await?);
        }
        Ok(decision.ok_or(OutOfTurn("There is no run to cancel here.".into()))?)
    }

    pub async fn carry_out(&self, action: Action) -> Result<Decision> {
        let asker = Asker {
            actor: Actor::App,
            cause: Some(self.delivery.guid.clone()),
            key: None,
        };
        match self.runner.carry_out(&asker, action).await? {
            Decision::Started(id) => self.started(id).await,
            decision => Ok(decision),
        }
    }

    /// Gives a run its comment. A review or a proof that nobody asked for appears without one.
    async fn started(&self, id: RunId) -> Result<Decision> {
        if !self.event().command.is_quiet() {
            let reply = StatusReply {
                place: self.event().place.clone(),
                comment: None,
                offer: None,
            };
            self.runner.store.add_reply(&id, &reply).await?;
        }
        Ok(Decision::Started(id))
    }

    /// A cap is said once in a thread, until it could have lifted.
    async fn over_cap(&self, cap: Cap) -> Result<Decision> {
        let since = match cap {
            Cap::DollarsPerDay(_) => Utc::now().date_naive().and_time(NaiveTime::MIN).and_utc(),
            Cap::RunsPerHour(_) => Utc::now() - TimeDelta::hours(1),
        };
        if self
            .runner
            .store
            .has_outcome_since(self.thread(), cap.into(), since)
            .await?
        {
            return Ok(Decision::Ignored);
        }
        Ok(self.answer(Answer::OverCap(cap)))
    }

    /// Nothing is said about a review or a proof that nobody asked for.
    pub fn answer(&self, answer: Answer) -> Decision {
        if !self.event().command.is_quiet() {
            return Decision::Answer(self.event().place.clone(), answer);
        }
        if let Answer::Refused(cause) = answer {
            warn!("no run: {cause}");
        }
        Decision::Ignored
    }
}

impl From<Cap> for Handled {
    fn from(cap: Cap) -> Self {
        match cap {
            Cap::DollarsPerDay(_) => Self::OverCostCap,
            Cap::RunsPerHour(_) => Self::OverRunsCap,
        }
    }
}

/// The value of a comment's flag that takes a number.
pub fn number<T: FromStr<Err = String>>(flag: &str, value: &Option<String>) -> Result<Option<T>> {
    let parsed = value.as_deref().map(str::parse).transpose();
    Ok(parsed.map_err(|cause| Misuse(format!("Mend `{flag}`: {cause}.")))?)
}
