//! What went wrong with a request, whether trying again can help, and what the user can do.

use std::time::Duration;

use super::{Endpoint, ModelError};

/// With the backoff, a few minutes.
pub const RETRIES: u32 = 8;
pub const TRY_LATER: &str = "Try again later, or choose another model with PULLWRIGHT_MODEL.";

/// Why one try at a request failed.
pub enum Fault {
    Transient(Transient),
    Permanent(ModelError),
}

/// A fault that another try may not meet.
pub struct Transient {
    pub cause: String,
    pub remedy: String,
    /// How many retries in a row it is worth.
    pub retries: u32,
    /// The wait that the server has asked for.
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn transient(cause: &str) -> Self {
        Self::with_retries(cause, TRY_LATER, RETRIES)
    }

    /// A transient fault that takes minutes, or a whole paid reply, to show itself.
    pub fn costly(cause: &str) -> Self {
        Self::with_retries(cause, TRY_LATER, 2)
    }

    fn with_retries(cause: &str, remedy: &str, retries: u32) -> Self {
        Self::Transient(Transient {
            cause: cause.into(),
            remedy: remedy.into(),
            retries,
            retry_after: None,
        })
    }

    pub fn fatal(message: String) -> Self {
        Self::Permanent(ModelError::Fatal(message))
    }

    /// The error to stop with, when no further try is made.
    pub fn into_error(self) -> ModelError {
        match self {
            Self::Transient(fault) => {
                ModelError::Fatal(format!("{} {}", fault.cause, fault.remedy))
            }
            Self::Permanent(error) => error,
        }
    }

    /// The fault of a connection that could not be made, fell silent, or broke.
    pub fn transport(endpoint: &Endpoint, error: reqwest::Error) -> Self {
        let is_connect = error.is_connect();
        let is_timeout = error.is_timeout();
        let error = anyhow::Error::new(error.without_url());
        let reason = quote(endpoint, &error.root_cause().to_string());
        if is_connect {
            let address = endpoint.address();
            let variable = endpoint.provider.url_variable();
            let cause = format!("Could not connect to the model server at {address} ({reason}).");
            let remedy = format!("Check that it is running, and that {variable} is right.");
            // A wrong URL is the usual cause, and nobody should wait minutes to hear of it.
            Self::with_retries(&cause, &remedy, 3)
        } else if is_timeout {
            Self::costly("The model server fell silent.")
        } else {
            Self::transient(&format!(
                "The connection to the model server broke ({reason})."
            ))
        }
    }

    /// The fault of a server that answered with `what`, which no model's API would send.
    pub fn wrong_server(endpoint: &Endpoint, what: &str) -> Self {
        let address = endpoint.address();
        let remedy = url_remedy(endpoint);
        Self::fatal(format!("{address} answered with {what}. {remedy}"))
    }
}

/// Advice for a URL that leads to no model API.
pub fn url_remedy(endpoint: &Endpoint) -> String {
    let variable = endpoint.provider.url_variable();
    match endpoint.corrected() {
        Some(meant) => format!(
            "Mind the /v1: {variable} should probably be {}.",
            meant.address()
        ),
        None => format!("Check that {variable} is the address of the provider's API."),
    }
}

/// A server's words, fit for a terminal and a public comment: one short line, without the key.
pub fn quote(endpoint: &Endpoint, words: &str) -> String {
    let words = endpoint.without_key(words.as_bytes());
    let words = String::from_utf8_lossy(&words);
    words
        .trim_end_matches('.')
        .chars()
        .take(400)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
