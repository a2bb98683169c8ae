//! Cuts a log, as it streams by, to its first failures, its last ones, and the end of the step that failed.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, LazyLock},
};

use regex::{bytes::Regex, regex};

use crate::{Untrusted, sanitise::text::unix_lines};

/// For each of the three parts.
const PART_BYTES: usize = 3_400;

/// A longer line counts as several, so a log without line breaks takes no more memory than another.
const LINE_BYTES: usize = 400;

/// How many lines are kept around a sign of failure.
const BEFORE: usize = 2;
const AFTER: usize = 8;

/// How compilers and test runners report. A colour code may stand on either side of the word.
static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r"(?x-u)
        (?: \b | \dm ) (?: (?i: error | fatal | panic ) (?: \x1b\[[\d;]*m )* (?: [:!\[\]] | \ TS\d )
                         | FAIL (?: ED | URE )? \b | ERROR\b | ERR! | failures: | panicked\ at | Traceback | not\ ok\b )
        | [a-z] (?: Error | Exception ) \b | (?u: [✕✖✗●] )";
    Regex::new(signs).expect("the pattern is valid")
});

/// With its number, and with its line break if it has one.
type Line = (u64, Arc<[u8]>);

#[derive(Default)]
pub struct Excerpt {
    unfinished: Vec<u8>,
    count: u64,
    /// The few lines before this one, unless they are kept already.
    before: VecDeque<Line>,
    keep_until: u64,
    first: Part,
    last: Part,
    /// What came since Actions last reported an error, and what led up to that. Cleaning up follows it.
    recent: Part,
    ending: Part,
    /// The heading of the present step, and of the one that failed.
    step: Option<Line>,
    failed_step: Option<Line>,
}

/// The latest lines that fit.
#[derive(Default)]
struct Part {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl Part {
    fn push(&mut self, line: Line) {
        self.bytes += line.1.len();
        self.lines.push_back(line);
        while self.bytes > PART_BYTES {
            self.bytes -= self
                .lines
                .pop_front()
                .map_or(self.bytes, |(_, text)| text.len());
        }
    }
}

impl Excerpt {
    pub fn feed(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() {
            let room = chunk.len().min(LINE_BYTES - self.unfinished.len());
            let end = chunk[..room]
                .iter()
                .position(|byte| *byte == b'\n')
                .map(|at| at + 1);
            let (taken, rest) = chunk.split_at(end.unwrap_or(room));
            self.unfinished.extend_from_slice(taken);
            chunk = rest;
            if end.is_some() || self.unfinished.len() == LINE_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.count += 1;
        let line: Line = (self.count, without_time(&self.unfinished).into());
        self.unfinished.clear();
        self.recent.push(line.clone());
        if line.1.starts_with(b"##[group]Run ") {
            self.step = Some(line.clone());
        } else if line.1.starts_with(b"##[error]") {
            std::mem::take(&mut self.recent)
                .lines
                .into_iter()
                .for_each(|line| self.ending.push(line));
            self.failed_step.clone_from(&self.step);
        }
        if SIGN.is_match(&line.1) {
            self.keep_until = self.count + AFTER as u64;
        }
        self.before.push_back(line);
        if self.count <= self.keep_until {
            for line in self.before.drain(..) {
                let is_early =
                    self.last.lines.is_empty() && self.first.bytes + line.1.len() <= PART_BYTES;
                if is_early {
                    &mut self.first
                } else {
                    &mut self.last
                }
                .push(line);
            }
        } else if self.before.len() > BEFORE {
            self.before.pop_front();
        }
    }

    /// Sanitised, without colour codes and time stamps.
    pub fn finish(mut self) -> String {
        if !self.unfinished.is_empty() {
            self.end_line();
        }
        let ending = if self.ending.lines.is_empty() {
            self.recent
        } else {
            self.ending
        };
        let parts = [self.first, self.last, ending]
            .into_iter()
            .flat_map(|part| part.lines);
        let (mut log, mut next) = (Vec::new(), 1);
        for (number, text) in BTreeMap::from_iter(parts.chain(self.failed_step)) {
            if number > next {
                log.extend(log.last().filter(|last| **last != b'\n').map(|_| b'\n'));
                log.extend("[…]\n".as_bytes());
            }
            log.extend_from_slice(&text);
            next = number + 1;
        }
        let codes = regex!(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([AB0])");
        Untrusted::from(unix_lines(
            &codes.replace_all(&String::from_utf8_lossy(&log), ""),
        ))
        .sanitise_code()
    }
}

/// Actions begins each line like `2026-01-01T00:00:00.0000000Z `, and the first with a byte order mark.
fn without_time(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    match line.split_at_checked(29) {
        Some(([_, _, _, _, b'-', _, _, b'-', _, _, b'T', .., b'Z', b' '], rest)) => rest,
        _ => line,
    }
}
