//! Finds secrets in text and masks them: the operator's own values, a URL's password, and tokens.

mod formats;
mod mask;
mod spellings;
mod stream;

use std::{ops::Range, sync::Arc};

use aho_corasick::AhoCorasick;

pub use self::{mask::Mask, stream::Stream};

/// What stands in a secret's place.
pub const REDACTED: &str = "REDACTED";

/// A secret in a text.
pub struct Found {
    pub range: Range<usize>,
    /// The name of its format. `None` for a value of the operator's.
    pub format: Option<&'static str>,
}

/// What counts as secret. The default has no values, and knows the formats alone.
#[derive(Clone, Default)]
pub struct Secrets {
    values: Option<AhoCorasick>,
    /// The spellings that have several words.
    phrases: Arc<[String]>,
}

impl Secrets {
    /// The formats, and those of `values` that have eight characters or more.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut spellings = Vec::from_iter(values.into_iter().flat_map(spellings::of));
        if spellings.is_empty() {
            return Self::default();
        }
        // It fails only past billions of bytes, which no environment holds.
        let values = AhoCorasick::new(&spellings).ok();
        spellings.retain(|spelling| !spelling.chars().all(stream::is_in_word));
        let phrases = spellings.into();
        Self { values, phrases }
    }

    /// How many bytes at the end of `text` are the start of a value.
    fn open_value(&self, text: &str) -> usize {
        let starts = self.phrases.iter().flat_map(|phrase| {
            let breaks = phrase.match_indices(|letter| !stream::is_in_word(letter));
            breaks.map(|(place, letter)| &phrase[..place + letter.len()])
        });
        let open = starts.filter(|start| text.ends_with(start));
        open.map(str::len).max().unwrap_or(0)
    }

    /// The secrets in `text` that would be a loss, which a password such as `password` is not.
    pub fn find_real(&self, text: &[u8]) -> Vec<Found> {
        let mut found = self.find(text);
        found.retain(|it| {
            let is_operators = |values: &AhoCorasick| values.is_match(&text[it.range.clone()]);
            !formats::is_sample(text, it) || self.values.as_ref().is_some_and(is_operators)
        });
        found
    }

    /// The secrets in `text`, in order. Two that overlap count as one.
    pub fn find(&self, text: &[u8]) -> Vec<Found> {
        let mut found = formats::find(text);
        if let Some(values) = &self.values {
            found.extend(values.find_overlapping_iter(text).map(|value| Found {
                range: value.range(),
                format: None,
            }));
        }
        joined(found)
    }

    /// `text`, with [`REDACTED`] in place of each secret.
    pub fn mask(&self, text: &str) -> String {
        replace(text, self.find(text.as_bytes()), |_| REDACTED.into())
    }

    /// The same for a unified diff, whose lines and their signs all stay.
    pub fn mask_diff(&self, diff: &str) -> String {
        replace(diff, self.find(diff.as_bytes()), |secret| {
            let mut masked = REDACTED.to_owned();
            for line in secret.split('\n').skip(1) {
                masked.push('\n');
                masked.extend(line.chars().next());
                masked.push_str(REDACTED);
            }
            masked
        })
    }
}

/// `text` without the keys of services. A URL's password and a JWT stay, since a bug's report may be about them.
pub fn mask_keys(text: &str) -> String {
    let mut found = formats::find(text.as_bytes());
    found.retain(|it| !matches!(it.format, Some(formats::URL_PASSWORD | formats::JWT)));
    replace(text, joined(found), |_| REDACTED.into())
}

fn joined(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|next, last| {
        let overlaps = next.range.start < last.range.end;
        if overlaps {
            last.range.end = last.range.end.max(next.range.end);
        }
        overlaps
    });
    found
}

