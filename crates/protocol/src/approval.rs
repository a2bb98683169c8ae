//! A person's leave to publish.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A person's choices for publishing a solution.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub branch: Option<String>,
    pub draft: Option<bool>,
    pub signoff: bool,
    pub author: Option<Identity>,
    /// Git's settings for signing, where the author has `commit.gpgSign` on.
    pub signing: Option<Signing>,
    /// These three replace the solution's own.
    pub title: Option<String>,
    pub summary: Option<String>,
    pub commit_message: Option<String>,
}

impl Approval {
    /// These choices, with `earlier` ones where none was made.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            branch: self.branch.or_else(|| earlier.branch.clone()),
            draft: self.draft.or(earlier.draft),
            signoff: self.signoff || earlier.signoff,
            // The author is whoever asked, not whoever approves.
            author: earlier.author.clone().or(self.author),
            signing: earlier.signing.clone().or(self.signing),
            ..self
        }
    }
}

/// How git signs for a person: `user.signingKey`, and the settings under `gpg`. It names a key, and holds none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signing(pub Vec<(String, String)>);

/// The author of a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Identity {
    /// Pullwright's own, for a commit that has no other author.
    pub fn ours() -> Self {
        Self {
            name: "Pullwright".into(),
            email: "pullwright@noreply.invalid".into(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}
