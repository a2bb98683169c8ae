//! One attempt at a run, from taking it to giving it up.

use anyhow::Result;
use pullwright_protocol::{Door, Event, Step};

use super::{Attempt, Ending};
use crate::{
    Misuse, Runner, State, explain,
    store::{Lease, Lost, is_outage},
};

/// How an attempt left its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Done,
    Waiting,
    /// Queued again, since this process is stopping or a person has more to say.
    HandedBack,
    /// It failed, but has a solution, which waits for a person again.
    Setback,
    Failed,
    /// It failed for a fault in the settings.
    Misconfigured,
    Cancelled,
}

impl Runner {
    /// Carries out a run's latest order, until the run ends or waits for a person.
    pub async fn drive(&self, lease: Lease) -> Result<Rest> {
        let mut may_mend = true;
        loop {
            let (run, (sandbox, mirror)) = (self.store.run(lease.id()).await?, Default::default());
            let attempt = Attempt {
                runner: self,
                lease: &lease,
                run,
                sandbox,
                mirror,
            };
            let steps = async {
                let ending = attempt.steps().await;
                // Still under the heartbeat, since both can take a while.
                attempt.close_sandbox().await;
                match ending {
                    Err(error)
                        if std::mem::take(&mut may_mend) && attempt.mend_cache(&error).await? =>
                    {
                        Ok(None)
                    }
                    ending => ending.map(Some),
                }
            };
            let ending = tokio::select! {
                ending = steps => ending,
                () = lease.lost() => Err(Lost.into()),
            };
            if let Some(ending) = ending.transpose() {
                attempt.close_sandbox().await;
                return attempt.conclude(ending).await;
            }
        }
    }
}

impl Attempt<'_> {
    /// Records how the attempt ended, and gives the run up.
    async fn conclude(&self, ending: Result<Ending>) -> Result<Rest> {
        let done = |message, event| vec![Event::status(Step::Done, message), event];
        let can_go_on = matches!(
            ending,
            Ok(Ending::Answered(_)
                | Ending::Waiting {
                    is_finished: true,
                    ..
                })
        );
        let (rest, state, events) = match ending {
            Ok(Ending::Answered(answer)) => {
                let event = Event::Done {
                    branch: None,
                    pr_url: None,
                    review_url: None,
                    answer: Some(answer),
                };
                (
                    Rest::Done,
                    State::Done,
                    done("Answered, with no change", event),
                )
            }
            Ok(Ending::Published { branch, pr_url }) => (
                Rest::Done,
                State::Done,
                done(
                    "Published",
                    Event::Done {
                        branch: Some(branch),
                        pr_url,
                        review_url: None,
                        answer: None,
                    },
                ),
            ),
            Ok(Ending::Reviewed { pr_url, review_url }) => {
                let (pr_url, review_url) = (Some(pr_url), Some(review_url));
                (
                    Rest::Done,
                    State::Done,
                    done(
                        "Reviewed",
                        Event::Done {
                            branch: None,
                            pr_url,
                            review_url,
                            answer: None,
                        },
                    ),
                )
            }
            Ok(Ending::Waiting { reason, .. }) => (
                Rest::Waiting,
                State::Waiting,
                vec![Event::status(Step::WaitingConfirm, reason)],
            ),
            Ok(Ending::HandedBack) => (Rest::HandedBack, State::Queued, vec![Event::Queued]),
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) if self.has_work_to_keep().await? => {
                let work = if self.is_review() {
                    "review"
                } else {
                    "solution"
                };
                let reason = explain(&error)
                    + &format!("\nThe {work} is kept, and waits for approval again.");
                (
                    Rest::Setback,
                    State::Waiting,
                    vec![Event::status(Step::WaitingConfirm, reason)],
                )
            }
            Err(error) => {
                let rest = if error.is::<Misuse>() {
                    Rest::Misconfigured
                } else {
                    Rest::Failed
                };
                (
                    rest,
                    State::Failed,
                    vec![Event::Error {
                        message: explain(&error),
                    }],
                )
            }
        };
        match self.lease.release(state, events, can_go_on).await {
            Ok(State::Queued) => Ok(Rest::HandedBack),
            Err(error) if error.is::<Lost>() => Ok(Rest::Cancelled),
            released => released.map(|_| rest),
        }
    }

    /// The App's reviews wait for nobody, so nobody would come back to one.
    async fn has_work_to_keep(&self) -> Result<bool> {
        let store = &self.runner.store;
        let has_review =
            self.run.request.door != Door::App && store.run(&self.run.id).await?.review.is_some();
        Ok(has_review || store.proposal(&self.run.id).await?.is_some())
    }
}
