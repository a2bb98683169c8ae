//! The objects of REST's replies that several modules read, with only the fields that we use.

use chrono::{DateTime, Utc};
use pullwright_protocol::RepoName;
use serde::Deserialize;

/// A person or a bot. Unlike a login, its id outlasts a change of name.
#[derive(Deserialize)]
pub struct RestAccount {
    pub id: u64,
    r#type: Option<String>,
}

impl RestAccount {
    pub fn is_bot(&self) -> bool {
        self.r#type.as_deref() == Some("Bot")
    }
}

/// A repository.
#[derive(Deserialize)]
pub struct RestRepo {
    /// Its present name, which after a rename is not the one that was asked for.
    pub full_name: RepoName,
    pub default_branch: String,
    pub archived: bool,
    pub pushed_at: Option<DateTime<Utc>>,
    pub permissions: Option<RestPermissions>,
}

/// What the person who asked may do in a repository. It says nothing about an App.
#[derive(Deserialize)]
pub struct RestPermissions {
    pub push: bool,
}
