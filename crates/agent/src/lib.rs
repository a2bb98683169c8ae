//! Engines: what explores, edits and tests in a sandbox. They know nothing of GitHub or the
//! database.

mod billing;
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
pub use engine::{Dialogue, Directive, Engine, Files, Goal, Host, Instruction, Job, Outcome};
pub use engines::Engines;
pub use meter::{Limits, Meter, Purse, Used, counted_dollars};
pub use pullwright_protocol::{ModelChoice, Submission, ThreadReply};
