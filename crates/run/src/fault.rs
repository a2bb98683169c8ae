//! Sorts errors into the kinds that the pipeline and the doors act on.

use pullwright_git::{GitError, GitErrorKind};
use pullwright_protocol::Refusal;
use pullwright_store::StoreError;

use crate::Cap;

/// The kind of an error, whichever crate it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The person mends it in a flag, a setting or their words.
    Misuse,
    /// It does not fit the run's phase, or a cap is reached.
    OutOfTurn,
    Forbidden,
    NoSuchRun,
    /// The run is no longer this process's.
    Lost,
    DatabaseAway,
    DiskFull,
    /// Git cannot reach its server.
    Network,
    Other,
}

impl Fault {
    pub fn of(error: &anyhow::Error) -> Self {
        if let Some(refusal) = error.downcast_ref() {
            return match refusal {
                Refusal::Misuse(_) => Self::Misuse,
                Refusal::OutOfTurn(_) => Self::OutOfTurn,
                Refusal::Forbidden(_) => Self::Forbidden,
            };
        }
        if let Some(failure) = error.downcast_ref() {
            return match failure {
                StoreError::Unavailable(_) => Self::DatabaseAway,
                StoreError::DiskFull(_) => Self::DiskFull,
                StoreError::NoSuchRun(_) => Self::NoSuchRun,
                StoreError::Lost => Self::Lost,
                StoreError::Query(_) | StoreError::Damaged(_) => Self::Other,
            };
        }
        if error.is::<Cap>() {
            Self::OutOfTurn
        } else if speaks_of_a_full_disk(error) {
            Self::DiskFull
        } else if GitError::kind_of(error) == Some(GitErrorKind::Network) {
            Self::Network
        } else {
            Self::Other
        }
    }

    /// Whether it may mend itself. The clients of GitHub and of the models wait out their own outages.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::DatabaseAway | Self::DiskFull | Self::Network)
    }
}

/// Git and a sandbox's scripts report a full disk only in the system's words.
fn speaks_of_a_full_disk(error: &anyhow::Error) -> bool {
    let said = format!("{error:#}");
    [
        "No space left on device",
        "Out of diskspace",
        "disk is full",
        "disk I/O error",
    ]
    .iter()
    .any(|sign| said.contains(sign))
}

/// An error in words, with the remedy for a full disk, wherever that struck.
pub fn explain(error: &anyhow::Error) -> String {
    const REMEDY: &str =
        "The disk is full, or failing. Make room: `cache` in PULLWRIGHT_HOME can be deleted.";
    let said = format!("{error:#}");
    if speaks_of_a_full_disk(error) && !said.contains(REMEDY) {
        return format!("{said}\n{REMEDY}");
    }
    said
}
