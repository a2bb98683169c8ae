//! Keeps `watchdog.pl` running in a container, and gathers what it reports.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::guest::Guest;
use crate::{Command, LimitsInForce, Sandbox};

/// A report is a word, and few come between two commands.
const MAX_REPORT_BYTES: usize = 4096;

/// The host's end of a container's watchdog.
pub struct Watchdog {
    pub limits: LimitsInForce,
    report: Arc<Mutex<String>>,
}

impl Watchdog {
    pub fn start(guest: Arc<Guest>, limits: LimitsInForce) -> Self {
        let report = Arc::<Mutex<String>>::default();
        let watchdog = Self {
            limits,
            report: report.clone(),
        };
        // It is an ordinary process, which a command may kill, so it is started again until the guest is gone.
        tokio::spawn(async move {
            while watch(&guest, &limits, &report).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        watchdog
    }

    /// A sentence for each limit that was passed since the last call.
    pub fn take_breaches(&self) -> Vec<String> {
        let mut report = self.report.lock().unwrap_or_else(PoisonError::into_inner);
        self.limits.breaches(&std::mem::take(&mut *report))
    }
}

async fn watch(guest: &Guest, limits: &LimitsInForce, report: &Mutex<String>) -> Result<i32> {
    let command = Command::bash(r#"exec perl -e "$@""#)
        .arg(include_str!("watchdog.pl"))
        .args(limits.arguments())
        .without_input();
    let process = guest.spawn(&command).await?;
    let mut lines = BufReader::new(process.stdout.take(1 << 20)).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let mut report = report.lock().unwrap_or_else(PoisonError::into_inner);
        if report.len() < MAX_REPORT_BYTES {
            *report += &format!("{line}\n");
        }
    }
    process.exit.await
}
