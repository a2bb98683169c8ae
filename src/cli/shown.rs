//! Remembers which solution and question a command last showed, so that a later `approve` or `revise` means that one.
//!
//! It is kept in the home folder and not in the database, which other people's terminals may share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pullwright_protocol::{Event, Question, Record, RunId};
use pullwright_run::Offer;
use serde::Serialize;

/// A folder with files for each open run that has been shown.
#[derive(Clone)]
pub struct Shown(PathBuf);

impl Shown {
    pub fn new(home: &Path) -> Self {
        Self(home.join("shown"))
    }

    /// Notes an event that is being shown.
    pub fn note(&self, record: &Record) {
        let id = &record.run_id;
        if let Some(offer) = Offer::in_event(&record.event) {
            self.remember(id, &offer);
        }
        match &record.event {
            Event::Question { content, options } if record.attempt.is_none() => {
                let question = Question {
                    question: content.clone(),
                    options: options.clone(),
                };
                self.write(&self.question_file(id), &question);
            }
            Event::Status { waiting: None, .. } => drop(fs::remove_file(self.question_file(id))),
            Event::Done { .. } | Event::Error { .. } | Event::Cancelled => {
                let _ = fs::remove_file(self.file(id));
                let _ = fs::remove_file(self.question_file(id));
            }
            _ => {}
        }
    }

    /// Where this fails, `approve` asks for the solution to be shown again, and nothing else is lost.
    pub fn remember(&self, id: &RunId, offer: &Offer) {
        self.write(&self.file(id), offer);
    }

    pub fn last(&self, id: &RunId) -> Option<Offer> {
        serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()
    }

    /// The question on which the run waited when it was last shown.
    pub fn question(&self, id: &RunId) -> Option<Question> {
        serde_json::from_slice(&fs::read(self.question_file(id)).ok()?).ok()
    }

    fn write(&self, file: &Path, value: &impl Serialize) {
        let _ = fs::create_dir_all(&self.0);
        let _ = fs::write(file, serde_json::to_vec(value).unwrap_or_default());
    }

    fn question_file(&self, id: &RunId) -> PathBuf {
        self.file(id).with_extension("question")
    }

    fn file(&self, id: &RunId) -> PathBuf {
        self.0.join(id.as_str())
    }
}
