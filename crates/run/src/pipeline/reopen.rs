//! Takes a run up again from the database: to publish it, to revise it, or after its owner went away.

use anyhow::{Context, Result};
use pullwright_agent::Instruction;
use pullwright_protocol::{Repository, Step};

use super::{Attempt, Bench, Prepared};
use crate::{
    prompt,
    run::{Basis, Destination},
    workspace::{Checkpoint, Snapshot},
};

pub(super) const GOES_ON: &str = "The run goes on from its last turn.";

impl Attempt<'_> {
    /// No cache needs to have survived.
    pub(super) async fn reopen(&self) -> Result<Bench> {
        let basis = self
            .run
            .basis
            .clone()
            .context("The run was never prepared.")?;
        let (custody, source) = (self.custody().await?, self.remote(&basis.repository).await?);
        for commit in [&basis.commit]
            .into_iter()
            .chain(basis.target.as_ref().map(|target| &target.commit))
        {
            custody.mirror.fetch_commit(&source, commit).await?;
        }
        let mut snapshots = Vec::new();
        while let Some(checkpoint) = self.lease.checkpoint(snapshots.len() as i64 + 1).await? {
            custody.import(&checkpoint.pack).await?;
            snapshots.push(checkpoint.snapshot);
        }
        Ok(Bench {
            basis,
            custody,
            snapshots,
        })
    }

    /// `bench` is there where this attempt did the work.
    pub(super) async fn bench_or_reopen(&self, bench: Option<Bench>) -> Result<Bench> {
        match bench {
            Some(bench) => Ok(bench),
            None => self.reopen().await,
        }
    }

    pub(super) async fn prepare_revision(&self, text: &str) -> Result<Prepared> {
        self.status(Step::Analyzing, "Restoring the work so far")
            .await?;
        let mut bench = self.reopen().await?;
        let conflicts = self.follow_branch(&mut bench).await?;
        self.restore(&bench).await?;
        Ok(Prepared::Ready(
            bench.into(),
            prompt::revision(text, self.is_review(), conflicts)?,
        ))
    }

    pub(super) async fn prepare_resumption(&self) -> Result<Prepared> {
        self.note(GOES_ON).await?;
        let bench = self.reopen().await?;
        self.restore(&bench).await?;
        Ok(Prepared::Ready(bench.into(), Instruction::Resume))
    }

    /// Where a pull request's branch has moved, carries the work onto its head, and names the files that clash.
    async fn follow_branch(&self, bench: &mut Bench) -> Result<Option<Vec<String>>> {
        let (Destination::Pull { repo, branch, .. }, Some(latest)) =
            (&bench.basis.destination, bench.snapshots.last())
        else {
            return Ok(None);
        };
        let remote = self.remote(&Repository::Github(repo.clone())).await?;
        let head = bench.custody.mirror.fetch_branch(&remote, branch).await?;
        if head == bench.basis.commit {
            return Ok(None);
        }
        let (tree, conflicts) = bench
            .custody
            .carry(&latest.tree, &bench.basis.commit, &head)
            .await?;
        let pack = bench.custody.pack(&head, &tree).await?;
        let checkpoint = Checkpoint {
            snapshot: Snapshot {
                tree,
                left_out: Vec::new(),
            },
            pack,
        };
        let basis = Basis {
            commit: head,
            ..bench.basis.clone()
        };
        self.lease.rebase(&basis, &checkpoint).await?;
        self.note(format!(
            "The branch {branch} had moved, so the change was carried onto its new head."
        ))
        .await?;
        (bench.basis, bench.snapshots) = (basis, vec![checkpoint.snapshot]);
        Ok(Some(conflicts))
    }
}
