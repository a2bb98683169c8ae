//! Remembers which solution a command last showed, so that a later `approve` means that one.
//!
//! It is kept in the home folder and not in the database, which other people's terminals may share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pullwright_protocol::{Event, Record, RunId};
use pullwright_run::Offer;

/// A folder with one file for each open run that has been shown.
#[derive(Clone)]
pub struct Shown(PathBuf);

impl Shown {
    pub fn new(home: &Path) -> Self {
        Self(home.join("shown"))
    }

    /// Notes an event that is being shown.
    pub fn note(&self, record: &Record) {
        if let Some(offer) = Offer::in_event(&record.event) {
            self.remember(&record.run_id, &offer);
        } else if matches!(
            record.event,
            Event::Done { .. } | Event::Error { .. } | Event::Cancelled
        ) {
            let _ = fs::remove_file(self.file(&record.run_id));
        }
    }

    /// Where this fails, `approve` asks for the solution to be shown again, and nothing else is lost.
    pub fn remember(&self, id: &RunId, offer: &Offer) {
        let _ = fs::create_dir_all(&self.0);
        let _ = fs::write(self.file(id), serde_json::to_vec(offer).unwrap_or_default());
    }

    pub fn last(&self, id: &RunId) -> Option<Offer> {
        serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()
    }

    fn file(&self, id: &RunId) -> PathBuf {
        self.0.join(id.as_str())
    }
}
