//! Images in a request, checked as the services check them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::Request;
use crate::request::{Verdict, require, text};

const MAX_BASE64_BYTES: usize = 10 << 20;
const MAX_IMAGES: usize = 100;
const TOKENS: u64 = 1000;
/// How a file of each type begins.
const TYPES: [(&str, &[u8]); 4] = [
    ("image/png", b"\x89PNG\r\n\x1a\n"),
    ("image/jpeg", b"\xff\xd8\xff"),
    ("image/gif", b"GIF8"),
    ("image/webp", b"RIFF"),
];

impl Request {
    /// The media type and the bytes of each image, in order.
    pub fn images(&self) -> Vec<(String, Vec<u8>)> {
        self.images.clone()
    }

    pub(crate) fn add_image(&mut self, media_type: &str, base64: &str) -> Verdict {
        require(
            TYPES.iter().any(|(known, _)| *known == media_type),
            "unsupported image media type",
        )?;
        let bytes = BASE64_STANDARD
            .decode(base64)
            .map_err(|_| "invalid base64 image data")?;
        self.images.push((media_type.into(), bytes));
        require(self.images.len() <= MAX_IMAGES, "too many images")
    }

    /// Anthropic's form.
    pub(crate) fn add_image_block(&mut self, block: &Value) -> Verdict {
        let source = &block["source"];
        require(
            source["type"] == "base64",
            "image.source.type: this server takes only base64",
        )?;
        self.add_image(text(&source["media_type"]), text(&source["data"]))
    }

    /// OpenAI's form.
    pub(crate) fn add_image_url(&mut self, url: &Value) -> Verdict {
        let data = text(url)
            .strip_prefix("data:")
            .and_then(|data| data.split_once(";base64,"));
        let (media_type, base64) = data.ok_or("Invalid 'image_url': expected a base64 data URL")?;
        self.add_image(media_type, base64)
    }

    /// Why a request that is well formed would be refused for its images.
    pub(crate) fn check_images(&self, is_blind: bool) -> Verdict {
        self.images.iter().try_for_each(|(media_type, bytes)| {
            require(!is_blind, "This model does not support image input.")?;
            require(
                base64_length(bytes) <= MAX_BASE64_BYTES,
                "image exceeds 10 MB maximum",
            )?;
            let is_sound = TYPES
                .iter()
                .any(|(known, start)| known == media_type && bytes.starts_with(start));
            require(is_sound, "Could not process image")
        })
    }

    /// Four bytes make a token, and every image costs the same.
    pub(crate) fn tokens(&self) -> u64 {
        let encoded: usize = self
            .images
            .iter()
            .map(|(_, bytes)| base64_length(bytes))
            .sum();
        (self.raw.len() - encoded) as u64 / 4 + TOKENS * self.images.len() as u64
    }
}

fn base64_length(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(3) * 4
}
