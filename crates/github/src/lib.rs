//! Reads threads from GitHub, makes their text safe for a prompt, and writes back.

mod client;
mod endpoints;
mod failure;
pub mod outbound;
mod pull;
mod sanitise;
mod thread;

pub use client::GitHub;
pub use endpoints::Endpoints;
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
