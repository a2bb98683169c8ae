//! The private parsers, for `tests/fuzz`.

pub use pullwright_protocol::picture::media_type;

pub use crate::{ci::excerpt::Excerpt, sanitise::markdown::parse};

pub fn fit_body(body: &str, reserved: usize) -> String {
    crate::outbound::fit_body(body, reserved)
}
