//! What doors, runs and their views say to each other, and what the store keeps of it. No I/O.

pub mod api;
mod approval;
mod attempt;
mod base;
mod colours;
mod demands;
mod event;
mod ids;
mod image;
mod model;
mod phase;
pub mod picture;
mod proof;
mod refusal;
mod repo_config;
mod review;
mod settings_file;
mod solution;
mod spec;
mod submission;
#[cfg(test)]
mod typescript;
mod words;

pub use approval::{Approval, Identity, Signing};
pub use attempt::{Attempt, AttemptCount, AttemptId, AttemptSolution};
pub use base::{Base, Branch, Destination, InstructionFile, Pin, Toolchain};
pub use colours::without_colours;
pub use demands::{BranchForm, Demands, Operator, TextRule};
pub use event::{Awaited, Event, Plan, PlanItem, Question, Record, Step, Usage, Waiting};
pub use ids::{Invalid, IssueRef, Oid, RepoName, RunId};
pub use image::Image;
pub use model::{Effort, ModelChoice, Provider};
pub use phase::{End, Handiwork, Order, Phase, Publication, Pushed, Revision, Stage, State, Wait};
pub use proof::{LineRange, Proof, TestLists, TestRun, Verdict};
pub use refusal::Refusal;
pub use repo_config::{Positive, RepoConfig, Requirement, Service};
pub use review::{Excerpt, Review, ReviewFinding};
pub use settings_file::{decode, parse_toml};
pub use solution::{Change, ChangeStatus, Checkpoint, Interdiff, Snapshot, Solution};
pub use spec::{
    Actor, Door, LimitSettings, Origin, Policy, ProofSpec, Purpose, Repository, RunSpec,
    SandboxKind, ThreadOrder,
};
pub use submission::{Submission, ThreadReply};
pub use words::{Edit, Edits, Proposed, Published, PullWords, StoredEdits};
