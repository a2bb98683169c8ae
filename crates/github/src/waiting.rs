//! When a request goes out: again after a passing fault, and not too soon after other writes.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};

use crate::failure::Failure;

/// A retry policy: how long a client keeps trying before it reports a failure.
#[derive(Clone, Copy)]
pub struct Patience {
    retries: usize,
    /// The longest rate limit that is waited out. A longer one is reported.
    longest_limit: Duration,
}

impl Patience {
    /// A few seconds of retries, for when someone is watching, to whom more would look like a hang.
    pub const BRIEF: Self = Self {
        retries: 4,
        longest_limit: Duration::from_secs(120),
    };
    /// A quarter of an hour of retries. Limits reset within the hour, by a clock that may be ahead of ours.
    pub const LONG: Self = Self {
        retries: 36,
        longest_limit: Duration::from_secs(3_900),
    };

    /// Calls `attempt` until it succeeds or fails for good. It must be safe to repeat.
    pub async fn retry<T, F: Future<Output = anyhow::Result<T>>>(
        self,
        attempt: impl FnMut() -> F,
    ) -> anyhow::Result<T> {
        // Jitter adds up to as much again, so that runs which failed together do not retry together.
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(20))
            .with_max_times(self.retries);
        attempt
            .retry(backoff)
            .adjust(|error, step| match (Failure::of(error), step) {
                (Some(failure), Some(step)) => self.delay(failure, step),
                _ => None,
            })
            .await
    }

    /// How long to wait before another try, given the backoff's next step. `None` gives up.
    fn delay(self, failure: &Failure, step: Duration) -> Option<Duration> {
        match failure {
            Failure::Unreachable { .. } | Failure::Unavailable(_) => Some(step),
            Failure::RateLimited(wait) if *wait <= self.longest_limit => Some(step.max(*wait)),
            _ => None,
        }
    }
}

/// Reads from GitHub for a person who waits at a page, and gives up after ten seconds.
pub async fn promptly<T>(reading: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    const SECONDS: u64 = 10;
    match tokio::time::timeout(Duration::from_secs(SECONDS), reading).await {
        Ok(answer) => answer,
        Err(_) => Err(Failure::Unavailable(format!("no answer in {SECONDS} seconds")).into()),
    }
}

/// The throttle on writes. GitHub asks for a second between them. A short burst passes, so that a
/// first answer is quick.
pub struct Pace {
    /// When the writes so far would be done, at one a second.
    caught_up: Mutex<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            caught_up: Instant::now().into(),
        }
    }

    /// Waits until the next write may go out.
    pub async fn wait(&self) {
        tokio::time::sleep(self.reserve(Instant::now())).await;
    }

    /// Books a write, and returns how long it must wait.
    fn reserve(&self, now: Instant) -> Duration {
        let mut caught_up = self
            .caught_up
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *caught_up = now.max(*caught_up) + Duration::from_secs(1);
        (*caught_up - now).saturating_sub(Duration::from_secs(10))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_long_rate_limit_is_waited_out_only_with_patience() {
        let limit = |seconds| Failure::RateLimited(seconds * SECOND);
        assert_eq!(Patience::BRIEF.delay(&limit(0), SECOND), Some(SECOND));
        assert_eq!(Patience::BRIEF.delay(&limit(60), SECOND), Some(60 * SECOND));
        assert_eq!(Patience::BRIEF.delay(&limit(3_600), SECOND), None);
        assert_eq!(
            Patience::LONG.delay(&limit(3_600), SECOND),
            Some(3_600 * SECOND)
        );
        assert_eq!(Patience::LONG.delay(&limit(86_400), SECOND), None);
    }

    #[test]
    fn writes_slow_down_after_a_burst_and_recover() {
        let pace = Pace::new();
        let now = Instant::now();
        let burst = |at| [(); 12].map(|()| pace.reserve(at).as_secs());
        assert_eq!(burst(now), [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2]);
        assert_eq!(
            burst(now + 600 * SECOND),
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2]
        );
    }
}
