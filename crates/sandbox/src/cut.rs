//! Keeps the head and the tail of output, in bounded memory.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

/// Room kept for the note about what is missing.
const NOTE_BYTES: usize = 200;

const ADVICE: &str =
    " For the rest, send the output to a file in /tmp, then search it or read it in parts.";

/// `text` without its middle, for a reader who cannot ask for the rest.
pub fn shorten(text: &str, limit: usize) -> String {
    cut(text, limit).replace(ADVICE, "")
}

/// `text` without its middle, and with advice for the model on how to see the rest.
pub fn cut(text: &str, limit: usize) -> String {
    let mut output = Cut::new(limit);
    output.push(text.as_bytes());
    output.text()
}

/// A buffer that keeps only the first and the last `limit` bytes of what it is given.
pub struct Cut {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Cut {
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(NOTE_BYTES),
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();

        let room_in_head = self.limit - self.head.len();
        self.head.extend(bytes.iter().take(room_in_head));

        let tail_start = bytes.len().saturating_sub(self.limit);
        self.tail.extend(&bytes[tail_start..]);
        let excess = self.tail.len().saturating_sub(self.limit);
        self.tail.drain(..excess);
    }

    /// Reads until the stream ends or breaks. What was read stays if this is given up.
    pub async fn drain(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut piece = vec![0; 4096];
        while let Ok(length @ 1..) = stream.read(&mut piece).await {
            self.push(&piece[..length]);
        }
    }

    /// What was kept, in at most `limit` characters, with a note where the middle is missing.
    pub fn text(&self) -> String {
        if self.total <= self.limit {
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let half = (self.limit - NOTE_BYTES) / 2;
        let head = String::from_utf8_lossy(&self.head[..half]);
        let tail = Vec::from_iter(self.tail.range(self.limit - half..).copied());
        let tail = String::from_utf8_lossy(&tail);
        format!(
            "{}\n[Cut: the middle of {} bytes is missing.{ADVICE}]\n{}",
            head.trim_end_matches(char::REPLACEMENT_CHARACTER),
            self.total,
            tail.trim_start_matches(char::REPLACEMENT_CHARACTER)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_output_in_any_pieces_keeps_its_ends_within_the_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let letters = ['a', 'b', '\n', 'é', '語', '🦀'];
            let text =
                String::from_iter((0..random.usize(..900)).map(|_| letters[random.usize(..6)]));
            let limit = random.usize(200..1500);
            let mut output = Cut::new(limit);
            for piece in text.as_bytes().chunks(random.usize(1..2000)) {
                output.push(piece);
            }
            let kept = output.text();

            assert!(kept.len() <= limit);
            if text.len() <= limit {
                assert_eq!(kept, text);
                continue;
            }
            let (head, rest) = kept.split_once("\n[Cut: ").unwrap();
            let (note, tail) = rest.split_once("]\n").unwrap();
            assert!(text.starts_with(head) && text.ends_with(tail));
            assert!(head.len() + tail.len() + NOTE_BYTES + 7 >= limit);
            assert!(note.contains(&format!("{} bytes", text.len())));
        }
    }

    #[test]
    fn bytes_that_are_not_text_stay_within_the_limit() {
        let mut output = Cut::new(1000);
        output.push(&b"a\xff".repeat(5000));
        assert!(output.text().chars().count() <= 1000);
    }
}
