//! The state machine. Every change of a run's phase is worked out here, by one pure function.

mod input;
#[cfg(test)]
mod tests;

use pullwright_protocol::{
    Approval, Awaited, End, Event, LimitSettings, Order, Phase, Publication, Revision, RunSpec,
    SandboxKind, Stage, Step, Wait, Waiting,
};
use pullwright_store::{Handover, Transition};

pub use self::input::{Input, Misfit};

/// The phase in which a run begins.
pub fn start(spec: &RunSpec) -> Transition {
    let order = Order {
        approved: spec.policy.approved_in_advance,
        ..Order::default()
    };
    enqueue(
        Stage::Preparing {
            order,
            revision: None,
        },
        vec![Event::Queued],
    )
}

/// The phase that follows from `input`, and the events that tell of it.
pub fn transition(phase: &Phase, input: Input) -> Result<Transition, Misfit> {
    match (phase, input) {
        (Phase::Waiting { on, .. }, Input::Approve(approval)) => match on {
            Wait::Resume(_) | Wait::Plan(_) => Err(Misfit::NothingToApprove),
            Wait::Solution | Wait::Review | Wait::Answer(_) => {
                Ok(enqueue(publishing(*approval), Vec::new()))
            }
        },
        (Phase::Waiting { on, .. }, Input::Revise(revision, order)) => revise(on, revision, order),
        (_, Input::Approve(_) | Input::Revise(..)) => Err(Misfit::NotWaiting),

        (_, Input::Guide(content)) if phase.stage().is_some() && !phase.is_publishing() => {
            Ok(Transition {
                phase: phase.clone(),
                handover: Handover::Keep,
                events: vec![Event::Guidance { content }],
            })
        }
        (_, Input::Guide(_)) => Err(Misfit::NotListening),

        (
            Phase::Queued { .. } | Phase::Running { .. },
            Input::Resume {
                owner_lives: true, ..
            },
        ) => Err(Misfit::OwnerLives),
        (
            Phase::Queued { stage, .. }
            | Phase::Running { stage, .. }
            | Phase::Waiting {
                on: Wait::Resume(stage),
                ..
            },
            Input::Resume {
                limits, sandbox, ..
            },
        ) => Ok(enqueue(
            with_terms(stage.clone(), limits, sandbox),
            vec![Event::Queued],
        )),
        (_, Input::Resume { .. }) => Err(Misfit::NotInterrupted),

        (Phase::Ended(_), Input::Cancel { .. }) => Err(Misfit::AlreadyEnded),
        (
            Phase::Running {
                stage: Stage::Publishing(_),
                ..
            },
            Input::Cancel { owner_lives: true },
        ) => Err(Misfit::TooLateToCancel),
        (_, Input::Cancel { .. }) => Ok(end(End::Cancelled, vec![Event::Cancelled])),

        (Phase::Queued { stage, crashes }, Input::Take) => Ok(Transition {
            phase: Phase::Running {
                stage: stage.clone(),
                crashes: *crashes,
            },
            handover: Handover::Take,
            events: Vec::new(),
        }),
        (Phase::Running { stage, crashes }, Input::HandBack) => {
            Ok(requeue(stage, *crashes, vec![Event::Queued]))
        }
        (Phase::Running { stage, crashes }, Input::Crash) => {
            Ok(requeue(stage, crashes + 1, vec![Event::Queued]))
        }
        (Phase::Running { stage, .. }, input) => advance(stage, input),
        _ => Err(Misfit::Stale),
    }
}

/// Sends a waiting run back to work.
fn revise(on: &Wait, revision: Revision, order: Order) -> Result<Transition, Misfit> {
    let is_approval = revision == Revision::PlanApproved {};
    if is_approval && !matches!(on, Wait::Plan(_)) {
        return Err(Misfit::NothingToApprove);
    }
    let order = match on {
        Wait::Plan(unfulfilled) | Wait::Answer(unfulfilled) => order.or(*unfulfilled),
        _ => order,
    };
    let said = revision.text().map(|text| Event::Guidance {
        content: text.into(),
    });
    let mut events = Vec::from_iter(said);
    events.push(Event::Queued);
    let revision = Some(revision);
    Ok(enqueue(Stage::Preparing { order, revision }, events))
}

