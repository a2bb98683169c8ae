//! What our earlier runs have said, as part of their thread.

use chrono::{DateTime, Utc};
use regex::regex;

use super::{Author, Post, Thread};
use crate::{STATUS_MARKER, Untrusted};

/// The author's name for our own words. No account can have it.
const OURSELVES: &str = "(you)";

impl Thread {
    /// Adds what a run has said, in place of what its comment still shows of that.
    pub fn remember(&mut self, run: &str, at: DateTime<Utc>, words: String) {
        self.comments
            .retain(|post| post.run.as_deref() != Some(run));
        let place = self.comments.partition_point(|post| post.time() <= at);
        let post = Post {
            author: Some(ourselves()),
            body: words.into(),
            created_at: at,
            run: Some(run.into()),
            ..Post::default()
        };
        self.comments.insert(place, post);
    }

    pub fn has_own_words(&self) -> bool {
        self.comments.iter().any(|post| post.run.is_some())
    }

    /// Its title and its opening text, sanitised, without what was said after.
    pub fn request(&self) -> String {
        format!("{}\n\n{}", self.title.sanitise_line(), self.opening.text())
    }
}

impl Post {
    /// Cuts a run's comment down to the answer, plan or summary in it. The rest is status, and of no use later.
    pub(super) fn keep_what_was_said(&mut self) {
        let is_by_a_bot = self
            .author
            .as_ref()
            .is_some_and(|author| author.kind == "Bot");
        if !self.body.starts_with(STATUS_MARKER) || !(self.viewer_did_author || is_by_a_bot) {
            return;
        }
        let run = self.body.extract(regex!(r"\A<!-- pullwright (\w+) -->"));
        let said = self
            .body
            .extract(regex!(r"(?s)\n<!-- said -->(.*)\n<!-- /said -->"));
        let (Some(run), Some(said)) = (run, said) else {
            return;
        };
        self.run = Some(run.into());
        self.body = Untrusted::from(said.to_owned());
        if self.viewer_did_author {
            self.author = Some(ourselves());
        }
    }
}

fn ourselves() -> Author {
    Author {
        login: OURSELVES.to_owned().into(),
        kind: "User".into(),
    }
}
