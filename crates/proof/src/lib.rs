//! Gets a repository ready in a sandbox, and measures what a change does to its tests.
//!
//! It needs two trees and a way to start sandboxes, and knows no store, account or model.

mod gather;
mod hunks;
mod judge;
mod narrow;
mod project;
mod prove;
mod recipe;
mod results;
pub mod runners;
pub mod setup;
mod split;
mod testbed;
mod trial;
pub mod workspace;

pub use self::{
    judge::Judgement,
    project::Project,
    prove::{Claim, prove, unproved},
    split::check_claim,
    trial::Trial,
};
