//! Engines: what explores, edits and tests in a sandbox. They know nothing of GitHub or the database.

mod builtin;
mod cli;
mod engine;
mod engines;
mod http;
mod images;
pub mod mcp;
mod meter;
pub mod model;
mod tools;

pub use cli::Vendor;
pub use engine::{
    Cue, Engine, Files, Goal, Host, Instruction, Job, Outcome, Submission, ThreadReply,
};
pub use engines::{Engines, ModelChoice};
pub use meter::{Limits, Meter, Used, counted_dollars};
