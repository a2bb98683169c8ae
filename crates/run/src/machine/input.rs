//! What can happen to a run, and why that may not fit.

use pullwright_protocol::{
    Approval, Awaited, LimitSettings, Order, Proof, Pushed, Question, Revision, SandboxKind,
};

/// Something that happens to a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    // From a person.
    Approve(Box<Approval>),
    Revise(Revision, Order),
    Guide(String),
    /// The limits and the sandbox, where given, replace those that the work had.
    Resume {
        owner_lives: bool,
        limits: LimitSettings,
        sandbox: Option<SandboxKind>,
    },
    Cancel {
        owner_lives: bool,
    },

    // From a worker.
    Take,
    /// Its owner is stopping.
    HandBack,
    /// Its owner has died.
    Crash,

    // From the pipeline.
    Prepared,
    /// The same, with several candidates.
    Forked,
    /// A change is at hand, and needs no work before it is proved: someone else's, a clean merge, or one on a new base.
    Located,
    /// That change has its proof, which is all that was asked for.
    Measured(Box<Proof>),
    /// There is nothing to do, for this reason.
    Needless(String),
    /// A turn or another part of the stage was finished, so earlier crashes were not this run's doing.
    Progressed,
    Worked,
    /// The proof failed, and goes back to the model.
    Repair,
    /// A solution or a review is stored.
    Proposed,
    /// A revision got words and no change. Those approve nothing.
    Unchanged,
    Asked(Question),
    /// A plan is stored.
    Planned,
    /// The model replied, and changed no file.
    Answered(String),
    /// The rules for approval were applied. `holds` is what they found against it.
    Judged {
        on: Awaited,
        holds: Vec<String>,
        is_finished: bool,
    },
    /// A person's guidance came after the model's last turn.
    Guided,
    Pushed(Pushed),
    /// The pull request at this URL has the pushed commit.
    PullReady(String),
    Published,
    ReviewPosted {
        pr_url: String,
        review_url: String,
    },
    /// The proof is where it was asked for. This is its first line.
    ProofDelivered(String),
    /// A lasting fault. `kept` is what a person can still come back to.
    Failed {
        cause: String,
        is_misuse: bool,
        kept: Option<Awaited>,
    },
}

impl Input {
    /// Whether guidance that the model has not heard comes first, so that this becomes [`Self::Guided`].
    ///
    /// It does only where an engine is sure to hear it next. Otherwise the run would go round without end.
    pub fn yields_to_guidance(&self) -> bool {
        matches!(
            self,
            Self::Answered(_)
                | Self::Asked(_)
                | Self::Planned
                | Self::Judged {
                    is_finished: true,
                    ..
                }
        )
    }
}

/// Why an input does not fit a phase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Misfit {
    NotWaiting,
    /// It has no solution, or no plan, to approve.
    NothingToApprove,
    /// It has no next turn in which to hear guidance.
    NotListening,
    NotInterrupted,
    OwnerLives,
    TooLateToCancel,
    AlreadyEnded,
    /// A worker's or the pipeline's input, for a run that has moved on.
    Stale,
}
