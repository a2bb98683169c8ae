//! A run's events for a view: each once and in order, whichever process wrote it.

use std::{collections::VecDeque, time::Duration};

use chrono::{DateTime, Utc};
use pullwright_protocol::{Record, RunId};
use tokio::{
    sync::broadcast::Receiver,
    time::{Instant, timeout_at},
};

use crate::{Result, Store, news::Heard};

/// How soon another process's events are seen, where no news of them comes.
const POLL: Duration = Duration::from_millis(500);
/// How many events are read at once, and so the most that a slow view holds in memory.
const PAGE: i64 = 100;

/// A reader of one run's events, stored and live.
pub struct Follower {
    store: Store,
    id: RunId,
    /// The number and the time of the last stored event that it gave out.
    seq: i64,
    at: DateTime<Utc>,
    live: Receiver<Heard>,
    backlog: VecDeque<Record>,
    is_behind: bool,
    next_poll: Instant,
}

impl Store {
    /// Replays a run's events after `seq`, then follows it.
    pub fn follow(&self, id: &RunId, seq: i64) -> Follower {
        Follower {
            store: self.clone(),
            id: id.clone(),
            seq,
            at: DateTime::UNIX_EPOCH,
            live: self.news.watch(id),
            backlog: VecDeque::new(),
            is_behind: true,
            next_poll: Instant::now(),
        }
    }
}

impl Follower {
    /// Waits for the next event. Dropping the wait loses nothing.
    pub async fn next(&mut self) -> Result<Record> {
        loop {
            if (self.is_behind || !self.backlog.is_empty())
                && let Some(record) = self.next_stored().await?
            {
                return Ok(record);
            }
            match timeout_at(self.next_poll, self.live.recv()).await {
                Ok(Ok(Heard::Record(record))) => match record.seq {
                    None if record.at >= self.at => return Ok(Record::clone(&record)),
                    Some(seq) if seq == self.seq + 1 => {
                        self.backlog.push_back(Record::clone(&record))
                    }
                    seq => self.is_behind = seq > Some(self.seq),
                },
                _stored_lagged_or_silent => self.is_behind = true,
            }
        }
    }

    /// The next event, if it is stored already.
    pub async fn next_stored(&mut self) -> Result<Option<Record>> {
        if self.backlog.is_empty() {
            self.backlog = self.store.journal(&self.id, self.seq, PAGE).await?.into();
            self.is_behind = self.backlog.len() == PAGE as usize;
            self.next_poll = Instant::now() + POLL;
        }
        let record = self.backlog.pop_front();
        if let Some(Record {
            seq: Some(seq), at, ..
        }) = record
        {
            self.seq = seq;
            self.at = at;
        }
        Ok(record)
    }
}
