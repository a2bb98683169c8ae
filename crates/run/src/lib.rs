//! A run's life: admission, the state machine, the one pipeline behind every door, and the workers.

mod admission;
mod by_hand;
mod check;
pub mod eval;
mod fault;
mod housekeeping;
mod instructions;
mod machine;
mod mcp;
mod memory;
mod pipeline;
mod prompt;
mod repository;
mod rules;
mod runner;
mod wording;
mod words;
mod workers;

pub use admission::{
    Action, Answer, AppRules, Cap, Caps, Decision, LeftAlone, Offer, Owners, Request, Seen,
    ShownOffer, StatusReply, Trigger, cancel, receive,
};
pub use by_hand::{CheckedOut, Commits};
pub use check::Checked;
pub use fault::{Fault, explain};
pub use housekeeping::Retention;
pub use mcp::McpServer;
pub use runner::{Accounts, DEFAULT_BRANCH_PREFIX, Runner};
pub use wording::{ProofText, listed, proof_markdown, render};
pub use words::proposed;
