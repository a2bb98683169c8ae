//! What proofs are doing at this moment, for a person who waits. It is not stored.

use tokio::sync::watch;

/// The steps under way, the oldest first. Clones share them.
#[derive(Clone, Default)]
pub struct Activity(watch::Sender<Vec<String>>);

/// A step, which is under way until this is dropped.
pub struct Step {
    activity: Activity,
    what: String,
}

impl Activity {
    pub fn watch(&self) -> watch::Receiver<Vec<String>> {
        self.0.subscribe()
    }

    pub(crate) fn begin(&self, what: String) -> Step {
        self.0.send_modify(|steps| steps.push(what.clone()));
        let activity = self.clone();
        Step { activity, what }
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.activity.0.send_modify(|steps| {
            if let Some(place) = steps.iter().position(|step| *step == self.what) {
                steps.remove(place);
            }
        });
    }
}
