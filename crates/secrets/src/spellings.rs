//! The ways in which programs print a value, or a part of it.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::formats;

/// A shorter value is part of too many words by chance.
const MIN_CHARS: usize = 8;
/// Letters and digits that run this long are random, so that a piece of them gives the value away.
const RANDOM_RUN: usize = 20;
/// As much as pytest keeps of each end of a long string.
const PIECE: usize = 12;

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The texts to mask for `value`.
pub fn of(value: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    for part in parts(value) {
        if part.chars().count() < MIN_CHARS {
            continue;
        }
        spellings.push(part.escape_debug().to_string().replace("\\'", "'"));
        spellings.push(utf8_percent_encode(&part, ESCAPED_IN_URLS).to_string());
        spellings.push(BASE64_STANDARD_NO_PAD.encode(&part));
        spellings.extend(inside_base64(&part));
        spellings.push(part);
    }
    for run in value.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        if run.len() >= RANDOM_RUN {
            let starts = 0..=run.len() - PIECE;
            spellings.extend(starts.map(|start| run[start..start + PIECE].to_owned()));
        }
    }
    spellings
}

/// What base64 makes of `part` inside a longer text, at each of the three places where it can start.
fn inside_base64(part: &str) -> impl Iterator<Item = String> {
    (0..3)
        .map(|skipped| {
            let bytes = &part.as_bytes()[skipped..];
            BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
        })
        .filter(|spelling| spelling.len() >= MIN_CHARS)
}

/// The value, each of its lines, and the passwords and tokens in it.
fn parts(value: &str) -> Vec<String> {
    let mut parts = vec![value.to_owned()];
    if value.contains('\n') {
        parts.extend(value.lines().map(|line| line.trim().to_owned()));
    }
    for found in formats::find(value.as_bytes()) {
        let secret = value.get(found.range).unwrap_or_default();
        parts.push(percent_decode_str(secret).decode_utf8_lossy().into());
        parts.push(secret.into());
    }
    parts
}
