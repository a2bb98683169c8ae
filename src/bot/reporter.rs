//! Keeps a run's one comment up to date with its journal.

use std::time::Duration;

use anyhow::Result;
use pullwright_github::{Posted, is_lasting};
use pullwright_protocol::RunId;
use pullwright_run::{
    State,
    store::{Offer, Reply},
};
use tokio::time::timeout;
use tracing::warn;

use super::{Bot, comment::Progress};

/// Changes within this time share one edit. A run's end is shown at once.
const COALESCE: Duration = Duration::from_secs(3);

impl Bot {
    /// Follows the run until it rests.
    pub(super) async fn report(&self, id: &RunId) -> Result<()> {
        let store = &self.runner.store;
        let Some(mut reply) = store.reply(id).await? else {
            return Ok(());
        };
        let (mut events, mut progress, mut shown) =
            (store.follow(id, 0), Progress::default(), String::new());
        loop {
            let state = store.run(id).await?.state;
            while let Some(record) = events.next_stored().await? {
                progress.add(record);
            }
            let offered = progress.offer().filter(|_| state == State::Waiting);
            let body = progress.comment(
                id,
                offered.is_some(),
                &self.options.keyword,
                &self.public_url,
            )?;
            if body != shown {
                match self.write(id, &reply, &body).await {
                    Ok(Posted {
                        id,
                        updated_at: shown_at,
                    }) => {
                        reply.comment = Some(id);
                        if let Some((tree, proposed_at)) = offered
                            && reply.offer.as_ref().is_none_or(|offer| offer.tree != *tree)
                        {
                            reply.offer = Some(Offer {
                                tree: tree.clone(),
                                proposed_at,
                                shown_at,
                            });
                        }
                    }
                    // The thread may be locked or gone. The run's next event brings another try.
                    Err(error) if is_lasting(&error) => {
                        warn!("cannot write the run's comment: {error:#}")
                    }
                    Err(error) => return Err(error),
                }
                shown = body;
            }
            if progress.has_ended() {
                // A server that was paused may have posted one more as it woke.
                match self
                    .github()?
                    .remove_duplicates(&reply.place, id.as_str())
                    .await
                {
                    Err(error) if !is_lasting(&error) => return Err(error),
                    _ => {}
                }
                return store.close_reply(id).await;
            }
            if offered.is_some()
                || state == State::Queued && reply.comment.is_some() && progress.is_queued()
            {
                return store.save_reply(id, progress.seq(), &reply).await;
            }
            // One event behind, so that a restart takes the comment up again.
            store.save_reply(id, progress.seq() - 1, &reply).await?;
            let until_rest = async {
                while !progress.has_ended() && progress.offer().is_none() {
                    progress.add(events.next().await?);
                }
                // An approval in advance passes through waiting, and is not worth an edit.
                tokio::time::sleep(Duration::from_millis(50)).await;
                anyhow::Ok(())
            };
            timeout(COALESCE, until_rest).await.unwrap_or(Ok(()))?;
        }
    }

    /// A comment that someone deleted is posted again.
    async fn write(&self, id: &RunId, reply: &Reply, body: &str) -> Result<Posted> {
        let (github, place, key) = (self.github()?.patient(), &reply.place, id.as_str());
        if let Some(comment) = reply.comment
            && let Some(posted) = github.edit_comment(place, comment, key, body).await?
        {
            return Ok(posted);
        }
        // A task of its own: once it has posted, it must get to remove a duplicate, even where we were replaced.
        let (place, key, body) = (place.clone(), key.to_owned(), body.to_owned());
        tokio::spawn(async move { github.post_comment(&place, &key, &body).await }).await?
    }
}
