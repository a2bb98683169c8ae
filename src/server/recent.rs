//! What GitHub has lately said of people, so that reading costs few requests.

use std::{collections::HashMap, hash::Hash, time::Duration};

use tokio::{sync::Mutex, time::Instant};

/// How long someone can go on reading after GitHub has shut them out. Acting always asks GitHub.
const REMEMBERED: Duration = Duration::from_secs(60);

/// Answers, each with the time at which it came.
pub struct Recent<K, V>(Mutex<HashMap<K, (V, Instant)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Copy> Recent<K, V> {
    pub async fn get(&self, question: &K) -> Option<V> {
        let (answer, came) = *self.0.lock().await.get(question)?;
        (came.elapsed() < REMEMBERED).then_some(answer)
    }

    /// Remembers an answer, and forgets those that have expired.
    pub async fn insert(&self, question: K, answer: V) {
        let mut answers = self.0.lock().await;
        answers.retain(|_, (_, came)| came.elapsed() < REMEMBERED);
        answers.insert(question, (answer, Instant::now()));
    }
}
