//! Shares an evaluation's money among tasks that run at once.

use tokio::sync::watch;

/// The dollars that an evaluation may still spend.
pub struct Budget {
    for_one: f64,
    state: watch::Sender<State>,
}

struct State {
    /// What is neither spent nor set aside.
    free: f64,
    /// How many tasks have some set aside.
    at_work: usize,
}

/// The dollars that are set aside for one task. What it has not spent goes back when this is dropped.
pub struct Share<'a> {
    budget: &'a Budget,
    pub dollars: f64,
    pub spent: f64,
}

impl Budget {
    pub fn new(total: Option<f64>, for_one: f64) -> Self {
        let free = total.unwrap_or(f64::INFINITY);
        let state = watch::Sender::new(State { free, at_work: 0 });
        Self { for_one, state }
    }

    /// Sets a task's limit aside, or else the rest once no other task can give any back. `None` where all is gone.
    pub async fn share(&self) -> Option<Share<'_>> {
        let mut changes = self.state.subscribe();
        let can_decide = |state: &State| state.free >= self.for_one || state.at_work == 0;
        let dollars = changes
            .wait_for(can_decide)
            .await
            .ok()?
            .free
            .min(self.for_one);
        if dollars <= 0.0 {
            return None;
        }
        self.state.send_modify(|state| {
            state.free -= dollars;
            state.at_work += 1;
        });
        Some(Share {
            budget: self,
            dollars,
            spent: 0.0,
        })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.budget.state.send_modify(|state| {
            state.free += self.dollars - self.spent;
            state.at_work -= 1;
        });
    }
}
