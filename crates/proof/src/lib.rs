//! Gets a repository ready in a sandbox, and measures what a change does to its tests.
//!
//! It needs two trees and a way to start sandboxes, and knows no store, account or model.

mod activity;
mod gather;
mod hunks;
pub mod infer;
mod judge;
mod narrow;
mod project;
mod prove;
mod recipe;
mod results;
mod rival;
mod runners;
pub mod setup;
mod split;
mod survey;
mod testbed;
mod trial;
mod tryout;
mod words;
pub mod workspace;

pub use self::{
    activity::Activity,
    judge::{Judgement, sentences::quoted},
    project::Project,
    prove::{Claim, prove, test_time, unproved},
    rival::{Crossing, cross, with_tests_of},
    split::{changed_settings, check_claim, names::is_test},
    survey::Survey,
    trial::Trial,
    tryout::Tryout,
};
