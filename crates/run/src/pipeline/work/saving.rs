//! Checkpoints while an engine works, and what the model is told where its files are not kept.

use anyhow::Result;
use pullwright_proof::workspace::{Look, Unreadable};
use pullwright_protocol::Checkpoint;

use super::EngineHost;
use crate::{
    pipeline::{Candidate, recover},
    prompt,
};

/// Whether the candidate's files can be saved.
#[derive(PartialEq)]
pub enum Saving {
    Works,
    /// The last checkpoint failed for this cause, which the model has yet to hear.
    Failed(String),
    FailedAndTold,
}

impl EngineHost<'_> {
    /// Stores a checkpoint from a look at every file, as a solution needs. Returns why not, where that fails.
    pub async fn save_whole(&self) -> Result<Option<String>> {
        let mut candidate = self.candidate.lock().await;
        if let Some(checkpoint) = self.checkpoint(&mut candidate, Look::Whole).await? {
            self.tenure
                .lease
                .save(self.id, &[], Some(&checkpoint), 0)
                .await?;
        }
        self.take_unsaved().await
    }

    /// Takes a checkpoint. Where the sandbox cannot show its files, the work goes on without.
    pub async fn checkpoint(
        &self,
        candidate: &mut Candidate,
        look: Look,
    ) -> Result<Option<Checkpoint>> {
        let error = match candidate.checkpoint(self.tenure, look).await {
            Ok(checkpoint) => {
                self.turn.lock().await.saving = Saving::Works;
                return Ok(checkpoint);
            }
            Err(error) => candidate.cause_of(error),
        };
        if !error.is::<Unreadable>() || recover::can_mend(self.tenure, &error).await {
            return Err(error);
        }
        let mut turn = self.turn.lock().await;
        if turn.saving == Saving::Works || look == Look::Whole {
            turn.saving = Saving::Failed(self.tenure.secrets().mask(&format!("{error:#}")));
        }
        Ok(None)
    }

    /// Why the last checkpoint failed, once. The person is told too.
    async fn take_unsaved(&self) -> Result<Option<String>> {
        let mut turn = self.turn.lock().await;
        let Saving::Failed(cause) = &turn.saving else {
            return Ok(None);
        };
        let cause = cause.clone();
        turn.saving = Saving::FailedAndTold;
        self.tenure.note(&cause).await?;
        Ok(Some(cause))
    }

    /// What the model is still to hear of its sandbox: set-up's faults, limits that were passed, and files that are not saved.
    pub async fn trouble(&self) -> Result<Vec<String>> {
        let mut candidate = self.candidate.lock().await;
        let mut words = Vec::from_iter(candidate.tell_of_setup(self.tenure).await?);
        for breach in candidate.sandbox()?.take_breaches() {
            self.tenure.note(&breach).await?;
            words.push(breach);
        }
        let unpublished = candidate.recorder(self.tenure).await?.take_unpublished();
        let cause = self.take_unsaved().await?;
        if cause.is_some() || !unpublished.is_empty() {
            words.push(prompt::unsaved(cause.as_deref(), &unpublished)?);
        }
        Ok(words)
    }
}
