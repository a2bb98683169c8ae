//! `apply_patch`.

mod format;
mod hunks;

use anyhow::{Context, Result};
use pullwright_sandbox::Command;

use self::format::{Action, FilePatch, Sign};
use super::{Tools, files::ensure_same_encoding};

/// What is done to one file, once the whole patch is known to apply.
enum Step {
    Write { path: String, content: Vec<u8> },
    Move { from: String, to: String },
    Delete { path: String },
}

/// The files that `patch` names.
pub fn paths(patch: &str) -> Vec<&str> {
    let files = format::parse(patch).unwrap_or_default();
    files.iter().map(|file| file.path).collect()
}

impl Tools<'_> {
    pub(super) async fn apply_patch(&self, patch: &str) -> Result<String> {
        let files = format::parse(patch)?;
        let mut steps = Vec::new();
        for file in &files {
            let planned = self.steps_for(file).await;
            steps
                .extend(planned.with_context(|| format!("Nothing was changed. In {}", file.path))?);
        }
        self.ensure_distinct(&steps).await?;
        let mut report = Vec::new();
        for step in steps {
            let done = self.take(step).await;
            report.push(done.with_context(|| format!("The patch stopped. {}", report.join(" ")))?);
        }
        Ok(report.join("\n"))
    }

    async fn steps_for(&self, file: &FilePatch<'_>) -> Result<Vec<Step>> {
        let path = self.expand(file.path).await?;
        match &file.action {
            Action::Add(lines) => {
                self.ensure_free(&path).await?;
                let content = lines
                    .iter()
                    .flat_map(|line| [line, "\n"])
                    .collect::<String>()
                    .into();
                Ok(vec![Step::Write { path, content }])
            }
            Action::Delete => {
                let is_file =
                    r#"[[ -f $1 || -L $1 ]] || { echo "there is no such file" >&2; exit 1; }"#;
                self.bash(is_file, &[&path]).await?;
                Ok(vec![Step::Delete { path }])
            }
            Action::Update { move_to, hunks } => {
                let before = self.read_text(&path).await?;
                let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
                let added: String = lines
                    .filter(|(sign, _)| *sign == Sign::Added)
                    .map(|(_, text)| *text)
                    .collect();
                ensure_same_encoding(&path, &before, &added)?;
                let content = hunks::apply(&before, hunks)?;
                let Some(to) = move_to.filter(|to| *to != file.path) else {
                    return Ok(vec![Step::Write { path, content }]);
                };
                let to = self.expand(to).await?;
                self.ensure_free(&to).await?;
                let moved = Step::Move {
                    from: path,
                    to: to.clone(),
                };
                Ok(vec![moved, Step::Write { path: to, content }])
            }
        }
    }

    /// Fails where two steps reach one file, by whatever paths, since the second would undo the first.
    async fn ensure_distinct(&self, steps: &[Step]) -> Result<()> {
        let paths = steps.iter().map(|step| match step {
            Step::Write { path, .. } | Step::Delete { path } | Step::Move { from: path, .. } => {
                path.as_str()
            }
        });
        let script = r#"twice=$(realpath -m -- "$@" | sort | uniq -d)
            [[ -z $twice ]] || { echo "Nothing was changed. Put all changes to $twice under one header." >&2; exit 1; }"#;
        self.bash(script, &Vec::from_iter(paths)).await
    }

    async fn ensure_free(&self, path: &str) -> Result<()> {
        let is_free =
            r#"[[ ! -e $1 ]] || { echo "$1 exists. Update it, or use write_file" >&2; exit 1; }"#;
        self.bash(is_free, &[path]).await
    }

    /// Takes a step, and says what it did.
    async fn take(&self, step: Step) -> Result<String> {
        match step {
            Step::Write { path, content } => {
                self.sandbox.write(&path, &content).await?;
                self.host.note_written(&path).await?;
                Ok(format!("Wrote {path}."))
            }
            Step::Move { from, to } => {
                let script = r#"mkdir -p -- "$(dirname -- "$2")" && mv -- "$1" "$2""#;
                self.bash(script, &[&from, &to]).await?;
                Ok(format!("Moved {from} to {to}."))
            }
            Step::Delete { path } => {
                self.bash(r#"rm -- "$1""#, &[&path]).await?;
                Ok(format!("Deleted {path}."))
            }
        }
    }

    async fn bash(&self, script: &'static str, paths: &[&str]) -> Result<()> {
        self.sandbox
            .output(&Command::bash(script).args(paths), b"", 0)
            .await?;
        Ok(())
    }
}
