//! Finds the exit code that `wrapper.sh` puts in the error stream, however the stream is cut.

const DIGITS: usize = 3;

pub(crate) struct Mark {
    mark: Vec<u8>,
    /// What may be the start of the mark. No text has its first byte, so no text is delayed.
    pub held: Vec<u8>,
}

impl Mark {
    pub fn new(name: &str) -> Self {
        Self {
            mark: [b"\xff", name.as_bytes()].concat(),
            held: Vec::new(),
        }
    }

    /// Returns the process's own bytes, and its exit code if that has come.
    pub fn strip(&mut self, piece: &[u8]) -> (Vec<u8>, Option<i32>) {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend(piece);
        let matches = |&at: &usize| {
            bytes[at..]
                .iter()
                .zip(&self.mark)
                .all(|(byte, wanted)| byte == wanted)
        };
        let Some(start) = (0..bytes.len()).find(matches) else {
            return (bytes, None);
        };
        let end = start + self.mark.len() + DIGITS;
        if bytes.len() < end {
            self.held = bytes.split_off(start);
            return (bytes, None);
        }
        let code = String::from_utf8_lossy(&bytes[end - DIGITS..end])
            .parse()
            .ok();
        bytes.drain(start..end);
        (bytes, code)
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
            let (bytes, codes): (Vec<_>, Vec<_>) =
                stream.chunks(size).map(|piece| mark.strip(piece)).unzip();
            assert_eq!(bytes.concat(), b"a\xffnb");
            assert_eq!(Vec::from_iter(codes.into_iter().flatten()), [42]);
        }
    }
}
