//! Finds the hunks of a Python file that only change its doc tests.

use std::ops::Range;

use pullwright_git::patch::Hunk;

/// What a line is, to a doc test.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    /// A line with `>>>`, or the output that it expects.
    Example,
    Blank,
    Other,
}

/// The lines of a file's two versions.
pub struct Examples {
    old: Vec<Line>,
    new: Vec<Line>,
}

impl Examples {
    pub fn new(old: &[u8], new: &[u8]) -> Self {
        Self {
            old: lines(old),
            new: lines(new),
        }
    }

    /// Whether `hunk` changes examples, and nothing else.
    pub fn hold(&self, hunk: &Hunk) -> bool {
        let part = |lines: &[Line], range: &Range<usize>| {
            lines.get(range.clone()).unwrap_or_default().to_vec()
        };
        let changed = [part(&self.old, &hunk.old), part(&self.new, &hunk.new)].concat();
        changed.contains(&Line::Example) && !changed.contains(&Line::Other)
    }
}

fn lines(source: &[u8]) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in String::from_utf8_lossy(source).lines().map(str::trim) {
        let goes_on = lines.last() == Some(&Line::Example);
        lines.push(match line {
            "" => Line::Blank,
            _ if line.contains("\"\"\"") || line.contains("'''") => Line::Other,
            _ if goes_on || line.starts_with(">>>") => Line::Example,
            _ => Line::Other,
        });
    }
    lines
}
