//! `read_file`, `edit_file` and `write_file`.

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bstr::ByteSlice;
use pullwright_protocol::{Image, picture};
use pullwright_sandbox::{Command, Gone, shell::PROFILE};
use regex::regex;

use super::{Shown, Tools, edit};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_LINE_CHARS: usize = 2000;

/// Room kept for the note on how to read on.
const NOTE_BYTES: usize = 100;
/// How many lines an edit shows on either side, and how many in all.
const NEARBY_LINES: usize = 3;
const MAX_EDITED_LINES: usize = 60;
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl Tools<'_> {
    /// `path`, with a leading `~` or variable replaced as a command's shell would. A name such as `$id.tsx` stays.
    pub(super) async fn expand(&self, path: &str) -> Result<String> {
        let Some(found) = regex!(r"^(?:~|\$(\w+)|\$\{(\w+)\})(?<rest>/.*|)$").captures(path) else {
            return Ok(path.into());
        };
        let variable = found
            .get(1)
            .or(found.get(2))
            .map_or("HOME", |name| name.as_str());
        let print = r#"[[ ! -f $1 ]] || source "$1" >/dev/null; printf %s "${!2-}""#;
        let print = Command::bash(print).arg(PROFILE).arg(variable).reading();
        let value = self.sandbox.output(&print, b"", 4096).await?;
        // Only a folder: another variable may be a secret, which the result would repeat.
        if !value.starts_with(b"/") {
            return Ok(path.into());
        }
        Ok(format!("{}{}", value.to_str_lossy(), &found["rest"]))
    }

    pub(super) async fn read_file(
        &self,
        path: &str,
        offset: Option<usize>,
        limit: Option<usize>,
    ) -> Result<Shown> {
        let content = self.read(path).await?;
        if regex::bytes::regex!(r"(?s-u)\A(?:\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP)")
            .is_match(&content)
        {
            return image(path, &content);
        }
        ensure_text(path, &content)?;
        let first = offset.unwrap_or(1).max(1);
        let total = content.lines().count();
        if total == 0 {
            return Ok("[The file is empty.]".to_owned().into());
        }
        ensure!(first <= total, "{path} has only {total} lines.");

        let mut shown = String::new();
        let mut last = first;
        let wanted = limit.filter(|&limit| limit > 0).unwrap_or(total);
        for (number, line) in (1..).zip(content.lines()).skip(first - 1).take(wanted) {
            let line = format!("{number}\t{}\n", shortened(line, MAX_LINE_CHARS));
            if number > first && shown.len() + line.len() + NOTE_BYTES > self.room {
                break;
            }
            shown += &line;
            last = number;
        }
        if last < total {
            shown += &format!(
                "[Lines {first} to {last} of {total}. Go on with offset {}.]",
                last + 1
            );
        }
        Ok(shown.into())
    }

    pub(super) async fn edit_file(
        &self,
        path: &str,
        old: &str,
        new: &str,
        all: bool,
    ) -> Result<String> {
        let content = self.read_text(path).await?;
        ensure_same_encoding(path, &content, new)?;
        let edited = edit::replace(&content, old, new, all)?;
        self.sandbox.write(path, &edited.content).await?;
        self.host.note_written(path).await?;
        Ok(format!(
            "Edited {path} at line {}. It now reads:\n{}",
            edit::listed(&edited.lines),
            excerpt(&edited.content, &edited.lines, new.lines().count())
        ))
    }

    pub(super) async fn write_file(&self, path: &str, mut content: String) -> Result<String> {
        let before = self.sandbox.read(path, MAX_FILE_BYTES).await;
        if let Ok(before) = &before {
            ensure_same_encoding(path, before, &content)?;
            if before.starts_with_str(BYTE_ORDER_MARK) && !content.starts_with(BYTE_ORDER_MARK) {
                content.insert_str(0, BYTE_ORDER_MARK);
            }
        }
        let mut note = "";
        if before.as_deref().is_ok_and(is_mostly_crlf) && !content.contains('\r') {
            content = content.replace('\n', "\r\n");
            note = " Its CRLF line ends were kept.";
        }
        self.sandbox.write(path, content.as_bytes()).await?;
        self.host.note_written(path).await?;
        let verb = if before.is_ok() {
            "Replaced"
        } else {
            "Created"
        };
        Ok(format!("{verb} {path}: {} bytes.{note}", content.len()))
    }

    pub(super) async fn read_text(&self, path: &str) -> Result<Vec<u8>> {
        let content = self.read(path).await?;
        ensure_text(path, &content)?;
        Ok(content)
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        match self.sandbox.read(path, MAX_FILE_BYTES).await {
            Ok(content) => Ok(content),
            Err(error) if error.is::<Gone>() => Err(error),
            Err(error) => bail!("{error} Use list_files or run_command to look."),
        }
    }
}

fn ensure_text(path: &str, content: &[u8]) -> Result<()> {
    ensure!(
        !content.contains(&0),
        "{path} is binary or UTF-16. Use run_command, with iconv or od."
    );
    Ok(())
}

/// Fails where `text`, which is written as UTF-8, would not be in the encoding of the file that has `content`.
pub fn ensure_same_encoding(path: &str, content: &[u8], text: &str) -> Result<()> {
    let is_wide = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    ensure!(
        !is_wide && (text.is_ascii() || content.is_utf8()),
        "{path} is not in UTF-8, so this text would change its encoding or mix two. Nothing was written. \
         With run_command, convert a copy by iconv, change that, and convert it back."
    );
    Ok(())
}

fn image(path: &str, content: &[u8]) -> Result<Shown> {
    ensure!(
        content.len() <= picture::MOST_BYTES,
        "{path} has over {} bytes. Look at a smaller copy.",
        picture::MOST_BYTES
    );
    let media_type =
        picture::media_type(content).with_context(|| format!("{path} cannot be shown"))?;
    Ok(Shown {
        text: format!("[The image {path}.]"),
        image: Some(Image {
            source: path.into(),
            media_type: media_type.into(),
            base64: BASE64_STANDARD.encode(content),
        }),
    })
}

/// The lines of `content` that are in or near the changes, each of which has `length` lines from one of `starts`.
fn excerpt(content: &[u8], starts: &[usize], length: usize) -> String {
    let is_near = |&(number, _): &(usize, &[u8])| {
        let begun = starts.partition_point(|&start| start <= number + NEARBY_LINES);
        starts[..begun]
            .last()
            .is_some_and(|start| number < start + length + NEARBY_LINES)
    };
    let mut shown = String::new();
    for (count, (number, line)) in (1..).zip(content.lines()).filter(is_near).enumerate() {
        if count == MAX_EDITED_LINES {
            return format!("{shown}[More from line {number} on.]");
        }
        shown += &format!("{number}\t{}\n", shortened(line, MAX_LINE_CHARS));
    }
    shown
}

/// A line as text, cut at `max_chars` with a note.
pub fn shortened(line: &[u8], max_chars: usize) -> String {
    match line.char_indices().nth(max_chars) {
        Some((end, ..)) => format!(
            "{} [line cut at {max_chars} characters]",
            line[..end].to_str_lossy()
        ),
        None => line.to_str_lossy().into_owned(),
    }
}

pub fn is_mostly_crlf(content: &[u8]) -> bool {
    content.find_iter("\r\n").count() * 2 > content.find_iter("\n").count()
}
