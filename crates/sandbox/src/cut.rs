//! Keeps the head and the tail of output, in bounded memory.

use std::collections::VecDeque;

use pullwright_secrets::Secrets;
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
        self.text_after(|text| text.into())
    }

    /// The same, masked before it is cut, so that no half of a secret is left at the cut.
    pub fn masked_text(&self, secrets: &Secrets) -> String {
        self.text_after(|text| secrets.mask(text))
    }

    fn text_after(&self, edit: impl Fn(&str) -> String) -> String {
        let head = edit(&String::from_utf8_lossy(&self.head));
        if self.total <= self.limit {
            return head;
        }
        let tail = Vec::from_iter(self.tail.iter().copied());
        let tail = edit(&String::from_utf8_lossy(&tail));
        // Never more than half of what is there, so that the ragged end of each is dropped.
        let half_of = |text: &str| ((self.limit - NOTE_BYTES) / 2).min(text.len() / 2);
        format!(
            "{}\n[Cut: the middle of {} bytes is missing.{ADVICE}]\n{}",
            &head[..head.floor_char_boundary(half_of(&head))],
            self.total,
            &tail[tail.ceil_char_boundary(tail.len() - half_of(&tail))..]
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
    fn no_part_of_a_secret_is_left_at_the_cut() {
        let secrets = Secrets::new(["plum-tree-41"]);
        for padding in 0..13 {
            let mut output = Cut::new(1000);
            output.push((".".repeat(padding) + &"plum-tree-41 ".repeat(500)).as_bytes());
            let kept = output.masked_text(&secrets);
            assert!(!kept.contains(['-']) && !kept.contains("plum"), "{kept}");
        }
    }

    #[test]
    fn bytes_that_are_not_text_stay_within_the_limit() {
        let mut output = Cut::new(1000);
        output.push(&b"a\xff".repeat(5000));
        assert!(output.text().chars().count() <= 1000);
    }
}
