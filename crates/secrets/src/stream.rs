//! Masks a text that comes in pieces, where a secret may be cut anywhere.

use crate::{Found, Secrets, replace};

/// How much of what was shown is kept, since a key's lines are known by its first. No longer word is waited for.
const CONTEXT_BYTES: usize = 4096;

/// The end of a text that streams.
#[derive(Default)]
pub struct Stream {
    text: String,
    /// How much of `text` has been given out.
    shown: usize,
}

impl Stream {
    /// Takes a piece, and returns what can be shown by now. What may be the start of a secret is held back.
    pub fn push(&mut self, piece: &str, secrets: &Secrets) -> String {
        self.text += piece;
        let mut end = self.text.trim_end_matches(is_in_word).len();
        if self.text.len() - end > CONTEXT_BYTES {
            end = self.text.len();
        }
        end -= secrets.open_value(&self.text[..end]);
        let masked = self.show_up_to(end.max(self.shown), secrets);
        let forgotten = self
            .text
            .floor_char_boundary(self.shown.saturating_sub(CONTEXT_BYTES));
        self.text.drain(..forgotten);
        self.shown -= forgotten;
        masked
    }

    /// Returns what was held back.
    pub fn end(mut self, secrets: &Secrets) -> String {
        self.show_up_to(self.text.len(), secrets)
    }

    fn show_up_to(&mut self, end: usize, secrets: &Secrets) -> String {
        let start = std::mem::replace(&mut self.shown, end);
        if start == end {
            return String::new();
        }
        let mut within = Vec::new();
        for Found { range, format } in secrets.find(self.text.as_bytes()) {
            let range = range.start.clamp(start, end) - start..range.end.clamp(start, end) - start;
            if !range.is_empty() {
                within.push(Found { range, format });
            }
        }
        replace(&self.text[start..end], within, |_| crate::REDACTED.into())
    }
}

/// Scripts that put no space between words take three bytes for a letter.
pub(crate) fn is_in_word(letter: char) -> bool {
    !letter.is_whitespace() && letter.len_utf8() < 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_lets_a_secret_through() {
        let secrets = Secrets::new(["correct horse battery", "pässwörd-九-41"]);
        let line = "QUJD".repeat(16);
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----"));
        let text = format!(
            "A correct one: correct horse battery, pässwörd-九-41, aws_secret_access_key = {}\n{begin}\n{line}\n{line}\n{end} Done",
            &line[..40]
        );
        let letters = Vec::from_iter(text.chars());
        for size in 1..40 {
            let mut stream = Stream::default();
            let pieces = letters.chunks(size).map(String::from_iter);
            let mut shown = String::from_iter(pieces.map(|piece| stream.push(&piece, &secrets)));
            shown += &stream.end(&secrets);
            assert!(
                shown.starts_with("A correct one: REDACTED, REDACTED, aws"),
                "{shown}"
            );
            assert!(
                !shown.contains("QUJD") && shown.ends_with(" Done"),
                "{shown}"
            );
        }
    }
}
