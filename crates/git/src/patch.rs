//! Reads git's unified diffs. Everything on the host that looks into one comes here.

use std::ops::{Range, RangeInclusive};

/// What one line of a diff is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// From `diff --git` up to the file's first hunk.
    FileHeader,
    /// `@@ -1,2 +3,4 @@`
    HunkHeader,
    Added,
    Removed,
    /// An unchanged line, or a remark such as "No newline at end of file".
    Context,
}

/// The lines of a diff, whole, each with its kind.
///
/// Every line in a hunk starts with a sign, so no content can pass for a header.
pub fn lines(diff: &str) -> impl Iterator<Item = (LineKind, &str)> {
    let mut is_in_hunk = false;
    diff.lines().map(move |line| {
        if line.starts_with("diff ") {
            is_in_hunk = false;
        }
        let kind = match line.as_bytes() {
            [b'@', b'@', ..] => LineKind::HunkHeader,
            _ if !is_in_hunk => LineKind::FileHeader,
            [b'+', ..] => LineKind::Added,
            [b'-', ..] => LineKind::Removed,
            _ => LineKind::Context,
        };
        is_in_hunk = kind != LineKind::FileHeader;
        (kind, line)
    })
}

/// The hunks of one file.
#[derive(Debug, PartialEq)]
pub struct FilePatch<'a> {
    /// The file's path after the change, or before it where it is deleted.
    pub path: String,
    pub hunks: Vec<Hunk<'a>>,
}

/// One run of changed lines.
#[derive(Debug, PartialEq)]
pub struct Hunk<'a> {
    /// The lines that it spans in the old file, counted from 0, context included.
    pub old: Range<usize>,
    /// The same in the new file.
    pub new: Range<usize>,
    /// The added lines, without their sign.
    pub added: Vec<&'a str>,
    pub removed: Vec<&'a str>,
}

impl Hunk<'_> {
    /// The numbers of its lines in the new file, as people count them. `None` where it leaves none.
    pub fn new_lines(&self) -> Option<RangeInclusive<u32>> {
        if self.new.is_empty() {
            return None;
        }
        Some(self.new.start as u32 + 1..=self.new.end as u32)
    }
}

/// The files of a diff that have hunks, in its order.
pub fn files(diff: &str) -> Vec<FilePatch<'_>> {
    let mut files = Vec::<FilePatch>::new();
    // Named by the latest header, and waiting for its first hunk.
    let mut next_path = None;
    for (kind, line) in lines(diff) {
        if kind == LineKind::FileHeader {
            next_path = path_in(line).or(next_path);
            continue;
        }
        if let Some(path) = next_path.take() {
            let hunks = Vec::new();
            files.push(FilePatch { path, hunks });
        }
        let Some(file) = files.last_mut() else {
            continue;
        };
        match (kind, file.hunks.last_mut()) {
            (LineKind::HunkHeader, _) => file.hunks.push(Hunk {
                old: span(line, '-').unwrap_or_default(),
                new: span(line, '+').unwrap_or_default(),
                added: Vec::new(),
                removed: Vec::new(),
            }),
            (LineKind::Added, Some(hunk)) => hunk.added.push(&line[1..]),
            (LineKind::Removed, Some(hunk)) => hunk.removed.push(&line[1..]),
            _ => {}
        }
    }
    files
}

/// The path in a line like `--- a/old` or `+++ b/new`.
fn path_in(header: &str) -> Option<String> {
    let name = header
        .strip_prefix("--- ")
        .or(header.strip_prefix("+++ "))?;
    // Git ends a name that has a space with a tab.
    let name = name.trim_end_matches('\t');
    let name = match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => unescape(quoted),
        None => name.to_owned(),
    };
    let path = name.strip_prefix("a/").or(name.strip_prefix("b/"))?;
    Some(path.to_owned())
}

/// Undoes the C escapes with which git quotes an unusual name.
fn unescape(quoted: &str) -> String {
    let mut name = Vec::new();
    let mut bytes = quoted.bytes();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            name.push(byte);
            continue;
        }
        name.push(match bytes.next().unwrap_or(b'\\') {
            b'a' => 7,
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            first @ b'0'..=b'3' => {
                let digits = bytes.by_ref().take(2);
                digits.fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            other => other,
        });
    }
    String::from_utf8_lossy(&name).into()
}

/// The side with `sign` of a header like `@@ -1,2 +3,4 @@`.
fn span(header: &str, sign: char) -> Option<Range<usize>> {
    let side = header.split(' ').find_map(|word| word.strip_prefix(sign))?;
    let (first, count) = side.split_once(',').unwrap_or((side, "1"));
    let first = first.parse::<u32>().ok()? as usize;
    let count = count.parse::<u32>().ok()? as usize;
    // An empty side names the line before it.
    let start = if count == 0 {
        first
    } else {
        first.checked_sub(1)?
    };
    let end = u32::try_from(start + count).ok()?;
    Some(start..end as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_never_passes_for_a_header() {
        let diff = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +3,2 @@ fn\n--- a/old\n+++ b/forged\n+@@ -1 +9 @@\n";
        let hunks = vec![Hunk {
            old: 0..1,
            new: 2..4,
            added: vec!["++ b/forged", "@@ -1 +9 @@"],
            removed: vec!["-- a/old"],
        }];
        let path = "a".into();
        assert_eq!(files(diff), [FilePatch { path, hunks }]);
    }

    #[test]
    fn every_kind_of_name_is_read() {
        for (old, new, path) in [
            ("a/two words\t", "b/two words\t", "two words"),
            ("/dev/null", "b/b/new", "b/new"),
            ("a/gone", "/dev/null", "gone"),
            ("a/old", r#""b/say \"\303\251\"\t\\""#, "say \"é\"\t\\"),
        ] {
            let diff = format!(
                "diff --git x y\nBinary files differ\ndiff --git x y\n--- {old}\n+++ {new}\n@@ -1 +0,0 @@\n-a\n"
            );
            let files = files(&diff);
            assert_eq!((files.len(), &*files[0].path), (1, path));
            assert_eq!(files[0].hunks[0].new_lines(), None);
        }
    }
}
