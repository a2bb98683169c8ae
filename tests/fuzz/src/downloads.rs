//! Bytes from GitHub: a webhook's payload, a CI log, an image.

use pullwright_github::{
    EVENTS,
    fuzz::{Excerpt, media_type},
    webhook,
};

use crate::{pieces, text::assert_fit_for_prompt};

pub fn check(input: &[u8]) {
    let _ = media_type(input);
    if input.starts_with(b"{") {
        for name in EVENTS {
            for event in webhook::triggers(name, input, "/code").unwrap_or_default() {
                let stored = serde_json::to_string(&event).unwrap();
                assert_eq!(
                    serde_json::from_str::<webhook::WebhookEvent>(&stored).unwrap(),
                    event
                );
            }
        }
        return;
    }

    // A log is cut only where it is long.
    let log = input.repeat(if input.len().is_multiple_of(16) {
        20
    } else {
        1
    });
    let mut whole = Excerpt::default();
    let mut streamed = Excerpt::default();
    whole.feed(&log);
    pieces(&log).for_each(|piece| streamed.feed(piece));
    let excerpt = whole.finish();
    assert_eq!(streamed.finish(), excerpt);
    assert!(excerpt.chars().count() <= 20_000);
    assert_fit_for_prompt(&excerpt);
}
