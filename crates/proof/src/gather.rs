//! Runs all that a proof needs, side by side. Each command has a sandbox of its own for each tree, so none
//! can prepare anything for another.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::Oid;
use tokio::sync::SetOnce;

use crate::{
    Project,
    judge::{Evidence, Trials},
    runners::Limit,
    split::Split,
    testbed::Testbed,
    trial::{End, Trial},
};

/// Runs commands on the trees of one change.
pub struct Gatherer<'a> {
    pub project: &'a Project,
    /// The solution.
    pub tree: &'a Oid,
    pub split: &'a Split,
    /// The limit for each command.
    pub time: Duration,
    /// Whether the project's suite is one that the model named.
    pub is_suite_supplied: bool,
}

/// A trial, with the sandbox in which it can be repeated.
pub struct Open<'a> {
    pub trial: Trial,
    pub testbed: Testbed<'a>,
}

/// The evidence, and the sandbox in which the narrow command has passed or failed on the solution.
pub struct Gathered<'a> {
    pub evidence: Evidence,
    pub testbed: Testbed<'a>,
}

impl<'a> Gatherer<'a> {
    /// Gathers the evidence for `command`. Every task ends before a fault is reported, so that each closes its sandbox.
    pub async fn gather(&self, command: &str) -> Result<Gathered<'a>> {
        let suite = self.project.config.suite_command();
        let is_suite = suite == Some(command);
        let (narrow, others, suite, lint) = tokio::join!(
            self.narrow(command),
            self.base_and_old(command, is_suite),
            self.suite(suite.filter(|_| !is_suite)),
            self.lint(),
        );
        let mut gathered = narrow?;
        let rest = async {
            let evidence = &mut gathered.evidence;
            (evidence.narrow.base, evidence.narrow.old) = others?;
            evidence.suite = suite?;
            evidence.lint = lint?;
            self.compare_narrow(evidence).await
        };
        match rest.await {
            Ok(()) => Ok(gathered),
            Err(error) => {
                gathered.testbed.close().await;
                Err(error)
            }
        }
    }

    /// Runs the suite, which is `command`, in place of the narrow command. The rest of the evidence stands.
    pub async fn widen(&self, earlier: Gathered<'a>, command: &str) -> Result<Gathered<'a>> {
        earlier.testbed.close().await;
        let mut gathered = self.narrow(command).await?;
        if let Some(suite) = earlier.evidence.suite {
            gathered.evidence.narrow.base = suite.base;
            gathered.evidence.narrow.old = suite.old;
        }
        gathered.evidence.lint = earlier.evidence.lint;
        Ok(gathered)
    }

    /// Runs the narrow command twice without the fix, and twice with it.
    async fn narrow(&self, command: &str) -> Result<Gathered<'a>> {
        // A bug is often a hang, and that is not waited out for as long as a slow test may take.
        let time_after = SetOnce::new();
        let before = async {
            if self.split.before == *self.tree {
                return Ok(None);
            }
            let limit = Limit {
                most: self.time,
                twin: Some(&time_after),
            };
            let open = self
                .open_within(Some(&self.split.before), command, limit)
                .await?;
            // Only a failure can count here, so only that needs a second look.
            let has_failed = open.trial.has_failed();
            self.settle(open, has_failed).await.map(Some)
        };
        let after = async {
            let Open { trial, testbed } = self.open(Some(self.tree), command).await?;
            if !trial.has_failed() {
                let _ = time_after.set(trial.time);
            }
            match testbed.repeat(trial, self.time).await {
                Ok(trial) => Ok(Open { trial, testbed }),
                Err(error) => {
                    testbed.close().await;
                    Err(error)
                }
            }
        };
        let (before, after) = tokio::join!(before, after);
        let Open { trial, testbed } = after?;
        let before = match before {
            Ok(before) => before,
            Err(error) => {
                testbed.close().await;
                return Err(error);
            }
        };
        let evidence = Evidence {
            before,
            narrow: Trials {
                base: None,
                after: trial,
                old: None,
            },
            is_suite: self.project.config.suite_command() == Some(command),
            suite: None,
            lint: None,
            setup_notes: testbed.setup.missing_parts.clone(),
        };
        Ok(Gathered { evidence, testbed })
    }

    /// Runs the narrow command on the base and the old tests too, where the suite leaves a question open.
    async fn compare_narrow(&self, evidence: &mut Evidence) -> Result<()> {
        let narrow = &mut evidence.narrow;
        let has_failed_test = narrow.after.failures().next().is_some();
        let in_suite = evidence.suite.iter().flat_map(|suite| suite.after.tests());
        let titles = HashSet::<&str>::from_iter(in_suite.map(|test| test.title.as_str()));
        let is_covered = match &evidence.suite {
            Some(suite) if suite.after.results.is_none() => !suite.after.has_failed(),
            Some(_) => {
                narrow.after.has_run_a_test()
                    && narrow
                        .after
                        .passes()
                        .all(|test| titles.contains(test.title.as_str()))
            }
            None => false,
        };
        let has_unseen_rewrites = self.split.old.is_some() && !is_covered;
        if narrow.base.is_some() || !has_failed_test && !has_unseen_rewrites {
            return Ok(());
        }
        // A runner that is given a file which does not exist runs none of the others.
        let command = narrow.after.command.as_str();
        let mut lent = Vec::from_iter(self.split.edits.files.iter().map(String::as_str));
        lent.retain(|path| {
            narrow.after.has_runner && self.split.edits.adds_file(path) && command.contains(path)
        });
        let on = async |tree: Option<&Oid>| {
            let Some(tree) = tree else {
                return anyhow::Ok(None);
            };
            let tree = self.project.custody.graft(tree, self.tree, &lent).await?;
            let open = self.open(Some(&tree), command).await?;
            let has_failed = open.trial.has_failed();
            self.settle(open, has_failed).await.map(Some)
        };
        let (base, old) = tokio::join!(on(Some(&self.project.commit)), on(self.split.old.as_ref()));
        narrow.base = base?;
        narrow.old = old?;
        Ok(())
    }

    async fn suite(&self, command: Option<&str>) -> Result<Option<Trials>> {
        let Some(command) = command else {
            return Ok(None);
        };
        let (after, others) = tokio::join!(
            self.open(Some(self.tree), command),
            self.base_and_old(command, true)
        );
        let after = after?;
        let base = others.as_ref().ok().and_then(|(base, _)| base.as_ref());
        let is_worse = base.is_some_and(|base| after.trial.fails_beyond(base));
        let after = self.settle(after, is_worse).await?;
        let (base, old) = others?;
        Ok(Some(Trials { base, after, old }))
    }

    /// Runs `command` on the base, and on the solution with its old tests, if that `is_wanted`.
    async fn base_and_old(
        &self,
        command: &str,
        is_wanted: bool,
    ) -> Result<(Option<Trial>, Option<Trial>)> {
        if !is_wanted {
            return Ok((None, None));
        }
        let Some(tree) = &self.split.old else {
            return Ok((Some(self.on_base(command).await?), None));
        };
        let (base, old) = tokio::join!(self.on_base(command), self.open(Some(tree), command));
        let old = old?;
        let is_worse = base.as_ref().is_ok_and(|base| old.trial.fails_beyond(base));
        let old = self.settle(old, is_worse).await?;
        Ok((Some(base?), Some(old)))
    }

    /// Runs `command` on the untouched base, unless the cache knows what it does there.
    pub async fn on_base(&self, command: &str) -> Result<Trial> {
        // What a model has shaped is kept for no other run.
        let is_shared = self.project.supplied.is_none() && !self.is_suite_supplied;
        let entry = is_shared.then(|| self.project.results_entry(command));
        if let Some(trial) = entry.as_ref().and_then(|entry| entry.load()) {
            return Ok(trial);
        }
        let open = self.open(None, command).await?;
        let has_failed = open.trial.has_failed();
        // A pinned version or a submodule that is missing now may be there next time.
        let had_all_parts = open.testbed.setup.missing_parts.is_empty();
        let trial = self.settle(open, has_failed).await?;
        // A command that did not get to its tests may do better next time.
        let is_sound = had_all_parts
            && trial.setup_failure.is_none()
            && !trial.is_cut_short()
            && (trial.has_run_a_test() || trial.end == End::Passed);
        if is_sound && let Some(entry) = entry {
            entry.save(&trial);
        }
        Ok(trial)
    }

    /// Runs `lint` on the solution, and where that fails, on the base.
    async fn lint(&self) -> Result<Option<Trials>> {
        let Some(command) = self.project.config.lint_command() else {
            return Ok(None);
        };
        // Never run twice: a linter that mends what it finds would pass the second time.
        let after = self.open(Some(self.tree), command).await?;
        let after = self.settle(after, false).await?;
        let mut base = None;
        if after.has_failed() {
            let open = self.open(None, command).await?;
            base = Some(self.settle(open, false).await?);
        }
        Ok(Some(Trials {
            base,
            after,
            old: None,
        }))
    }

    /// Runs `command` once, in a new sandbox with `tree`.
    async fn open(&self, tree: Option<&Oid>, command: &str) -> Result<Open<'a>> {
        self.open_within(tree, command, self.time.into()).await
    }

    async fn open_within(
        &self,
        tree: Option<&Oid>,
        command: &str,
        limit: Limit<'_>,
    ) -> Result<Open<'a>> {
        let side = match tree {
            None => "on the base",
            Some(tree) if tree == self.tree => "with the change",
            Some(tree) if *tree == self.split.before => "without the change",
            Some(_) => "with the old tests",
        };
        let testbed = Testbed::open(self.project, tree, side).await?;
        match testbed.run(command, limit).await {
            Ok(trial) => Ok(Open { trial, testbed }),
            Err(error) => {
                testbed.close().await;
                Err(error)
            }
        }
    }

    /// Closes a trial's sandbox, after a second run if it `needs_repeating`.
    async fn settle(&self, open: Open<'_>, needs_repeating: bool) -> Result<Trial> {
        let Open { trial, testbed } = open;
        let trial = if needs_repeating {
            testbed.repeat(trial, self.time).await
        } else {
            Ok(trial)
        };
        testbed.close().await;
        trial
    }
}
