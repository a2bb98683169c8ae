//! Applies a patch's hunks to a file's bytes. The lines that stay keep theirs.

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::format::{Hunk, Sign};
use crate::tools::{edit::listed, files::is_mostly_crlf};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn apply(content: &[u8], hunks: &[Hunk<'_>]) -> Result<Vec<u8>> {
    let line_end = if is_mostly_crlf(content) {
        "\r\n"
    } else {
        "\n"
    };
    let text = content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(content);
    let mut patched = content[..content.len() - text.len()].to_vec();
    let lacks_last_end = !text.is_empty() && !text.ends_with(b"\n");
    let text = [
        text,
        if lacks_last_end {
            line_end.as_bytes()
        } else {
            b""
        },
    ]
    .concat();
    let lines = Vec::from_iter(text.lines_with_terminator());

    let mut next = 0;
    let mut passed: &[&str] = &[];
    for hunk in hunks.iter().filter(|hunk| !hunk.lines.is_empty()) {
        // Two changes in one class both name it.
        let shared = hunk
            .anchors
            .iter()
            .zip(passed)
            .take_while(|(a, b)| a == b)
            .count();
        let from = past_anchors(&lines, next, &hunk.anchors[shared..])?;
        passed = &hunk.anchors;
        let changes = without_phantom_line(hunk, &lines);
        let start = place(&lines, from, hunk, changes)?.min(lines.len());
        patched.extend(lines[next..start].concat());
        next = start;
        for &(sign, line) in changes {
            match sign {
                Sign::Kept => patched.extend(lines[next]),
                Sign::Added => patched.extend([line, line_end].concat().bytes()),
                Sign::Removed => {}
            }
            next += usize::from(sign != Sign::Added);
        }
    }
    patched.extend(lines[next..].concat());
    if lacks_last_end && patched.ends_with_str(line_end) {
        patched.truncate(patched.len() - line_end.len());
    }
    Ok(patched)
}

/// A hunk's lines. A model may take a file's last line break for the start of an empty line.
fn without_phantom_line<'a>(hunk: &'a Hunk<'a>, lines: &[&[u8]]) -> &'a [(Sign, &'a str)] {
    let Some((&(Sign::Kept, ""), rest)) = hunk.lines.split_last() else {
        return &hunk.lines;
    };
    let ends_file = !old_lines(rest).is_empty()
        && places(lines, 0, rest).last()
            == Some(&lines.len().saturating_sub(old_lines(rest).len()));
    if ends_file && places(lines, 0, &hunk.lines).is_empty() {
        return rest;
    }
    &hunk.lines
}

/// The index of the last of `anchors`, which follow each other at or after `from`.
fn past_anchors(lines: &[&[u8]], mut from: usize, anchors: &[&str]) -> Result<usize> {
    for anchor in anchors {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let holds_it = |line: &&[u8]| {
            let is_whole = |at: usize| {
                !line[..at].last().is_some_and(is_word)
                    && !line.get(at + anchor.len()).is_some_and(is_word)
            };
            line.find_iter(anchor).any(is_whole)
        };
        let same = lines[from..]
            .iter()
            .position(|line| line.trim() == anchor.as_bytes());
        let found = same.or_else(|| lines[from..].iter().position(holds_it));
        from += found.with_context(|| format!("the line {anchor:?} is not there"))?;
    }
    Ok(from)
}

fn old_lines<'a>(changes: &[(Sign, &'a str)]) -> Vec<&'a str> {
    let old = changes.iter().filter(|(sign, _)| *sign != Sign::Added);
    old.map(|(_, text)| *text).collect()
}

/// Every index, at or after `from`, at which the lines are that `changes` keep or remove. There must be some.
fn places(lines: &[&[u8]], from: usize, changes: &[(Sign, &str)]) -> Vec<usize> {
    let old = old_lines(changes);
    let is_there = |window: &[&[u8]]| {
        let mut pairs = window.iter().zip(&old);
        pairs.all(|(line, text)| line.trim_end() == text.trim_end().as_bytes())
    };
    let windows = (from..).zip(lines[from..].windows(old.len()));
    windows
        .filter(|(_, window)| is_there(window))
        .map(|(start, _)| start)
        .collect()
}

