//! Replaces text in a file's bytes, and changes nothing else: not its line ends, not its encoding.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    /// Where each match began.
    pub lines: Vec<usize>,
}

pub fn replace(content: &[u8], old: &str, new: &str, all: bool) -> Result<Edited> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    ensure!(
        !old.is_empty(),
        "`old` is empty. To create a file or replace all of it, use write_file."
    );
    ensure!(
        old != new,
        "`old` and `new` are the same, so nothing would change."
    );

    // Matching sees LF alone. `dropped` says before which of its offsets the file has a CR.
    let flat = content.replace("\r\n", "\n");
    let dropped = Vec::from_iter(
        content
            .find_iter("\r\n")
            .enumerate()
            .map(|(count, at)| at - count),
    );
    let in_file = |at: usize| at + dropped.partition_point(|&cr| cr < at);
    let breaks = Vec::from_iter(flat.find_iter("\n"));
    let line_of = |at: usize| breaks.partition_point(|&end| end < at) + 1;

    let mut matches = Vec::from_iter(flat.find_iter(&old));
    if let ([only], false) = (&matches[..], all) {
        let overlapping = flat[only + 1..].find(&old).map(|at| only + 1 + at);
        matches.extend(overlapping);
    }
    let lines = Vec::from_iter(matches.iter().map(|&at| line_of(at)));
    match lines.len() {
        0 => bail!("`old` is not in the file. {}", hint(&flat, &old)),
        count @ 2.. if !all => bail!(
            "`old` matches {count} places, at lines {}. Add nearby lines to make it unique, or set `all`.",
            listed(&lines)
        ),
        _ => {}
    }

    // What `old` and `new` share at either end keeps its bytes, also in a file of mixed line ends.
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let rest = old[same_start..]
        .iter()
        .rev()
        .zip(new[same_start..].iter().rev());
    let same_end = rest.take_while(|(a, b)| a == b).count();
    let inserted = &new[same_start..new.len() - same_end];

    let (mut edited, mut copied) = (Vec::with_capacity(content.len()), 0);
    for at in matches {
        let nearest_break = breaks.get(line_of(at + same_start) - 1).or(breaks.last());
        let is_crlf = nearest_break.is_some_and(|end| dropped.binary_search(end).is_ok());
        edited.extend(&content[copied..in_file(at + same_start)]);
        edited.extend(inserted.replace("\n", if is_crlf { "\r\n" } else { "\n" }));
        copied = in_file(at + old.len() - same_end);
    }
    edited.extend(&content[copied..]);
    Ok(Edited {
        content: edited,
        lines,
    })
}

pub fn listed(lines: &[usize]) -> String {
    let shown = Vec::from_iter(lines.iter().take(10).map(usize::to_string)).join(", ");
    if lines.len() > 10 {
        shown + "…"
    } else {
        shown
    }
}

/// Most misses are one wrong line, or wrong indentation.
fn hint(content: &[u8], old: &str) -> String {
    let first = old
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or(old);
    match content.lines().position(|line| line.contains_str(first)) {
        Some(index) => {
            format!(
                "Its first line is at line {}: read the file there, and copy it exactly.",
                index + 1
            )
        }
        None => "Read the file again, and copy the text exactly, without line numbers.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(content: &[u8], old: &str, new: &str) -> Vec<u8> {
        replace(content, old, new, false).unwrap().content
    }

    #[test]
    fn bytes_outside_the_change_stay() {
        assert_eq!(
            edit(b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz"),
            b"x\r\ny\r\nz\r\nc\r\n"
        );
        assert_eq!(
            edit(b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nB\nc\nd"),
            b"a\r\nB\nc\r\nd"
        );
        assert_eq!(
            edit(b"\xef\xbb\xbfcaf\xe9 = 1", "= 1", "= 2"),
            b"\xef\xbb\xbfcaf\xe9 = 2"
        );
        assert_eq!(edit(b"a\nb\n", "a\r\n", "c\r\n"), b"c\nb\n");
    }

    #[test]
    fn a_miss_or_a_double_match_says_where_to_look() {
        let error =
            |content: &[u8], old| replace(content, old, "x", false).unwrap_err().to_string();
        assert!(error(b"a\n\tb\nc\n", "  b\nc").contains("at line 2"));
        assert!(error(b"a\nb\na\n", "a").contains("2 places, at lines 1, 3"));
        assert!(error(b"}\n}\n}\n", "}\n}").contains("2 places, at lines 1, 2"));
        assert!(error(b"a", "").contains("write_file"));
    }

    #[test]
    fn any_edit_agrees_with_plain_replacement_in_either_line_end() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut text = |most: usize| {
            String::from_iter(
                (0..random.usize(..most)).map(|_| ['a', 'b', '\n', 'é'][random.usize(..4)]),
            )
        };
        let mut edits = 0;
        for _ in 0..5000 {
            let (content, old, new) = (text(30) + "\n", text(5), text(6));
            for end in ["\n", "\r\n"] {
                let result = replace(content.replace('\n', end).as_bytes(), &old, &new, true);
                if old.is_empty() || old == new || !content.contains(&old) {
                    assert!(result.is_err());
                    continue;
                }
                let expected = content.replace(&old, &new).replace('\n', end);
                assert_eq!(
                    result.unwrap().content,
                    expected.as_bytes(),
                    "{content:?} {old:?} {new:?}"
                );
                edits += 1;
            }
        }
        assert!(edits > 2000);
    }
}
