//! Replaces text in a file's bytes, and changes nothing else: not its line ends, not its encoding.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

/// A file after a replacement.
#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    /// The line on which each replacement now begins.
    pub lines: Vec<usize>,
}

/// A file's content as matching sees it: with LF for each CRLF.
struct Normalised {
    text: Vec<u8>,
    /// The offsets in `text` of every LF.
    line_ends: Vec<usize>,
    /// Those of them that have a CR before them in the file.
    crlf_ends: Vec<usize>,
}

impl Normalised {
    fn new(content: &[u8]) -> Self {
        let text = content.replace("\r\n", "\n");
        let line_ends = text.find_iter("\n").collect();
        let crlf_ends = content
            .find_iter("\r\n")
            .enumerate()
            .map(|(earlier, offset)| offset - earlier)
            .collect();
        Self {
            text,
            line_ends,
            crlf_ends,
        }
    }

    /// Where `offset` in `text` is in the file.
    fn file_offset(&self, offset: usize) -> usize {
        offset + self.crlf_ends.partition_point(|&end| end < offset)
    }

    /// The number of the line that holds `offset`, from 1.
    fn line_number(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    /// How the file ends the line that holds `offset`, or else its last whole line.
    fn line_end(&self, offset: usize) -> &'static str {
        let own = self.line_ends.get(self.line_number(offset) - 1);
        match own.or(self.line_ends.last()) {
            Some(end) if self.crlf_ends.binary_search(end).is_ok() => "\r\n",
            _ => "\n",
        }
    }

    /// The offsets of `old`. Fails unless there is exactly one, or at least one with `all`.
    fn find(&self, old: &str, all: bool) -> Result<Vec<usize>> {
        let mut matches: Vec<usize> = self.text.find_iter(old).collect();
        if matches.is_empty() {
            bail!("`old` is not in the file. {}", hint(&self.text, old));
        }
        if all {
            return Ok(matches);
        }
        // A second match that overlaps the first makes it ambiguous too.
        if let [first] = matches[..]
            && let Some(distance) = self.text[first + 1..].find(old)
        {
            matches.push(first + 1 + distance);
        }
        ensure!(
            matches.len() == 1,
            "`old` matches {} places, at lines {}. Add nearby lines to make it unique, or set `all`.",
            matches.len(),
            listed(&self.line_numbers(&matches))
        );
        Ok(matches)
    }

    fn line_numbers(&self, offsets: &[usize]) -> Vec<usize> {
        offsets
            .iter()
            .map(|&offset| self.line_number(offset))
            .collect()
    }
}

/// Replaces `old` by `new`: its only match, or with `all` every one.
pub fn replace(content: &[u8], old: &str, new: &str, all: bool) -> Result<Edited> {
    let old = old.replace("\r\n", "\n");
    let new = new.replace("\r\n", "\n");
    ensure!(
        !old.is_empty(),
        "`old` is empty. To create a file or replace all of it, use write_file."
    );
    ensure!(
        old != new,
        "`old` and `new` are the same, so nothing would change."
    );
    let file = Normalised::new(content);
    let matches = file.find(&old, all)?;
    // In Shift-JIS, GBK and Big5, a character's second byte may look like ASCII from `@` on.
    let may_split = |&offset: &usize| {
        offset > 0 && !file.text[offset - 1].is_ascii() && file.text[offset] >= b'@'
    };
    ensure!(
        content.is_utf8() || !matches.iter().any(may_split),
        "The file is not in UTF-8, and `old` may match half of a character. Begin it at a space or a line's start."
    );

    // What `old` and `new` share at either end keeps its bytes, also in a file of mixed line ends.
    let old = old.as_bytes();
    let new = new.as_bytes();
    let prefix = common_length(old.iter(), new.iter());
    let suffix = common_length(old[prefix..].iter().rev(), new[prefix..].iter().rev());
    let inserted = &new[prefix..new.len() - suffix];

    let mut edited = Vec::with_capacity(content.len());
    let mut copied = 0;
    for offset in &matches {
        let start = offset + prefix;
        let end = offset + old.len() - suffix;
        edited.extend(&content[copied..file.file_offset(start)]);
        edited.extend(inserted.replace("\n", file.line_end(start)));
        copied = file.file_offset(end);
    }
    edited.extend(&content[copied..]);
    let breaks = |text: &[u8]| text.find_iter("\n").count();
    let (gained, lost) = (breaks(new), breaks(old));
    let lines = file.line_numbers(&matches).into_iter().enumerate();
    Ok(Edited {
        content: edited,
        lines: lines
            .map(|(earlier, line)| line + earlier * gained - earlier * lost)
            .collect(),
    })
}

/// How many bytes two sequences start with in common.
fn common_length<'a>(
    one: impl Iterator<Item = &'a u8>,
    other: impl Iterator<Item = &'a u8>,
) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

/// The first ten line numbers, as text.
pub fn listed(lines: &[usize]) -> String {
    let numbers: Vec<String> = lines.iter().take(10).map(usize::to_string).collect();
    let shown = numbers.join(", ");
    if lines.len() > 10 {
        shown + "…"
    } else {
        shown
    }
}

/// Advice for an `old` that was not found. Most misses are one wrong line, or wrong indentation.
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
        assert!(error(b"\x95\\", "\\").contains("half of a character"));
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
            let content = text(30) + "\n";
            let old = text(5);
            let new = text(6);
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
