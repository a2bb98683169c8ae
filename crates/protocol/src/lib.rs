//! What doors, runs and their views say to each other. No I/O.

mod event;
mod ids;
mod request;
mod solution;

pub use event::{Event, PlanItem, Record, Step, Usage};
pub use ids::{Invalid, IssueRef, Oid, RepoName, RunId};
pub use request::{Actor, Approval, Door, Identity, Repository, Request};
pub use solution::{Change, ChangeStatus, Solution};
