//! Cuts a log, as it streams by, to its first failures, its last ones, and the end of the step that failed.

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock},
};

use regex::bytes::Regex;

use crate::{Untrusted, sanitise::text::unix_lines};

/// The size of each of the three parts.
const PART_BYTES: usize = 3_400;

/// The longest line. A longer one counts as several, so a log without line breaks takes no more memory
/// than another.
const LINE_BYTES: usize = 400;

/// How many lines are kept around a sign of failure.
const BEFORE: usize = 2;
const AFTER: usize = 8;

/// A sign of failure, as compilers and test runners write it. A colour code may stand on either side.
static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r"(?x-u)
        (?: \b | \dm ) (?: (?i: error | fatal | panic ) (?: \x1b\[[\d;]*m )* (?: [:!\[\]] | \ TS\d )
                         | FAIL (?: ED | URE )? \b | ERROR\b | ERR! | failures: | panicked\ at | Traceback | not\ ok\b )
        | [a-z] (?: Error | Exception ) \b | (?u: [✕✖✗●] )";
    Regex::new(signs).expect("the pattern is valid")
});

/// A line of the log.
#[derive(Clone)]
struct Line {
    number: u64,
    /// Its bytes, with the line break if it has one.
    text: Arc<[u8]>,
}

/// The lines worth keeping of a log that is fed in pieces.
#[derive(Default)]
pub struct Excerpt {
    /// The start of the next line.
    unfinished: Vec<u8>,
    /// The number of lines so far.
    count: u64,
    /// The few lines before this one, unless they are kept already.
    before: VecDeque<Line>,
    /// The number of the last line that is kept for the latest sign of failure.
    keep_until: u64,
    /// The lines around the first signs of failure.
    first: Part,
    /// The lines around the last signs of failure.
    last: Part,
    /// What came since Actions last reported an error. At the end, that is only cleaning up.
    recent: Part,
    /// What led up to the last error that Actions reported.
    ending: Part,
    /// The heading of the present step.
    step: Option<Line>,
    /// The heading of the step that failed.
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
        self.bytes += line.text.len();
        self.lines.push_back(line);
        while self.bytes > PART_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len();
        }
    }
}

impl Excerpt {
    /// Takes the next piece of the log, which may end anywhere.
    pub fn feed(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() {
            let room = chunk.len().min(LINE_BYTES - self.unfinished.len());
            let line_break = chunk[..room].iter().position(|byte| *byte == b'\n');
            let length = line_break.map_or(room, |at| at + 1);
            let (taken, rest) = chunk.split_at(length);
            self.unfinished.extend_from_slice(taken);
            chunk = rest;
            if line_break.is_some() || self.unfinished.len() == LINE_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.count += 1;
        let line = Line {
            number: self.count,
            text: without_time(&self.unfinished).into(),
        };
        self.unfinished.clear();
        self.follow_steps(&line);
        self.keep_near_failure(line);
    }

    /// Notes the steps and the errors that Actions itself reports.
    fn follow_steps(&mut self, line: &Line) {
        self.recent.push(line.clone());
        if line.text.starts_with(b"##[group]Run ") {
            self.step = Some(line.clone());
        } else if line.text.starts_with(b"##[error]") {
            for line in std::mem::take(&mut self.recent).lines {
                self.ending.push(line);
            }
            self.failed_step = self.step.clone();
        }
    }

    /// Keeps a line that is near a sign of failure, or holds it for a while in case one follows.
    fn keep_near_failure(&mut self, line: Line) {
        if SIGN.is_match(&line.text) {
            self.keep_until = line.number + AFTER as u64;
        }
        self.before.push_back(line);
        if self.count > self.keep_until {
            if self.before.len() > BEFORE {
                self.before.pop_front();
            }
            return;
        }
        for line in self.before.drain(..) {
            let fits_first = self.first.bytes + line.text.len() <= PART_BYTES;
            if fits_first && self.last.lines.is_empty() {
                self.first.push(line);
            } else {
                self.last.push(line);
            }
        }
    }

    /// The excerpt, sanitised, without colour codes and time stamps.
    pub fn finish(mut self) -> String {
        if !self.unfinished.is_empty() {
            self.end_line();
        }
        let log = join(self.into_lines());
        let log = pullwright_protocol::without_colours(&String::from_utf8_lossy(&log));
        Untrusted::from(unix_lines(&log)).sanitise_code()
    }

    /// The lines that were kept, in order, each once.
    fn into_lines(self) -> Vec<Line> {
        let ending = if self.ending.lines.is_empty() {
            self.recent
        } else {
            self.ending
        };
        let mut lines = Vec::new();
        lines.extend(self.first.lines);
        lines.extend(self.last.lines);
        lines.extend(ending.lines);
        lines.extend(self.failed_step);
        lines.sort_by_key(|line| line.number);
        lines.dedup_by_key(|line| line.number);
        lines
    }
}

/// Joins lines, with a mark wherever some are left out.
fn join(lines: Vec<Line>) -> Vec<u8> {
    let mut log = Vec::new();
    let mut next_number = 1;
    for line in lines {
        if line.number > next_number {
            if !log.is_empty() && !log.ends_with(b"\n") {
                log.push(b'\n');
            }
            log.extend_from_slice("[…]\n".as_bytes());
        }
        log.extend_from_slice(&line.text);
        next_number = line.number + 1;
    }
    log
}

/// A line without its time stamp. Actions begins each like `2026-01-01T00:00:00.0000000Z `, and the first
/// with a byte order mark.
fn without_time(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    match line.split_at_checked(29) {
        Some(([_, _, _, _, b'-', _, _, b'-', _, _, b'T', .., b'Z', b' '], rest)) => rest,
        _ => line,
    }
}
