//! Applies a patch's hunks to a file's bytes. The lines that stay keep theirs.

use anyhow::{Context, Result, bail};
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
    for hunk in hunks.iter().filter(|hunk| !hunk.lines.is_empty()) {
        let changes = without_trailing_blanks(hunk);
        let start = place(&lines, next, hunk, changes)?;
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

/// A hunk's lines, less the empty ones that only set it apart from the next.
fn without_trailing_blanks<'a>(hunk: &'a Hunk<'a>) -> &'a [(Sign, &'a str)] {
    let last = hunk
        .lines
        .iter()
        .rposition(|line| *line != (Sign::Kept, ""));
    &hunk.lines[..last.map_or(0, |last| last + 1)]
}

/// The index of the hunk's first line, at or after `from`. Several places are told apart only by an anchor.
fn place(
    lines: &[&[u8]],
    mut from: usize,
    hunk: &Hunk<'_>,
    changes: &[(Sign, &str)],
) -> Result<usize> {
    for anchor in &hunk.anchors {
        let same = lines[from..]
            .iter()
            .position(|line| line.trim() == anchor.as_bytes());
        let alike = || {
            lines[from..]
                .iter()
                .position(|line| line.contains_str(anchor))
        };
        from += same
            .or_else(alike)
            .with_context(|| format!("the line {anchor:?} is not there"))?;
    }
    let old = Vec::from_iter(changes.iter().filter(|(sign, _)| *sign != Sign::Added));
    let Some((_, first)) = old.first() else {
        let follows_anchor = !hunk.anchors.is_empty() && !hunk.is_at_end;
        return Ok(if follows_anchor {
            from + 1
        } else {
            lines.len()
        });
    };
    let is_there = |window: &[&[u8]]| {
        let mut pairs = window.iter().zip(&old);
        pairs.all(|(line, (_, text))| line.trim_end() == text.trim_end().as_bytes())
    };
    let windows = (from..).zip(lines[from..].windows(old.len()));
    let places = Vec::from_iter(
        windows
            .filter(|(_, window)| is_there(window))
            .map(|(start, _)| start),
    );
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
        ] {
            assert_eq!(patched(content, hunks).as_deref(), Ok(expected), "{hunks}");
        }
    }

    #[test]
    fn a_place_is_never_guessed() {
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
