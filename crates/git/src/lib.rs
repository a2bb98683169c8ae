//! The host's git work: mirrors, trees, diffs and pushes.
//!
//! It happens in the person's repository or in our mirror, never in a sandbox's folder.

mod command;
mod commit;
mod custody;
mod diff;
mod error;
pub mod export;
pub mod files;
mod graft;
mod history;
mod local;
mod merge;
mod mirror;
mod objects;
pub mod patch;
mod remote;
pub mod tree;
mod upkeep;
mod working_tree;

pub use self::{
    command::Git,
    commit::Logged,
    custody::{Custody, NewCommit, Update},
    diff::Diff,
    error::{GitError, GitErrorKind},
    history::{History, Ref},
    merge::Merge,
    mirror::{Mirror, TreeEntry},
    objects::Object,
    remote::{Credentials, Remote},
};
