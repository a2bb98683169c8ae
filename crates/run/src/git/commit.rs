//! Reads a commit, with no checkout.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pullwright_protocol::Oid;

use super::Git;

impl Git {
    /// Those of `paths` that are files in `commit`. Links are followed inside the commit alone.
    pub(crate) async fn files<'a>(
        &self,
        commit: &Oid,
        paths: &[&'a str],
    ) -> Result<HashMap<&'a str, Vec<u8>>> {
        let request = String::from_iter(paths.iter().map(|path| format!("{commit}:{path}\n")));
        let args = [
            "cat-file",
            "--batch=%(objecttype) %(objectsize)",
            "--follow-symlinks",
        ];
        let reply = self.bytes(&args, request.as_bytes()).await?;
        let (mut rest, mut files) = (&reply[..], HashMap::new());
        for path in paths {
            let end = rest
                .iter()
                .position(|&byte| byte == b'\n')
                .context("git cat-file ended early")?;
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let Some((kind, Ok(size))) = header
                .split_once(' ')
                .map(|(kind, size)| (kind, size.parse::<usize>()))
            else {
                continue;
            };
            let (content, after) = rest
                .split_at_checked(size + 1)
                .context("git cat-file ended early")?;
            rest = after;
            if kind == "blob" {
                files.insert(*path, content[..size].to_vec());
            }
        }
        Ok(files)
    }

    pub(crate) async fn subjects(&self, commit: &Oid) -> Result<String> {
        let format = [
            "--no-commit-header",
            "--encoding=UTF-8",
            "--format=%<(120,trunc)%s",
        ];
        let args = [
            &["rev-list", "--max-count=10", "--no-merges"],
            &format[..],
            &[commit.as_str()],
        ]
        .concat();
        Ok(Vec::from_iter(self.text(&args).await?.lines().map(str::trim_end)).join("\n"))
    }

    /// The names at the top of `commit`. A folder's ends in a slash.
    pub(crate) async fn top(&self, commit: &Oid) -> Result<String> {
        let entries = self.text(&["ls-tree", "-z", commit.as_str()]).await?;
        let name = |(about, name): (&str, &str)| {
            format!("{name}{}", if about.contains("blob") { "" } else { "/" })
        };
        Ok(Vec::from_iter(
            entries
                .split('\0')
                .filter_map(|entry| entry.split_once('\t'))
                .map(name),
        )
        .join(" "))
    }
}
