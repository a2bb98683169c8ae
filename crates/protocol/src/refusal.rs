//! Why something that a person asked for is not done.

/// A request that is turned down. Its words name the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// A fault that the person mends in a flag, a setting or their words.
    #[error("{0}")]
    Misuse(String),
    /// It does not fit the phase that its run is in, or a cap is reached.
    #[error("{0}")]
    OutOfTurn(String),
    /// The person lacks the right.
    #[error("{0}")]
    Forbidden(String),
}

impl Refusal {
    /// Marks `error` as the person's to mend.
    pub fn misuse(error: anyhow::Error) -> anyhow::Error {
        Self::Misuse(format!("{error:#}")).into()
    }
}