/// The transitions that the pipeline makes, from the stage that it has just carried out.
fn advance(stage: &Stage, input: Input) -> Result<Transition, Misfit> {
    use Stage::{Approving, Attempting, Preparing, Proving, Publishing, Working};
    Ok(match (stage, input) {
        (Preparing { order, .. }, Input::Prepared) => run(Working(*order)),
        (Preparing { order, .. }, Input::Forked) => run(Attempting(*order)),
        (Preparing { order, .. } | Proving(order), Input::Located) => run(Proving(*order)),
        // Settings that were inferred need no model.
        (Preparing { order, .. }, Input::Proposed) => run(Approving(*order)),
        (Preparing { .. }, Input::Needless(reason)) => answered(reason),

        (Preparing { .. } | Attempting(_) | Working(_), Input::Progressed) => run(stage.clone()),
        (Working(order), Input::Worked) => run(Proving(*order)),

        (Proving(order), Input::Repair) => run(Working(*order)),
        // After a lasting fault, work that was cut short is proposed as it is.
        (Proving(order) | Working(order) | Attempting(order), Input::Proposed) => {
            run(Approving(*order))
        }
        (Proving(order), Input::Unchanged) => run(Approving(Order {
            approved: false,
            ..*order
        })),
        (Proving(_), Input::Measured(proof)) => Transition {
            events: vec![Event::Proof(proof)],
            ..run(publishing(Approval::default()))
        },
        (Proving(_) | Attempting(_), Input::Answered(answer)) => answered(answer),
        (Proving(_) | Attempting(_), Input::Asked(question)) => {
            let mut next = wait(
                stage,
                Waiting::on(Awaited::Answer),
                "Waiting for an answer.",
            );
            next.events.insert(0, question.into());
            next
        }
        (Proving(_), Input::Planned) => wait(
            stage,
            Waiting::on(Awaited::Plan),
            "Waiting for approval of the plan.",
        ),
        (Proving(order) | Attempting(order) | Approving(order), Input::Guided) => {
            run(Working(*order))
        }

        (Approving(order), Input::Judged { holds, .. }) if order.approved && holds.is_empty() => {
            Transition {
                events: vec![Event::Status {
                    step: Step::WaitingConfirm,
                    message: "Approved in advance".into(),
                    waiting: None,
                    approved_in_advance: true,
                }],
                ..run(publishing(Approval::default()))
            }
        }
        (Approving(_), Input::Judged { on, holds, .. }) => {
            let message = format!("Waiting for approval. {}", holds.join(" "));
            let waiting = Waiting {
                on,
                reasons: holds,
                after_fault: false,
            };
            wait(stage, waiting, message.trim())
        }

        (Publishing(so_far), Input::Pushed(pushed)) => run(Publishing(Box::new(Publication {
            pushed: Some(pushed),
            ..*so_far.clone()
        }))),
        (Publishing(so_far), Input::PullReady(url)) => run(Publishing(Box::new(Publication {
            pr_url: Some(url),
            ..*so_far.clone()
        }))),
        (Publishing(done), Input::Published) => {
            let event = Event::Done {
                branch: done.pushed.as_ref().map(|pushed| pushed.branch.clone()),
                pr_url: done.pr_url.clone(),
                review_url: None,
                answer: None,
            };
            end(
                End::Published,
                vec![Event::status(Step::Done, "Published"), event],
            )
        }
        (Publishing(_), Input::ReviewPosted { pr_url, review_url }) => {
            let event = Event::Done {
                branch: None,
                pr_url: Some(pr_url),
                review_url: Some(review_url),
                answer: None,
            };
            end(
                End::Published,
                vec![Event::status(Step::Done, "Reviewed"), event],
            )
        }
        (Publishing(_), Input::ProofDelivered(headline)) => {
            let events = vec![Event::status(Step::Done, "Tested"), done_with(headline)];
            end(End::Published, events)
        }

        (
            _,
            Input::Failed {
                cause,
                kept: Some(on),
                ..
            },
        ) => {
            let message = match on {
                Awaited::Solution => {
                    format!("{cause}\nThe solution is kept, and waits for approval again.")
                }
                Awaited::Review => {
                    format!("{cause}\nThe review is kept, and waits for approval again.")
                }
                Awaited::Plan => {
                    format!("{cause}\nThe plan is kept, and waits for approval again.")
                }
                Awaited::Answer | Awaited::Resume => {
                    format!("{cause}\nThe work so far is kept, and can go on once that is mended.")
                }
            };
            let waiting = Waiting {
                on,
                reasons: vec![message.clone()],
                after_fault: true,
            };
            wait(stage, waiting, &message)
        }
        (
            _,
            Input::Failed {
                cause, is_misuse, ..
            },
        ) => {
            let how = if is_misuse {
                End::Misconfigured
            } else {
                End::Failed
            };
            end(how, vec![Event::Error { message: cause }])
        }
        _ => return Err(Misfit::Stale),
    })
}

