//! How long a test command may take.

use std::{future::pending, time::Duration};

use tokio::{
    sync::SetOnce,
    time::{Instant, sleep, sleep_until},
};

/// A command has hung once it takes this many times as long as its twin, and at least [`LEAST_HANG`].
const HANG_FACTOR: u32 = 10;
const LEAST_HANG: Duration = Duration::from_secs(30);

/// The time limit of one command.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    pub most: Duration,
    /// The time that the same command takes on another tree, once that is known.
    pub twin: Option<&'a SetOnce<Duration>>,
}

impl From<Duration> for Limit<'_> {
    fn from(most: Duration) -> Self {
        Self { most, twin: None }
    }
}

impl Limit<'_> {
    /// Waits until a command that starts now is out of time, and returns how long that was.
    pub(super) async fn reached(self) -> Duration {
        let began = Instant::now();
        let hang = async {
            let Some(twin) = self.twin else {
                return pending().await;
            };
            let time = LEAST_HANG.max(*twin.wait().await * HANG_FACTOR);
            sleep_until(began + time).await;
        };
        tokio::select! {
            () = sleep(self.most) => self.most,
            () = hang => began.elapsed(),
        }
    }
}
