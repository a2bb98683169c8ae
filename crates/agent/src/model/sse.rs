//! Reads server-sent events, by the rules of the HTML standard.
//!
//! It is our own because the relay passes each event on byte for byte, and no library keeps the
//! bytes.

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The lines of a stream up to a blank one.
#[derive(Debug, Default, PartialEq)]
pub struct Event {
    /// The bytes as they arrived, comments and line ends included.
    pub raw: Vec<u8>,
    /// The values of its `data` lines, each followed by LF. No provider's other fields add
    /// anything.
    pub data: Vec<u8>,
}

/// A parser that is given a stream in chunks. Where those are cut makes no difference to the
/// events, and an event that the stream never finishes is never returned.
#[derive(Default)]
pub struct Reader {
    /// The event that is being read.
    event: Event,
    /// Where in `event.raw` the line that is being read starts.
    line_start: usize,
    is_past_first_line: bool,
    /// Whether the last byte was CR, so that LF would belong to the same line end.
    is_after_cr: bool,
}

impl Reader {
    /// Reads the next chunk, and returns the events that it finishes.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(is_line_end) {
            let completes_crlf = self.is_after_cr && piece == b"\n";
            self.is_after_cr = piece.ends_with(b"\r");
            self.event.raw.extend(piece);
            if !piece.last().is_some_and(is_line_end) {
                continue;
            }
            let is_finished = if completes_crlf {
                // An event ends at its CR, since no LF need follow. One that does is returned at
                // once, as an event without data, so that the stream's last byte is not held back.
                self.line_start == 0
            } else {
                self.read_line()
            };
            if is_finished {
                events.push(std::mem::take(&mut self.event));
            }
            self.line_start = self.event.raw.len();
        }
        events
    }

    /// The size of the unfinished event, which the caller has to limit.
    pub fn held_bytes(&self) -> usize {
        self.event.raw.len()
    }

    /// Takes in the line that has just ended, and returns whether it is blank.
    fn read_line(&mut self) -> bool {
        let Event { raw, data } = &mut self.event;
        let mut line = &raw[self.line_start..raw.len() - 1];
        if !self.is_past_first_line {
            self.is_past_first_line = true;
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        if let Some(value) = line.strip_prefix(b"data:") {
            data.extend(value.strip_prefix(b" ").unwrap_or(value));
            data.push(b'\n');
        }
        line.is_empty()
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The events of `stream`, which must be the same in chunks of every size.
    fn read(stream: &str) -> Vec<Event> {
        let events = Reader::default().push(stream.as_bytes());
        for size in 1..stream.len() {
            let mut reader = Reader::default();
            let chunks = stream.as_bytes().chunks(size);
            let in_chunks: Vec<Event> = chunks.flat_map(|chunk| reader.push(chunk)).collect();
            assert_eq!(in_chunks, events, "in chunks of {size}");
        }
        events
    }

    fn data(events: &[Event]) -> Vec<&str> {
        let with_data = events.iter().filter(|event| !event.data.is_empty());
        with_data
            .map(|event| str::from_utf8(&event.data).unwrap())
            .collect()
    }

    fn raw(events: &[Event]) -> Vec<u8> {
        events.iter().flat_map(|event| event.raw.clone()).collect()
    }

    #[test]
    fn events_keep_their_data_and_their_bytes_with_any_line_end() {
        let stream = "\u{feff}data: 語\n\n: ping\n\nevent: x\nunknown\ndata:a\ndata:  b\n\n";
        for line_end in ["\n", "\r", "\r\n"] {
            let stream = stream.replace('\n', line_end);
            let events = read(&stream);
            assert_eq!(data(&events), ["語\n", "a\n b\n"]);
            assert_eq!(raw(&events), stream.as_bytes());
        }
    }

    #[test]
    fn an_event_that_is_cut_off_is_not_returned() {
        for end in ["data: b", "data: b\n", "data: b\r\n"] {
            let events = read(&format!("data: a\n\n{end}"));
            assert_eq!(raw(&events), b"data: a\n\n");
        }
    }

    #[test]
    fn a_byte_order_mark_counts_only_at_the_start() {
        let events = read("data: a\n\n\u{feff}data: b\n\n");
        assert_eq!(data(&events), ["a\n"]);
    }
}
