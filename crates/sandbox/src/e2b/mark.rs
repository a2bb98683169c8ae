//! Finds the exit code that `wrapper.sh` puts in the error stream, however the stream is cut.

/// The length of the exit code that follows the mark.
const DIGITS: usize = 3;

/// A filter that takes the mark and the exit code out of an error stream.
pub(crate) struct Mark {
    mark: Vec<u8>,
    /// What may be the start of the mark. No text has its first byte, so no text is delayed.
    pub held: Vec<u8>,
}

/// A piece of the error stream, after the filter.
pub(crate) struct Stripped {
    /// The process's own bytes.
    pub bytes: Vec<u8>,
    pub exit_code: Option<i32>,
}

impl Mark {
    pub fn new(name: &str) -> Self {
        Self {
            mark: [b"\xff", name.as_bytes()].concat(),
            held: Vec::new(),
        }
    }

    /// Filters the next piece of the stream.
    pub fn strip(&mut self, piece: &[u8]) -> Stripped {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend(piece);
        let could_start_mark = |&at: &usize| {
            bytes[at..]
                .iter()
                .zip(&self.mark)
                .all(|(byte, wanted)| byte == wanted)
        };
        let Some(start) = (0..bytes.len()).find(could_start_mark) else {
            return Stripped {
                bytes,
                exit_code: None,
            };
        };
        let end = start + self.mark.len() + DIGITS;
        if bytes.len() < end {
            self.held = bytes.split_off(start);
            return Stripped {
                bytes,
                exit_code: None,
            };
        }
        let exit_code = String::from_utf8_lossy(&bytes[end - DIGITS..end])
            .parse()
            .ok();
        bytes.drain(start..end);
        Stripped { bytes, exit_code }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_is_found_wherever_the_stream_is_cut() {
        let stream = b"a\xffn\xffname042b";
        for size in 1..=stream.len() {
            let mut mark = Mark::new("name");
            let mut bytes = Vec::new();
            let mut codes = Vec::new();
            for piece in stream.chunks(size) {
                let stripped = mark.strip(piece);
                bytes.extend(stripped.bytes);
                codes.extend(stripped.exit_code);
            }
            assert_eq!(bytes, b"a\xffnb");
            assert_eq!(codes, [42]);
        }
    }
}
