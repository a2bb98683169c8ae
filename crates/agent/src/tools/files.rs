//! `read_file`, `edit_file` and `write_file`.

use anyhow::{Result, anyhow, ensure};
use bstr::ByteSlice;
use pullwright_sandbox::Gone;

use super::{Tools, edit};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_LINE_CHARS: usize = 2000;

impl Tools<'_> {
    pub(super) async fn read_file(
        &self,
        path: &str,
        offset: Option<usize>,
        limit: Option<usize>,
    ) -> Result<String> {
        let content = self.read_text(path).await?;
        let (first, total) = (offset.unwrap_or(1).max(1), content.lines().count());
        if total == 0 {
            return Ok("[The file is empty.]".into());
        }
        ensure!(first <= total, "{path} has only {total} lines.");

        let (mut shown, mut last) = (String::new(), first);
        let wanted = limit.filter(|&limit| limit > 0).unwrap_or(total);
        for (number, line) in (1..).zip(content.lines()).skip(first - 1).take(wanted) {
            let line = format!("{number}\t{}\n", shortened(line, MAX_LINE_CHARS));
            if number > first && shown.len() + line.len() + 100 > self.room {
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
        let edited = edit::replace(&self.read_text(path).await?, old, new, all)?;
        self.sandbox.write(path, &edited.content).await?;
        Ok(format!(
            "Edited {path} at line {}.",
            edit::listed(&edited.lines)
        ))
    }

    pub(super) async fn write_file(&self, path: &str, mut content: String) -> Result<String> {
        let before = self.sandbox.read(path, MAX_FILE_BYTES).await;
        let is_crlf =
            |bytes: &[u8]| bytes.find_iter("\r\n").count() * 2 > bytes.find_iter("\n").count();
        let mut note = "";
        if before.as_deref().is_ok_and(is_crlf) && !content.contains('\r') {
            content = content.replace('\n', "\r\n");
            note = " Its CRLF line ends were kept.";
        }
        self.sandbox.write(path, content.as_bytes()).await?;
        let verb = if before.is_ok() {
            "Replaced"
        } else {
            "Created"
        };
        Ok(format!("{verb} {path}: {} bytes.{note}", content.len()))
    }

    async fn read_text(&self, path: &str) -> Result<Vec<u8>> {
        let content = self.sandbox.read(path, MAX_FILE_BYTES).await;
        let content = content.map_err(|error| match error.is::<Gone>() {
            true => error,
            false => anyhow!("{error} Use list_files or run_command to look."),
        })?;
        ensure!(
            !content.contains(&0),
            "{path} is binary or UTF-16. Use run_command, with iconv or od."
        );
        Ok(content)
    }
}

pub fn shortened(line: &[u8], max_chars: usize) -> String {
    match line.char_indices().nth(max_chars) {
        Some((end, ..)) => format!(
            "{} [line cut at {max_chars} characters]",
            line[..end].to_str_lossy()
        ),
        None => line.to_str_lossy().into_owned(),
    }
}
