//! Tries a request again after transient faults.

use std::time::Duration;

use super::fault::Fault;
use super::{ModelError, OnProgress, Progress};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// The most that all the waits before one reply may take.
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(300);

/// Calls `attempt` until it succeeds, or until its fault is not worth another try.
pub async fn with_retries<T, F>(
    mut attempt: impl FnMut() -> F,
    progress: &OnProgress<'_>,
) -> Result<T, ModelError>
where
    F: Future<Output = Result<T, Fault>>,
{
    let mut tries = 0;
    let mut waited = Duration::ZERO;
    loop {
        let fault = match attempt().await {
            Ok(value) => return Ok(value),
            Err(Fault::Permanent(error)) => return Err(error),
            Err(Fault::Transient(fault)) => fault,
        };
        let super::fault::Transient { cause, remedy, .. } = &fault;
        let wait = fault.retry_after.unwrap_or(FIRST_BACKOFF * (1 << tries));
        let seconds = wait.as_secs_f64();
        tries += 1;
        waited = waited.saturating_add(wait);
        if tries > fault.retries {
            return Err(ModelError::Fatal(format!(
                "{cause} Gave up after {tries} tries. {remedy}"
            )));
        }
        if waited > MAX_TOTAL_WAIT {
            return Err(ModelError::Fatal(format!(
                "{cause} A wait of {seconds:.0} s more is too long. {remedy}"
            )));
        }
        progress(Progress::Retrying(format!(
            "{cause} Trying again in {seconds:.1} s."
        )));
        tokio::time::sleep(wait).await;
    }
}
