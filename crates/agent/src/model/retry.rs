//! Tries a request again after transient faults.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable, Sleeper};

use super::fault::{Fault, Transient};
use super::{ModelError, OnProgress, Progress};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// The most that all the waits before one reply may take.
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(300);

/// Calls `attempt` until it succeeds, or until its fault is not worth another try.
pub async fn with_retries<T, F>(
    attempt: impl FnMut() -> F,
    sleeper: impl Sleeper,
    progress: &OnProgress<'_>,
) -> Result<T, ModelError>
where
    F: Future<Output = Result<T, Fault>>,
{
    // Jitter keeps the runs that one outage has hit from all coming back at once.
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_BACKOFF)
        .with_jitter()
        .without_max_delay()
        .without_max_times();
    let mut budget = Budget::default();
    let result = attempt
        .retry(backoff)
        .sleep(sleeper)
        .adjust(|fault, backoff| match fault {
            Fault::Transient(fault) => budget.next_wait(fault, backoff?),
            Fault::Permanent(_) => None,
        })
        .notify(|fault, wait| {
            if let Fault::Transient(Transient { cause, .. }) = fault {
                let seconds = wait.as_secs_f64();
                let note = format!("{cause} Trying again in {seconds:.1} s.");
                progress(Progress::Retrying(note));
            }
        })
        .await;
    result.map_err(|fault| match fault {
        Fault::Transient(fault) => budget.give_up(&fault),
        Fault::Permanent(error) => error,
    })
}

/// The tries and the waiting that one reply has cost. The limit on tries depends on the latest
/// fault, and the server's own waits count too, so the backoff cannot keep either count.
#[derive(Default)]
struct Budget {
    tries: u32,
    last_wait: Duration,
    total_wait: Duration,
}

impl Budget {
    /// Counts a failed try, and returns the wait before the next if there is to be one.
    fn next_wait(&mut self, fault: &Transient, backoff: Duration) -> Option<Duration> {
        self.tries += 1;
        self.last_wait = fault.retry_after.unwrap_or(backoff);
        self.total_wait = self.total_wait.saturating_add(self.last_wait);
        if self.tries > fault.retries || self.total_wait > MAX_TOTAL_WAIT {
            return None;
        }
        Some(self.last_wait)
    }

    /// The error for the last fault, with the limit that was reached.
    fn give_up(&self, fault: &Transient) -> ModelError {
        let limit = if self.tries > fault.retries {
            format!("Gave up after {} tries.", self.tries)
        } else {
            let seconds = self.last_wait.as_secs_f64();
            format!("A wait of {seconds:.0} s more is too long.")
        };
        ModelError::Fatal(format!("{} {limit} {}", fault.cause, fault.remedy))
    }
}

#[cfg(test)]
mod tests {
    use std::{future::ready, sync::mpsc};

    use super::*;
    use crate::model::fault::RETRIES;

    /// What a request goes through that fails every time.
    struct Failure {
        sleeps: Vec<Duration>,
        message: String,
    }

    async fn fail_always(retry_after: Option<Duration>) -> Failure {
        let attempt = || {
            ready(Err::<(), _>(Fault::Transient(Transient {
                cause: "Busy.".into(),
                remedy: "Wait.".into(),
                retries: RETRIES,
                retry_after,
            })))
        };
        let (sender, sleeps) = mpsc::channel();
        let sleeper = move |wait| {
            sender.send(wait).unwrap();
            ready(())
        };
        let error = with_retries(attempt, sleeper, &drop).await.unwrap_err();
        Failure {
            sleeps: sleeps.try_iter().collect(),
            message: error.to_string(),
        }
    }

    #[tokio::test]
    async fn the_servers_own_wait_is_slept_exactly_and_within_the_limit() {
        let wait = Duration::from_secs(100);
        let failure = fail_always(Some(wait)).await;
        assert_eq!(failure.sleeps, [wait; 3]);
        assert_eq!(
            failure.message,
            "Busy. A wait of 100 s more is too long. Wait."
        );
    }

    #[tokio::test]
    async fn other_waits_double_and_differ_between_requests() {
        let failure = fail_always(None).await;
        assert_eq!(failure.message, "Busy. Gave up after 9 tries. Wait.");
        let mut least = FIRST_BACKOFF;
        for sleep in &failure.sleeps {
            assert!((least..=2 * least).contains(sleep), "{sleep:?}");
            least *= 2;
        }
        assert_ne!(fail_always(None).await.sleeps, failure.sleeps);
    }
}
