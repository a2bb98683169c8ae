//! Images for a CLI: as files in its home, and taken out of its requests where the model cannot
//! see.

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Value, json};

use super::HOME;
use crate::images::UNSEEN;

/// Where the image at `position` is written in the sandbox.
pub fn path(position: usize, image: &Image) -> String {
    let kind = ["jpeg", "gif", "webp"]
        .into_iter()
        .find(|kind| image.media_type.ends_with(kind));
    format!("{HOME}/image-{}.{}", position + 1, kind.unwrap_or("png"))
}

/// An image's bytes. What is not base64 becomes an empty file, which a CLI treats as any broken
/// image.
pub fn content(image: &Image) -> Vec<u8> {
    BASE64_STANDARD.decode(&image.base64).unwrap_or_default()
}

/// The list of the images' files, for the system prompt, which outlasts the CLI's own compaction.
pub fn list(images: &[Image]) -> String {
    if images.is_empty() {
        return String::new();
    }
    let mut list = format!("\n{}", include_str!("../../prompts/cli-images.md"));
    for (position, image) in images.iter().enumerate() {
        list += &format!("- {}: {}\n", image.source, path(position, image));
    }
    list
}

/// A request with words in place of its images.
pub struct Stripped {
    pub body: Bytes,
    /// How many there were.
    pub images: u64,
}

/// Takes the images out of a request. One that has none keeps its bytes.
pub fn strip(body: &Bytes) -> Stripped {
    let mut request: Value = serde_json::from_slice(body).unwrap_or_default();
    let images = replace_images(&mut request);
    let body = if images == 0 {
        body.clone()
    } else {
        request.to_string().into()
    };
    Stripped { body, images }
}

/// Replaces each image at or below `part`, and returns how many there were.
fn replace_images(part: &mut Value) -> u64 {
    if let Some(text) = stand_in(part) {
        *part = text;
        return 1;
    }
    let mut count = 0;
    for field in ["messages", "input", "content", "output"] {
        if let Some(Value::Array(parts)) = part.get_mut(field) {
            for part in parts {
                count += replace_images(part);
            }
        }
    }
    count
}

/// The text that takes the place of `part`, if that is an image.
fn stand_in(part: &Value) -> Option<Value> {
    let text_type = match part["type"].as_str()? {
        "image" => "text",
        "input_image" => "input_text",
        _ => return None,
    };
    let mut text = json!({"type": text_type, "text": UNSEEN});
    if let Some(marker) = part.get("cache_control") {
        text["cache_control"] = marker.clone();
    }
    Some(text)
}
