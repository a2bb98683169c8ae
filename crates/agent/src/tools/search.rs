//! `search_code`.

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use ignore::overrides::{Override, OverrideBuilder};
use pullwright_sandbox::Command;

use super::{Tools, files::shortened};

const MAX_MATCHES: usize = 200;
const MAX_CONTEXT_LINES: usize = 50;
/// The most lines that grep is asked for, context included.
const MAX_LINES: usize = 2000;
const MAX_LINE_CHARS: usize = 300;
/// Room for a line's path and number, and for one more character than is shown.
const LINE_BYTES: usize = 1000 + 4 * MAX_LINE_CHARS;
/// How much of a long line is shown before its match.
const LEADING_BYTES: usize = 100;

/// Searches the files that its input names. The first `grep` over them picks the text files: in the
/// C locale, those in any 8-bit encoding.
const GREP: &str = r#"export LC_ALL=C.UTF-8
    grep -P -e "$1" </dev/null; (($? < 2)) || { echo "Mend the pattern: escape any literal ( [ { + * ?" >&2; exit 1; }
    (($4 == 0)) || context=-C$4
    LC_ALL=C xargs -0 grep -lIsZ -D skip -d skip -e '' -- | xargs -0r grep -anHPZ $context -e "$1" -- 2>/dev/null |
        cut -b "1-$2" | head -n "$3""#;

/// For each file and line number of its input, prints the line from a little before its first match.
const AROUND: &str = r#"export LC_ALL=C.UTF-8
    line() { sed -n "$number{p;q}" < "$file"; }
    while IFS= read -rd '' file && read -r number; do
        at=$(line | grep -aobP -e "$1" | head -n 1 | cut -d : -f 1)
        skipped=$((at > $3 ? at - $3 : 0))
        ((skipped == 0)) || printf '[from byte %s] ' "$skipped"
        line | tail -c "+$((skipped + 1))" | head -c "$2" | tr -d '\r\n'; echo
    done 2>/dev/null"#;

/// A line that grep has printed.
struct Line<'a> {
    path: &'a [u8],
    number: &'a [u8],
    /// Otherwise it is context.
    is_match: bool,
    text: &'a [u8],
}

impl<'a> Line<'a> {
    /// `None` for the line between two groups.
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (path, rest) = line.split_once_str("\0")?;
        let (number, rest) = rest.split_at(rest.find_byteset(":-")?);
        Some(Self {
            path,
            number,
            is_match: rest.starts_with(b":"),
            text: &rest[1..],
        })
    }

    /// Whether its start alone might not show its match.
    fn is_long_match(&self) -> bool {
        self.is_match && self.text.chars().nth(MAX_LINE_CHARS).is_some()
    }

    fn show(&self) -> String {
        let sign = if self.is_match { ':' } else { '-' };
        let text = shortened(self.text, MAX_LINE_CHARS);
        format!(
            "{}{sign}{}{sign}{text}",
            self.path.as_bstr(),
            self.number.as_bstr()
        )
    }
}

impl Tools<'_> {
    pub(super) async fn search_code(
        &self,
        pattern: &str,
        path: Option<String>,
        glob: Option<String>,
        context: Option<usize>,
    ) -> Result<String> {
        let filter = glob_filter(&glob.unwrap_or_default())?;
        let listing = self.listing(path).await?;
        let mut files = Vec::new();
        for entry in listing.split_inclusive(|&byte| byte == 0) {
            let file = entry[..entry.len() - 1].to_path_lossy();
            if !filter.matched(file, false).is_ignore() {
                files.extend(entry);
            }
        }
        ensure!(
            !files.is_empty(),
            "No file is under that path and matches that glob. Use list_files to look."
        );

        let pattern = allow_crlf(pattern);
        let context = context.unwrap_or(0).min(MAX_CONTEXT_LINES);
        // One more than is shown, to tell when some are missing.
        let most_lines = (MAX_MATCHES * (2 * context + 1)).min(MAX_LINES) + 1;
        let grep = Command::bash(GREP)
            .arg(&pattern)
            .arg(LINE_BYTES)
            .arg(most_lines)
            .arg(context)
            .reading();
        let printed = self
            .sandbox
            .output(&grep, &files, (LINE_BYTES + 1) * most_lines)
            .await?;
        if printed.is_empty() {
            return Ok("[No matches.]".into());
        }
        let mut lines = Vec::from_iter(printed.lines().map(Line::parse));
        let kept = fitting(&lines, self.room / 2).min(most_lines - 1);
        let is_cut = kept < lines.len();
        lines.truncate(kept);

        let mut long = Vec::from_iter(lines.iter_mut().flatten().filter(|it| it.is_long_match()));
        let around = self.around_matches(&pattern, &long).await?;
        for (line, text) in long.iter_mut().zip(around.lines()) {
            line.text = text;
        }
        Ok(show(&lines, is_cut))
    }

    /// A line of text from around the match of each of `lines`.
    async fn around_matches(&self, pattern: &str, lines: &[&mut Line<'_>]) -> Result<Vec<u8>> {
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let places = lines
            .iter()
            .flat_map(|line| [line.path, b"\0", line.number, b"\n"].concat());
        let command = Command::bash(AROUND)
            .arg(pattern)
            .arg(LINE_BYTES)
            .arg(LEADING_BYTES)
            .reading();
        let max_bytes = 2 * LINE_BYTES * lines.len();
        self.sandbox
            .output(&command, &Vec::from_iter(places), max_bytes)
            .await
    }
}

/// The filter for a search's `glob`. An empty one passes every file.
fn glob_filter(glob: &str) -> Result<Override> {
    let mut filter = OverrideBuilder::new("");
    if glob.starts_with('!') {
        filter.add(glob)?;
    } else if !glob.is_empty() {
        // Unanchored, so that it means the same under any `path`.
        filter.add(&format!("**/{}", glob.trim_start_matches("./")))?;
    }
    Ok(filter.build()?)
}

/// `pattern`, with a final `$` that also matches before a CR.
fn allow_crlf(pattern: &str) -> String {
    match pattern.strip_suffix('$') {
        Some(start) if !start.ends_with('\\') => format!(r"{start}\r?$"),
        _ => pattern.into(),
    }
}

/// How many of `lines` fit `max_bytes`, with at most [`MAX_MATCHES`].
fn fitting(lines: &[Option<Line<'_>>], max_bytes: usize) -> usize {
    let mut bytes = 0;
    let mut matches = 0;
    let is_too_many = |line: &Option<Line<'_>>| {
        bytes += line.as_ref().map_or(0, |line| line.show().len()) + 1;
        matches += usize::from(line.as_ref().is_some_and(|line| line.is_match));
        bytes > max_bytes || matches > MAX_MATCHES
    };
    lines.iter().position(is_too_many).unwrap_or(lines.len())
}

fn show(lines: &[Option<Line<'_>>], is_cut: bool) -> String {
    let mut shown = String::new();
    for line in lines {
        shown += &line.as_ref().map_or("--".into(), Line::show);
        shown.push('\n');
    }
    if is_cut {
        let count = lines.iter().flatten().filter(|line| line.is_match).count();
        shown += &format!("[Cut after {count} matches. Narrow the pattern, path or glob.]");
    }
    shown
}