fn publishing(approval: Approval) -> Stage {
    Stage::Publishing(Box::new(Publication {
        approval,
        ..Publication::default()
    }))
}

/// `stage`, with the limits and the sandbox that a person has now given.
fn with_terms(mut stage: Stage, limits: LimitSettings, sandbox: Option<SandboxKind>) -> Stage {
    if let Stage::Preparing { order, .. }
    | Stage::Attempting(order)
    | Stage::Working(order)
    | Stage::Proving(order)
    | Stage::Approving(order) = &mut stage
    {
        order.limits = limits.or(order.limits);
        order.sandbox = sandbox.or(order.sandbox);
    }
    stage
}

fn enqueue(stage: Stage, events: Vec<Event>) -> Transition {
    Transition {
        phase: Phase::Queued { stage, crashes: 0 },
        handover: Handover::Enqueue,
        events,
    }
}

fn requeue(stage: &Stage, crashes: u32, events: Vec<Event>) -> Transition {
    Transition {
        phase: Phase::Queued {
            stage: stage.clone(),
            crashes,
        },
        handover: Handover::Requeue,
        events,
    }
}

/// The owner goes on with `stage`. That is progress, so earlier crashes no longer count.
fn run(stage: Stage) -> Transition {
    Transition {
        phase: Phase::Running { stage, crashes: 0 },
        handover: Handover::Keep,
        events: Vec::new(),
    }
}

/// The run leaves `stage`, to wait for a person.
fn wait(stage: &Stage, waiting: Waiting, message: &str) -> Transition {
    let on = match waiting.on {
        Awaited::Solution => Wait::Solution,
        Awaited::Review => Wait::Review,
        Awaited::Plan => Wait::Plan(stage.order().unwrap_or_default()),
        Awaited::Answer => Wait::Answer(stage.order().unwrap_or_default()),
        Awaited::Resume => Wait::Resume(stage.clone()),
    };
    Transition {
        phase: Phase::Waiting {
            on,
            after_fault: waiting.after_fault,
        },
        handover: Handover::Release,
        events: vec![Event::Status {
            step: Step::WaitingConfirm,
            message: message.into(),
            waiting: Some(waiting),
            approved_in_advance: false,
        }],
    }
}

fn answered(answer: String) -> Transition {
    let status = Event::status(Step::Done, "Answered, with no change");
    end(End::Answered, vec![status, done_with(answer)])
}

/// The last event of a run that ends with words.
fn done_with(answer: String) -> Event {
    Event::Done {
        branch: None,
        pr_url: None,
        review_url: None,
        answer: Some(answer),
    }
}

fn end(how: End, events: Vec<Event>) -> Transition {
    Transition {
        phase: Phase::Ended(how),
        handover: Handover::Release,
        events,
    }
}
