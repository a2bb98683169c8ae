//! What the tests hold: takes back each hunk of the fix in turn, and sees whether a fixed test notices.

use std::time::{Duration, Instant};

use anyhow::Result;
use pullwright_git::patch::{self, Hunk};
use pullwright_protocol::LineRange;
use regex::regex;

use crate::{
    gather::Gatherer,
    results::Test,
    split::{
        names::{is_code, is_manifest, is_prose},
        without_hunks,
    },
    testbed::Testbed,
    trial::{End, Trial},
};

/// The most time that all of this takes.
const BUDGET: Duration = Duration::from_secs(60);
/// A try that takes this much longer than the command did has hung, which is one way to notice.
const PATIENCE: Duration = Duration::from_secs(10);

/// What came of taking the hunks back.
#[derive(Default)]
pub struct Held {
    pub untested: Vec<LineRange>,
    /// How many hunks there was no time for.
    pub untried: usize,
}

/// The narrow command, and what it has shown.
pub struct Witness<'a> {
    pub after: &'a Trial,
    /// The names of the fixed tests.
    pub fixed: &'a [String],
    /// The sandbox in which it passed.
    pub testbed: &'a Testbed<'a>,
}

impl Gatherer<'_> {
    pub async fn take_hunks_back(&self, witness: Witness<'_>) -> Result<Held> {
        let deadline = Instant::now() + BUDGET;
        let mut files = patch::files(&self.split.fix);
        files.retain(|file| !is_prose(&file.path) && !is_manifest(&file.path));
        for file in files.iter_mut().filter(|file| is_code(&file.path)) {
            file.hunks.retain(|hunk| changes_code(&file.path, hunk));
        }
        let mut held = Held::default();
        // The failure before has shown that a lone hunk is needed.
        if files.iter().map(|file| file.hunks.len()).sum::<usize>() < 2 {
            return Ok(held);
        }
        let paths = Vec::from_iter(files.iter().map(|file| file.path.as_str()));
        let custody = &self.project.custody;
        let (olds, news) = tokio::try_join!(
            custody.files(&self.split.before, &paths),
            custody.files(self.tree, &paths)
        )?;

        for file in &files {
            let path = file.path.as_str();
            let old = olds.get(path).map_or(&[][..], Vec::as_slice);
            let Some(new) = news.get(path) else {
                continue;
            };
            for hunk in &file.hunks {
                let is_noticed = if Instant::now() < deadline {
                    let without = without_hunks(old, new, &[hunk]);
                    self.is_noticed(&witness, path, without, deadline).await?
                } else {
                    None
                };
                match is_noticed {
                    Some(true) => {}
                    Some(false) => held.untested.push(line_range(path, hunk)),
                    None => held.untried += 1,
                }
            }
            witness.testbed.replace(path, new).await?;
        }
        Ok(held)
    }

    /// Whether a fixed test stops passing where `path` has `content`. `None` where time runs out first.
    async fn is_noticed(
        &self,
        witness: &Witness<'_>,
        path: &str,
        content: Vec<u8>,
        deadline: Instant,
    ) -> Result<Option<bool>> {
        let patience = witness.after.time * 2 + PATIENCE;
        let left = || deadline.saturating_duration_since(Instant::now());
        let command = &witness.after.command;
        let trial = if witness.testbed.is_live() {
            witness.testbed.replace(path, &content).await?;
            witness
                .testbed
                .run(command, patience.min(left()).into())
                .await?
        } else {
            let tree = self
                .project
                .custody
                .rewrite(self.tree, &[(path, content)])
                .await?;
            let Ok(testbed) = tokio::time::timeout(
                left(),
                Testbed::open(self.project, Some(&tree), "without a part of the fix"),
            )
            .await
            else {
                return Ok(None);
            };
            let testbed = testbed?;
            let trial = testbed.run(command, patience.min(left()).into()).await;
            testbed.close().await;
            trial?
        };
        if trial.end == End::TimedOut && left().is_zero() {
            return Ok(None);
        }
        let fails = |name: &String| match trial.test(name) {
            Some(test) => !Test::has_passed(test),
            None => trial.has_failed(),
        };
        Ok(Some(witness.fixed.iter().any(fails)))
    }
}

/// Whether a hunk changes more than comments and blank lines.
fn changes_code(path: &str, hunk: &Hunk) -> bool {
    let comment = if regex!(r"\.(py|rb|sh|p[lm]|exs?)$").is_match(path) {
        regex!(r"^\s*(#|$)")
    } else {
        regex!(r"^\s*(//|/\*.*\*/\s*$|/\*[^/]*$|\*( |/|$)|$)")
    };
    !hunk
        .added
        .iter()
        .chain(&hunk.removed)
        .all(|line| comment.is_match(line))
}

/// A hunk's lines. One that only removes is marked on the line before.
fn line_range(path: &str, hunk: &Hunk) -> LineRange {
    let before = hunk.new.start.max(1) as u32;
    let lines = hunk.new_lines().unwrap_or(before..=before);
    LineRange {
        path: path.into(),
        start_line: *lines.start(),
        end_line: *lines.end(),
    }
}