fn replace(text: &str, found: Vec<Found>, mask: impl Fn(&str) -> String) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for Found { range, .. } in found {
        let start = text.floor_char_boundary(range.start).max(done);
        let end = text.ceil_char_boundary(range.end);
        masked += &text[done..start];
        masked += &mask(&text[start..end]);
        done = end;
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made in pieces, so that no scanner takes this file for a leak.
    fn tokens() -> Vec<String> {
        let letters = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5";
        let tokens = [
            ["AKIA", "IOSFODNN7EXAMPLE"],
            ["ASIA", "Y34FZKBOKMUTVV7A"],
            ["sk_live_", &letters[..24]],
            ["npm_", letters],
            ["xoxb-", "1234567890-1234567890123-aB3dE5gH7jK9mN1pQ2sT4vW6"],
            ["glpat-", &letters[..26]],
            ["AIza", &letters[..35]],
            ["ghp_", letters],
        ];
        tokens.map(|parts| parts.concat()).into()
    }

    #[test]
    fn a_token_is_masked_whatever_stands_round_it() {
        for token in tokens() {
            for (before, after) in [
                ("", ""),
                ("{'key': '", "'}"),
                ("f(", "), é"),
                ("é=", ","),
                (r"a\n", r"\n"),
                ("\x1b[31m", "\x1b[0m"),
            ] {
                let masked = Secrets::default().mask(&format!("{before}{token}{after}"));
                assert_eq!(masked, format!("{before}REDACTED{after}"), "{token}");
            }
        }
    }

    #[test]
    fn a_urls_password_is_masked_and_its_placeholder_is_not() {
        let secrets = Secrets::default();
        for password in [
            "x",
            "p@ss:w#rd",
            "%40dmin",
            "pässwörd",
            "$tr0ng!",
            "#one",
            "a/b+c=",
        ] {
            let masked = secrets.mask(&format!("redis://:{password}@db:6379/0"));
            assert_eq!(masked, "redis://:REDACTED@db:6379/0");
        }
        for text in [
            "postgres://app:${PASSWORD}@db https://{user}:{password}@host ftp://%s:%s@host",
            "http://localhost:8080/@scope/a ssh://git@host:22/a http://a:1 b@c",
            "http://localhost:3000?email=bob@example.com mysql://a:$DB_PASS@db ftp://a:***@b",
            "commit 3b46524aa1f0c2d9e8b7a6f5e4d3c2b1a0f9e8d7 of sourcegraph; api_key = config.api_key",
            "s.decodeBase64UrlSafeStrin(x); task-runner-for-continuous-integration-jobs",
        ] {
            assert_eq!(secrets.mask(text), text);
        }
    }

    #[test]
    fn a_value_is_masked_in_each_way_that_programs_print_it() {
        let secrets = Secrets::new([
            "seven77",
            "plum \"tree\"/41",
            "amqp://app:orchard%2B9@queue",
            "first line\nsecond line",
            "Zq8Lm2Xv9Rt4Kp7Wn3Bs6Hd1",
        ]);
        for (text, masked) in [
            ("seven77 plum \"tree\"/41.", "seven77 REDACTED."),
            (r#"{"a": "plum \"tree\"/41"}"#, r#"{"a": "REDACTED"}"#),
            ("?a=plum%20%22tree%22%2F41&b", "?a=REDACTED&b"),
            ("Basic cGx1bSAidHJlZSIvNDE=", "Basic REDACTED="),
            (
                "Basic dXNlcjpwbHVtICJ0cmVlIi80MQ==",
                "Basic dXNlcjpwREDACTEDMQ==",
            ),
            (
                "https://0123456789abcdefABCDEF@host",
                "https://REDACTED@host",
            ),
            ("password orchard+9 refused", "password REDACTED refused"),
            ("E second line", "E REDACTED"),
            ("'Zq8Lm2Xv9Rt4...4Kp7Wn3Bs6Hd1'", "'REDACTED...REDACTED'"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn a_tokens_shape_inside_an_encoded_file_is_chance() {
        let around = "QUJD".repeat(40);
        let text = format!("data:image/png;base64,{around}+{}/{around}", tokens()[6]);
        assert_eq!(Secrets::default().mask(&text), text);
    }

    #[test]
    fn a_diff_keeps_its_lines() {
        let line = "QUJD".repeat(16);
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----"));
        let diff = format!(" a\n+{begin}\n+{line}\n+{end}\n-b\n");
        assert_eq!(
            Secrets::default().mask_diff(&diff),
            " a\n+REDACTED\n+REDACTED\n+REDACTED\n-b\n"
        );
    }
}
