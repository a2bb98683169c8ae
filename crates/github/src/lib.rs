//! Reads threads from GitHub, makes their text safe for a prompt, and writes back.

mod access;
mod account;
mod app;
mod browse;
mod budget;
mod check;
mod ci;
mod client;
mod comment;
mod endpoints;
mod failure;
mod file;
mod fork;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod html;
mod images;
pub mod manifest;
mod oauth;
pub mod outbound;
mod pull;
mod rest;
mod review;
mod rulesets;
mod sanitise;
mod signed;
mod thread;
mod transport;
mod waiting;
pub mod webhook;

pub use access::Access;
pub use account::User;
pub use app::{AppReport, EVENTS, Missed, PERMISSIONS};
pub use ci::{Check, CheckState, Failures, Report};
pub use client::{Fence, GitHub, Tokens};
pub use comment::{Place, Posted};
pub use endpoints::Endpoints;
pub use failure::{SignedOut, is_denied, is_lasting, is_signed_out};
pub use oauth::{Grant, OAuth};
pub use pull::{NewPull, NoDrafts, OpenPull, OpenedPull, PullFacts};
pub use review::{DiffLines, Fingerprints};
pub use rulesets::{Rule, RuleKind};
pub use sanitise::Untrusted;
pub use signed::{TreeEdit, TreeObject};
pub use thread::{Pull, Thread};
pub use waiting::promptly;

/// The start of every hidden marker that we put in a comment, a review or a pull request.
pub const STATUS_MARKER: &str = "<!-- pullwright";
