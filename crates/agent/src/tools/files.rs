//! `read_file`, `edit_file` and `write_file`.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use pullwright_sandbox::Gone;

use super::{Tools, edit};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_LINE_CHARS: usize = 2000;

/// Room kept for the note on how to read on.
const NOTE_BYTES: usize = 100;

impl Tools<'_> {
    pub(super) async fn read_file(
        &self,
        path: &str,
        offset: Option<usize>,
        limit: Option<usize>,
    ) -> Result<String> {
        let content = self.read_text(path).await?;
        let first = offset.unwrap_or(1).max(1);
        let total = content.lines().count();
        if total == 0 {
            return Ok("[The file is empty.]".into());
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
        Ok(shown)
    }

    pub(super) async fn edit_file(
        &self,
        path: &str,
        old: &str,
        new: &str,
        all: bool,
    ) -> Result<String> {
        let content = self.read_text(path).await?;
        let edited = edit::replace(&content, old, new, all)?;
        self.sandbox.write(path, &edited.content).await?;
        self.host.note_written(path).await?;
        Ok(format!(
            "Edited {path} at line {}.",
            edit::listed(&edited.lines)
        ))
    }

    pub(super) async fn write_file(&self, path: &str, mut content: String) -> Result<String> {
        let before = self.sandbox.read(path, MAX_FILE_BYTES).await;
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

    async fn read_text(&self, path: &str) -> Result<Vec<u8>> {
        let content = match self.sandbox.read(path, MAX_FILE_BYTES).await {
            Ok(content) => content,
            Err(error) if error.is::<Gone>() => return Err(error),
            Err(error) => bail!("{error} Use list_files or run_command to look."),
        };
        ensure!(
            !content.contains(&0),
            "{path} is binary or UTF-16. Use run_command, with iconv or od."
        );
        Ok(content)
    }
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

fn is_mostly_crlf(content: &[u8]) -> bool {
    content.find_iter("\r\n").count() * 2 > content.find_iter("\n").count()
}
