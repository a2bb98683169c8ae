//! Gets a repository ready in a sandbox, and measures what a change does to its tests.
//!
//! It needs two trees and a way to start sandboxes, and knows no store, account or model.

mod project;
mod prove;
pub mod setup;
mod side;
mod signs;
mod split;
mod verdict;
pub mod workspace;

pub use self::{
    project::Project,
    prove::{Claim, Measured, prove},
};
