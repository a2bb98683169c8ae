//! The private parsers, for `tests/fuzz`.

pub use crate::{ci::excerpt::Excerpt, images::picture::media_type, sanitise::markdown::parse};

pub fn fit_body(body: &str, reserved: usize) -> String {
    crate::outbound::fit_body(body, reserved)
}