/// The index of the hunk's first line, at or after `from`. Several places are told apart only by an anchor.
fn place(lines: &[&[u8]], from: usize, hunk: &Hunk<'_>, changes: &[(Sign, &str)]) -> Result<usize> {
    let Some(first) = old_lines(changes).first().copied() else {
        ensure!(
            !hunk.has_numbers,
            "line numbers tell no place. Give the lines around the new ones"
        );
        let follows_anchor = !hunk.anchors.is_empty() && !hunk.is_at_end;
        return Ok(if follows_anchor {
            from + 1
        } else {
            lines.len()
        });
    };
    let places = places(lines, from, changes);
    match places[..] {
        [] => bail!(
            "the lines that begin with {first:?} are not there. Read the file, and copy them exactly"
        ),
        [.., last] if hunk.is_at_end => Ok(last),
        [only] => Ok(only),
        [nearest, ..] if !hunk.anchors.is_empty() => Ok(nearest),
        _ => {
            let numbers = Vec::from_iter(places.iter().map(|start| start + 1));
            bail!(
                "a change fits at lines {}. Give it more context",
                listed(&numbers)
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::format::{Action, parse};
    use super::*;

    fn patched(content: &str, hunks: &str) -> Result<String, String> {
        let patch = format!("*** Begin Patch\n*** Update File: a\n{hunks}\n*** End Patch");
        let Action::Update { hunks, .. } = &parse(&patch).unwrap()[0].action else {
            panic!("it is an update");
        };
        let result = apply(content.as_bytes(), hunks).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(result).unwrap())
    }

    #[test]
    fn hunks_land_in_their_place_and_change_nothing_else() {
        for (content, hunks, expected) in [
            ("a\nb\nc\n", "@@\n a\n-b\n+B\n c", "a\nB\nc\n"),
            ("\u{feff}a \r\nb", " a\n-b\n+B\n+C", "\u{feff}a \r\nB\r\nC"),
            (
                "f()\n x\ng()\n x\n",
                "@@ g()\n- x\n+ y",
                "f()\n x\ng()\n y\n",
            ),
            ("a\nb\nc\n", "@@ -1,1 +1,1 @@\n-a\n\n@@\n-c\n+d", "b\nd\n"),
            ("x\nx\n", "-x\n+y\n*** End of File", "x\ny\n"),
            ("a\nb\n", "@@ a\n+new", "a\nnew\nb\n"),
            ("a", "+b", "a\nb"),
            ("", "+b", "b\n"),
            (
                "class A:\n x\n y\nclass AB:\n y\n",
                "@@ class A\n- x\n@@ class A\n- y",
                "class A:\nclass AB:\n y\n",
            ),
            ("f\nx\nx\n\ng\n", "@@ f\n-x\n+z\n ", "f\nx\nz\n\ng\n"),
            ("a\n\nb\n", "+new\n ", "a\nnew\n\nb\n"),
            ("a\n", "-a\n+b  \n ", "b  \n"),
        ] {
            assert_eq!(patched(content, hunks).as_deref(), Ok(expected), "{hunks}");
        }
    }

    #[test]
    fn a_place_is_never_guessed() {
        assert!(
            patched("x\ny\n", "@@ -1,0 +2,1 @@\n+z")
                .unwrap_err()
                .contains("line numbers")
        );
        assert!(
            patched("x\ny\nx\n", "-x\n+z")
                .unwrap_err()
                .contains("lines 1, 3")
        );
        assert!(
            patched("  x\n", "-x\n+z")
                .unwrap_err()
                .contains("not there")
        );
        assert!(patched("x\n", "@@ f()\n-x").unwrap_err().contains("f()"));
    }
}
