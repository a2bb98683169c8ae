//! What doors, runs and their views say to each other. No I/O.

pub mod api;
mod event;
mod ids;
mod proof;
mod request;
mod solution;
#[cfg(test)]
mod typescript;

pub use event::{Event, PlanItem, Record, Step, Usage};
pub use ids::{Invalid, IssueRef, Oid, RepoName, RunId};
pub use proof::{Proof, TestRun, Verdict};
pub use request::{Actor, Approval, Door, Identity, Repository, Request, State};
pub use solution::{Change, ChangeStatus, Solution};
