//! Images for a CLI: as files in its home, and taken out of its requests where the model cannot see.

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Value, json};

use super::HOME;
use crate::images::UNSEEN;

pub fn path(position: usize, image: &Image) -> String {
    let kind = ["jpeg", "gif", "webp"]
        .into_iter()
        .find(|kind| image.media_type.ends_with(kind));
    format!("{HOME}/image-{}.{}", position + 1, kind.unwrap_or("png"))
}

/// What is not base64 becomes an empty file, which a CLI treats as any broken image.
pub fn content(image: &Image) -> Vec<u8> {
    BASE64_STANDARD.decode(&image.base64).unwrap_or_default()
}

/// For the system prompt, which outlasts the CLI's own compaction.
pub fn list(images: &[Image]) -> String {
    if images.is_empty() {
        return String::new();
    }
    let line = |(position, image): (usize, &Image)| {
        format!("- {}: {}\n", image.source, path(position, image))
    };
    let lines = String::from_iter(images.iter().enumerate().map(line));
    format!("\n{}{lines}", include_str!("../../prompts/cli-images.md"))
}

/// A request with words in place of its images, and how many there were.
pub fn strip(body: &Bytes) -> (Bytes, u64) {
    let mut request: Value = serde_json::from_slice(body).unwrap_or_default();
    match replace(&mut request) {
        0 => (body.clone(), 0),
        count => (request.to_string().into(), count),
    }
}

fn replace(part: &mut Value) -> u64 {
    let kind = match part["type"].as_str() {
        Some("image") => "text",
        Some("input_image") => "input_text",
        _ => {
            let fields = part.as_object_mut().into_iter().flatten();
            let lists = fields
                .filter(|(name, _)| ["messages", "input", "content", "output"].contains(&&***name));
            return lists
                .filter_map(|(_, list)| list.as_array_mut())
                .flatten()
                .map(replace)
                .sum();
        }
    };
    let mut words = json!({"type": kind, "text": UNSEEN});
    if let Some(marker) = part.get("cache_control") {
        words["cache_control"] = marker.clone();
    }
    *part = words;
    1
}
