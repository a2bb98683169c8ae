//! Why git failed. This is the one place that reads git's wording.

/// A git command that failed, with what it said.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct GitError {
    pub kind: GitErrorKind,
    message: String,
}

/// The causes that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitErrorKind {
    /// The server or the way to it failed, and may be well again in a moment.
    Network,
    /// The server sends next to nothing. Trying again would only hold a worker for longer.
    TooSlow,
    /// The server did not accept the credential.
    Unauthenticated,
    /// The credential may not read or write there.
    Forbidden,
    /// There is no such repository, or the credential cannot see it.
    NotFound,
    /// The push changes a workflow, which the credential may not.
    WorkflowRefused,
    /// The server understood, and said no: a hook, a rule, or a ref that it does not have.
    Refused,
    /// One of git's lock files is in the way, as after a power cut.
    Locked,
    NotARepository,
    Other,
}

/// Git's words for each kind. The first kind that has a match counts, so a refusal comes before all that a
/// server's hook might print, and a fault of our own side before the broken connection that follows it.
const WORDING: [(GitErrorKind, &[&str]); 12] = [
    // GitHub's own check of a push has run out of time, which passes.
    (
        GitErrorKind::Network,
        &["Unable to determine if workflow can be"],
    ),
    (GitErrorKind::NotFound, &["Repository not found"]),
    (GitErrorKind::WorkflowRefused, &["refusing to allow"]),
    (
        GitErrorKind::Other,
        &["unpacker error", "No space left on device", "is corrupt"],
    ),
    (
        GitErrorKind::Forbidden,
        &["(permission denied)", "remote: permission denied"],
    ),
    (
        GitErrorKind::Refused,
        &[
            "[remote rejected]",
            "[rejected]",
            "couldn't find remote ref",
            "not our ref",
            "does not appear to be a git repository",
            "HTTP 413",
        ],
    ),
    (
        GitErrorKind::Unauthenticated,
        &[
            "could not read Username",
            "Authentication failed",
            "HTTP 401",
        ],
    ),
    (
        GitErrorKind::Forbidden,
        &["returned error: 403", "HTTP 403", " denied to "],
    ),
    (GitErrorKind::TooSlow, &["Operation too slow"]),
    (GitErrorKind::Locked, &[".lock': File exists"]),
    (GitErrorKind::NotARepository, &["not a git repository"]),
    (
        GitErrorKind::Network,
        &[
            "returned error: 5",
            "returned error: 429",
            "HTTP 5",
            "HTTP 429",
            "RPC failed; curl",
            "Failed to connect",
            "Could not resolve host",
            "Connection reset",
            "Connection timed out",
            "Empty reply",
            "transfer closed",
            "early EOF",
            "unexpected disconnect",
            "hung up unexpectedly",
        ],
    ),
];

impl GitError {
    /// Classifies `message`, which holds what git said.
    pub fn new(message: String) -> Self {
        let found = WORDING
            .iter()
            .find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
        let kind = found.map_or(GitErrorKind::Other, |(kind, _)| *kind);
        Self { kind, message }
    }

    /// The kind of git failure that caused `error`, if one did.
    pub fn kind_of(error: &anyhow::Error) -> Option<GitErrorKind> {
        error.downcast_ref::<Self>().map(|error| error.kind)
    }
}

#[cfg(test)]
mod tests {
    use super::{GitErrorKind::*, *};

    #[test]
    fn each_failure_is_told_by_gits_own_words() {
        for (said, kind) in [
            (
                "unable to access 'x': The requested URL returned error: 502",
                Network,
            ),
            (
                "error: RPC failed; curl 18 transfer closed\nfatal: early EOF",
                Network,
            ),
            (
                "! [remote rejected] a -> b (Unable to determine if workflow can be created or updated due to timeout)",
                Network,
            ),
            ("fatal: Authentication failed for 'x'", Unauthenticated),
            ("remote: Permission to a/b.git denied to c.", Forbidden),
            ("! [remote rejected] a -> b (permission denied)", Forbidden),
            (
                "! [remote rejected] a -> b (refusing to allow a GitHub App)",
                WorkflowRefused,
            ),
            (
                "remote: HTTP 500 from the linter\n! [remote rejected] a -> b (hook declined)",
                Refused,
            ),
            (
                "RPC failed; HTTP 413\nthe remote end hung up unexpectedly",
                Refused,
            ),
            (
                "write error: No space left on device\nfatal: early EOF",
                Other,
            ),
            // A port or a commit's id can hold any digits.
            ("fatal: bad object 403abc at http://localhost:40312", Other),
        ] {
            assert_eq!(GitError::new(said.into()).kind, kind, "{said}");
        }
    }
}
