//! Tells a progress note from an answer. A reply with no call is the end only where the work is done.

use anyhow::Result;
use pullwright_agent::{Goal, Meter};
use pullwright_protocol::Event;

use super::EngineHost;
use crate::prompt;

impl EngineHost<'_> {
    /// What the model is told where it has stopped with work under way.
    pub async fn reminder(&self, meter: &Meter) -> Result<Option<String>> {
        // At its last turn the model was told to answer. Changes are then kept as unfinished.
        let can_go_on = meter.exhausted().is_none();
        let open_items = self.open_items().await?;
        let has_open_plan = can_go_on && !open_items.is_empty();
        if !has_open_plan && !self.has_unsubmitted_changes().await? {
            return Ok(None);
        }
        if can_go_on {
            let note = "The model stopped before its work was done, and is told to go on.";
            self.tenure.note(note).await?;
        }
        prompt::reminder(&open_items, self.goal()).map(Some)
    }

    /// What is not done of the plan that the model has shown since it last handed work over.
    async fn open_items(&self) -> Result<Vec<String>> {
        let mut events = self.tenure.runner.store.follow(&self.tenure.run.id, 0);
        let mut plan = Vec::new();
        while let Some(record) = events.next_stored().await? {
            match record.event {
                _ if !self.tenure.is_about_chosen(&record) => {}
                // The steps of a plan that waits for approval are not yet to be done.
                Event::Plan { .. } if self.goal() == Goal::Plan => {}
                Event::Plan { items, .. } => plan = items,
                Event::Proof(_) | Event::Review { .. } => plan.clear(),
                _ => {}
            }
        }
        let open = plan.into_iter().filter(|item| !item.done);
        Ok(open.map(|item| item.text).collect())
    }

    async fn has_unsubmitted_changes(&self) -> Result<bool> {
        let tenure = self.tenure;
        let mut candidate = self.candidate.lock().await;
        let latest = candidate.snapshots(tenure).await?.last();
        let Some(latest) = latest.filter(|_| !matches!(self.goal(), Goal::Review | Goal::Plan))
        else {
            return Ok(false);
        };
        let sent_back = tenure.lease.unoffered(self.id).await?;
        let offered = tenure.proposal().await?;
        let mut proposed = sent_back.into_iter().chain(offered);
        let base_tree = tenure
            .custody()?
            .mirror
            .git
            .tree_of(&tenure.base()?.commit)
            .await?;
        Ok(latest.tree != base_tree && !proposed.any(|it| it.solution.tree == latest.tree))
    }
}
