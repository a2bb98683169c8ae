//! The lines of a pull request on which GitHub takes a comment.

use anyhow::Result;
use pullwright_github::DiffLines;
use pullwright_protocol::Oid;

use super::Mirror;

impl Mirror {
    pub async fn diff_lines(&self, target: &Oid, head: &Oid) -> Result<DiffLines> {
        // With another sign for added lines, none of them can pass for a file's header.
        let format = [
            "diff-tree",
            "-r",
            "-M",
            "--patch",
            "--unified=3",
            "--output-indicator-new=>",
            "--merge-base",
        ];
        let diff = self
            .git
            .text(&[&format[..], &[target.as_str(), head.as_str()]].concat())
            .await?;
        let (mut lines, mut path) = (DiffLines::default(), None);
        for line in diff.lines() {
            if let Some(name) = line.strip_prefix("+++ ") {
                path = name
                    .strip_prefix("b/")
                    .map(|name| name.trim_end_matches('\t'));
            } else if let (Some(path), Some((start, count @ 1..))) = (path, new_side(line)) {
                lines
                    .0
                    .entry(path.into())
                    .or_default()
                    .push(start..=start.saturating_add(count - 1));
            }
        }
        Ok(lines)
    }

    pub async fn is_ancestor(&self, earlier: &Oid, later: &Oid) -> bool {
        self.git
            .text(&[
                "merge-base",
                "--is-ancestor",
                earlier.as_str(),
                later.as_str(),
            ])
            .await
            .is_ok()
    }
}

/// The first line and the number of lines, from a header like `@@ -1,2 +3,4 @@`.
fn new_side(header: &str) -> Option<(u32, u32)> {
    let range = header
        .strip_prefix("@@ -")?
        .split(' ')
        .nth(1)?
        .strip_prefix('+')?;
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    start.parse().ok().zip(count.parse().ok())
}
