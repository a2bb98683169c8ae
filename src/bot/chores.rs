//! The App's tasks in flight: at most one for each delivery, and one for each run's comment.

use std::collections::HashMap;

use pullwright_protocol::RunId;
use tokio::task::{Id, JoinSet};
use tracing::error;

/// What a task is working on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Chore {
    Delivery(String),
    Reply(RunId),
}

/// The chores that are under way.
#[derive(Default)]
pub struct Chores {
    tasks: JoinSet<()>,
    busy: HashMap<Chore, Id>,
}

impl Chores {
    /// Starts `task`, unless one is already at this chore.
    pub fn start(&mut self, chore: Chore, task: impl Future<Output = ()> + Send + 'static) {
        self.busy
            .entry(chore)
            .or_insert_with(|| self.tasks.spawn(task).id());
    }

    /// Forgets the tasks that have ended, however they did, so that their chores can be started again.
    pub fn reap(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let id = match ended {
                Ok((id, ())) => id,
                Err(error) => {
                    error!(%error, "will try again");
                    error.id()
                }
            };
            self.busy.retain(|_, task| *task != id);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::{sync::oneshot, task::yield_now};

    use super::*;

    #[tokio::test]
    async fn a_chore_runs_once_at_a_time_and_again_after_a_panic() {
        let mut chores = Chores::default();
        let chore = Chore::Delivery("guid".into());
        chores.start(chore.clone(), async { panic!("a bug") });
        chores.start(chore.clone(), async {});
        assert_eq!(chores.tasks.len(), 1);
        while !chores.tasks.is_empty() {
            yield_now().await;
            chores.reap();
        }

        let (done, is_done) = oneshot::channel();
        chores.start(chore, async { done.send(()).unwrap() });

        assert_eq!(is_done.await, Ok(()));
    }
}
