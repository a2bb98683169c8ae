//! What GitHub lately said of people's access to repositories, so that reading costs few requests.

use std::{collections::HashMap, time::Duration};

use pullwright_github::Access;
use pullwright_protocol::RepoName;
use tokio::{sync::Mutex, time::Instant};

/// How long someone can go on reading after GitHub has shut them out. Acting always asks GitHub.
const REMEMBER_ACCESS: Duration = Duration::from_secs(60);

/// GitHub's answers, by a person's GitHub id and a repository.
#[derive(Default)]
pub struct AccessCache(Mutex<HashMap<(u64, RepoName), Entry>>);

/// One answer, and when it came.
struct Entry {
    access: Access,
    checked_at: Instant,
}

impl Entry {
    fn is_fresh(&self) -> bool {
        self.checked_at.elapsed() < REMEMBER_ACCESS
    }
}

impl AccessCache {
    /// A person's access, if GitHub was asked about it lately.
    pub async fn get(&self, person: u64, repo: &RepoName) -> Option<Access> {
        let entries = self.0.lock().await;
        let entry = entries.get(&(person, repo.clone()))?;
        if !entry.is_fresh() {
            return None;
        }
        Some(entry.access)
    }

    /// Remembers an answer, and forgets those that have expired.
    pub async fn insert(&self, person: u64, repo: &RepoName, access: Access) {
        let mut entries = self.0.lock().await;
        entries.retain(|_, entry| entry.is_fresh());
        let entry = Entry {
            access,
            checked_at: Instant::now(),
        };
        entries.insert((person, repo.clone()), entry);
    }
}
