//! Reads threads from GitHub, makes their text safe for a prompt, and writes back.

mod access;
mod app;
mod client;
mod comment;
mod endpoints;
mod failure;
pub mod outbound;
mod pull;
mod sanitise;
mod thread;
mod transport;
mod waiting;
pub mod webhook;

pub use app::{AppReport, EVENTS, PERMISSIONS};
pub use client::{GitHub, Tokens};
pub use comment::{Place, Posted};
pub use endpoints::Endpoints;
pub use failure::is_lasting;
pub use pull::NewPull;
pub use sanitise::Untrusted;
pub use thread::{Pull, Thread};

/// How our own status comments begin.
pub const STATUS_MARKER: &str = "<!-- pullwright";

/// A literal pattern, compiled at its first use.
macro_rules! pattern {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(&$pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}
pub(crate) use pattern;
