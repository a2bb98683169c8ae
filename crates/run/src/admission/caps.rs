//! The operator's caps on what a server spends.

use std::sync::Arc;

use anyhow::{Result, bail};
use pullwright_protocol::RunSpec;
use pullwright_store::Write;
use tokio::sync::{Mutex, MutexGuard};

use crate::Runner;

/// A server's caps. A terminal has none.
#[derive(Clone, Default)]
pub struct Caps {
    /// For all runs together.
    dollars_per_day: Option<f64>,
    /// For each repository, of the runs whose policy says so.
    runs_per_hour: Option<u32>,
    /// Held from the look at the hourly cap until the run counts towards it.
    admitting: Arc<Mutex<()>>,
}

impl Caps {
    pub fn new(dollars_per_day: f64, runs_per_hour: u32) -> Self {
        Self {
            dollars_per_day: Some(dollars_per_day),
            runs_per_hour: Some(runs_per_hour),
            admitting: Arc::default(),
        }
    }
}

/// A cap that is reached.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Cap {
    #[error(
        "Today's runs have reached the cap of ${0} (PULLWRIGHT_MAX_COST_PER_DAY). It lifts at midnight UTC."
    )]
    DollarsPerDay(f64),
    #[error(
        "This repository has reached its cap of {0} runs an hour (PULLWRIGHT_MAX_RUNS_PER_HOUR)."
    )]
    RunsPerHour(u32),
}

/// Leave to start or revise one run. Until it is dropped, no other run passes the hourly cap.
pub struct Leave<'a> {
    /// What counts the run, to be stored with its order.
    pub writes: Vec<Write>,
    _admitting: Option<MutexGuard<'a, ()>>,
}

impl Runner {
    /// The daily cap, where the day's runs have cost all that they may.
    pub(crate) async fn daily_cap_reached(&self) -> Result<Option<Cap>> {
        match self.caps.dollars_per_day {
            Some(cap) if self.store.spent_today().await? >= cap => {
                Ok(Some(Cap::DollarsPerDay(cap)))
            }
            _ => Ok(None),
        }
    }

    /// Fails with the [`Cap`] that forbids more work on `spec`, where one does.
    pub(super) async fn pass_caps(&self, spec: &RunSpec) -> Result<Leave<'_>> {
        if spec.model.is_some()
            && let Some(cap) = self.daily_cap_reached().await?
        {
            bail!(cap);
        }
        let Some(cap) = self
            .caps
            .runs_per_hour
            .filter(|_| spec.policy.is_capped_hourly)
        else {
            return Ok(Leave {
                writes: Vec::new(),
                _admitting: None,
            });
        };
        let admitting = self.caps.admitting.lock().await;
        if self.store.admitted_in_last_hour(&spec.repository).await? >= cap.into() {
            bail!(Cap::RunsPerHour(cap));
        }
        Ok(Leave {
            writes: vec![Write::Admission],
            _admitting: Some(admitting),
        })
    }
}
