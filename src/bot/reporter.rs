//! Keeps a run's one comment up to date with its journal.

use std::time::Duration;

use anyhow::Result;
use pullwright_github::{Posted, is_lasting};
use pullwright_protocol::{RunId, State};
use pullwright_run::{ShownOffer, StatusReply};
use pullwright_store::Follower;
use tokio::time::timeout;
use tracing::warn;

use super::{Bot, Home, comment::Progress};

/// Changes within this time share one edit. A run's end, and its wait for a person, are shown at once.
const COALESCE: Duration = Duration::from_secs(3);

impl Bot {
    /// Follows the run until it ends, or waits for a person or a worker.
    pub async fn report(&self, id: &RunId) -> Result<()> {
        let store = &self.runner.store;
        let Some(mut reply) = store.reply::<StatusReply>(id).await? else {
            return Ok(());
        };
        let mut events = store.follow(id, 0);
        let mut progress = Progress::default();
        let mut shown = String::new();
        loop {
            let state = store.run(id).await?.state();
            while let Some(record) = events.next_stored().await? {
                progress.add(record);
            }
            // Read after the events, so that it is no older than they are.
            let run = store.run(id).await?;
            let body = progress.comment(&run, self.comments.keyword(), &self.home)?;
            if body != shown {
                self.show(id, &mut reply, &progress, &body).await?;
                shown = body;
            }
            if progress.has_ended() {
                return self.close(id, &reply).await;
            }
            // A server's run may be queued for long. A workflow's starts at once.
            let shows_queued = matches!(self.home, Home::Server(..))
                && state == State::Queued
                && progress.is_queued()
                && reply.comment.is_some();
            if progress.is_waiting() || shows_queued {
                return Ok(store.save_reply(id, progress.seq(), &reply).await?);
            }
            // One event behind, so that a restart takes the comment up again.
            store.save_reply(id, progress.seq() - 1, &reply).await?;
            if let Ok(followed) =
                timeout(COALESCE, follow_until_rest(&mut events, &mut progress)).await
            {
                followed?;
            }
        }
    }

    /// Writes the comment, and notes in `reply` what it offers since when.
    async fn show(
        &self,
        id: &RunId,
        reply: &mut StatusReply,
        progress: &Progress,
        body: &str,
    ) -> Result<()> {
        let posted = match self.write(id, reply, body).await {
            Ok(posted) => posted,
            // The thread may be locked or gone. The run's next event brings another try.
            Err(error) if is_lasting(&error) => {
                warn!("cannot write the run's comment: {error:#}");
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        reply.comment = Some(posted.id);
        if let Some((tree, proposed_at)) = progress.offer()
            // The same files, offered again, were seen the first time. A plan or a question is told by its time.
            && reply.offer.as_ref().is_none_or(|offer| offer.tree.as_ref() != tree || tree.is_none() && offer.proposed_at != proposed_at)
        {
            reply.offer = Some(ShownOffer {
                tree: tree.cloned(),
                proposed_at,
                shown_at: posted.updated_at,
            });
        }
        Ok(())
    }

    /// Edits the comment, or posts it where there is none or someone has deleted it.
    async fn write(&self, id: &RunId, reply: &StatusReply, body: &str) -> Result<Posted> {
        let github = self.github().await?.patient();
        if let Some(comment) = reply.comment
            && let Some(posted) = github
                .edit_comment(&reply.place, comment, id.as_str(), body)
                .await?
        {
            return Ok(posted);
        }
        let place = reply.place.clone();
        let key = id.to_string();
        let body = body.to_owned();
        // A task of its own: once it has posted, it must get to remove a duplicate, even where we were replaced.
        tokio::spawn(async move { github.post_comment(&place, &key, &body).await }).await?
    }

    async fn close(&self, id: &RunId, reply: &StatusReply) -> Result<()> {
        // A server that was paused may have posted one more as it woke.
        if let Err(error) = self
            .github()
            .await?
            .remove_duplicates(&reply.place, id.as_str())
            .await
            && !is_lasting(&error)
        {
            return Err(error);
        }
        Ok(self.runner.store.close_reply(id).await?)
    }
}

async fn follow_until_rest(events: &mut Follower, progress: &mut Progress) -> Result<()> {
    while !progress.has_ended() && !progress.is_waiting() {
        progress.add(events.next().await?);
    }
    Ok(())
}
