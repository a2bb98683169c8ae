//! What our runs have done on a pull request.

use anyhow::Result;
use pullwright_protocol::{IssueRef, Oid, Purpose};

use super::{Store, runs::run, thread_key};
use crate::{Run, run::Destination};

impl Store {
    /// Those that published to it, the oldest first.
    pub async fn runs_on_pull(&self, pull: &IssueRef) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE pull = $1 ORDER BY created_at");
        self.select(query.bind(thread_key(pull)), run).await
    }

    pub async fn has_opened(&self, pull: &IssueRef) -> Result<bool> {
        let mut bases = self
            .runs_on_pull(pull)
            .await?
            .into_iter()
            .flat_map(|run| run.basis);
        Ok(bases.any(|basis| matches!(basis.destination, Destination::NewPull { .. })))
    }

    pub async fn run_that_pushed(&self, commit: &Oid) -> Result<Option<Run>> {
        self.find(
            sqlx::query("SELECT * FROM runs WHERE pushed = $1").bind(commit.as_str()),
            run,
        )
        .await
    }

    /// Its repairs that came as far as a model, or still may, the oldest first.
    pub async fn repairs(&self, pull: &IssueRef) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE thread = $1 ORDER BY created_at");
        let mut runs = self.select(query.bind(thread_key(pull)), run).await?;
        runs.retain(|run| {
            run.request.purpose == Purpose::Repair
                && (run.basis.is_some() || !run.state.has_ended())
        });
        Ok(runs)
    }
}
