//! What doors, runs and their views say to each other. No I/O.

pub mod api;
mod event;
mod ids;
mod image;
mod model;
mod proof;
mod request;
mod review;
mod solution;
mod submission;
#[cfg(test)]
mod typescript;

pub use event::{Event, PlanItem, Record, Step, Usage};
pub use ids::{Invalid, IssueRef, Oid, RepoName, RunId};
pub use image::Image;
pub use model::{ModelChoice, Provider};
pub use proof::{Proof, TestRun, Verdict};
pub use request::{Actor, Approval, Door, Identity, Purpose, Repository, Request, State};
pub use review::{Review, ReviewFinding};
pub use solution::{Change, ChangeStatus, Solution};
pub use submission::{Submission, ThreadReply};
