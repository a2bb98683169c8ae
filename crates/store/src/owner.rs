//! The process that owns a run, and how to tell that it has died.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Result, Run, Store, random_name};

/// How often an owner says that it lives.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// An owner whose process has gone is dead after this many silent milliseconds.
pub const SILENCE_WHEN_GONE: i64 = 4000;
/// One whose process is still there gets longer, since it may only be short of processor time.
pub const SILENCE_WHEN_THERE: i64 = 30_000;

/// What kind of process this is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It carries out its own orders, and no others.
    Terminal,
    /// Its orders are for any worker.
    Server,
}

/// A process that holds a run, or has reserved one.
#[derive(Clone, Debug)]
pub struct Owner {
    /// Unique to one life of one process.
    pub name: String,
    pub role: Role,
    pub pid: Option<i64>,
}

impl Owner {
    pub fn this_process(role: Role) -> Self {
        Self {
            name: format!("pullwright-{}", random_name()),
            role,
            pid: Some(std::process::id().into()),
        }
    }
}

impl Store {
    /// Whether the process that holds or has reserved `run` must be taken to be alive.
    pub async fn owner_lives(&self, run: &Run) -> Result<bool> {
        let silence = self.clock().await? - run.seen_at.timestamp_millis();
        match &run.owner {
            _ if silence < SILENCE_WHEN_GONE => Ok(true),
            Some(owner) if silence < SILENCE_WHEN_THERE => self.is_there(owner).await,
            _ => Ok(false),
        }
    }

    /// Whether a process still exists, as far as this one can see.
    async fn is_there(&self, owner: &Owner) -> Result<bool> {
        if owner.name == self.process.name {
            return Ok(true);
        }
        if self.postgres.is_some() {
            let sessions =
                sqlx::query("SELECT 1 FROM pg_stat_activity WHERE application_name = $1");
            return self.exists(sessions.bind(&owner.name)).await;
        }
        // In a container, a process that is started again often has its old id.
        Ok(owner.pid != self.process.pid && owner.pid.is_some_and(can_run))
    }
}

/// Whether a process on this machine exists, and is neither stopped nor waiting to be reaped.
fn can_run(pid: i64) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let state = status.lines().find_map(|line| line.strip_prefix("State:"));
    state.is_some_and(|state| state.trim_start().starts_with(['R', 'S', 'D']))
}
