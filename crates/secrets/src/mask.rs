//! Masks the texts of what a person is shown.

use pullwright_protocol::{
    Attempt, Change, Event, Excerpt, Interdiff, PlanItem, Proof, Review, Solution, Submission,
    TestRun,
};
use serde_json::Value;

use crate::Secrets;

/// Something whose texts may hold secrets.
pub trait Mask {
    fn mask(&mut self, secrets: &Secrets);
}

impl Mask for String {
    fn mask(&mut self, secrets: &Secrets) {
        *self = secrets.mask(self);
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self, secrets: &Secrets) {
        if let Some(inner) = self {
            inner.mask(secrets);
        }
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self, secrets: &Secrets) {
        for item in self {
            item.mask(secrets);
        }
    }
}

impl Mask for Value {
    fn mask(&mut self, secrets: &Secrets) {
        match self {
            Self::String(text) => text.mask(secrets),
            Self::Array(items) => items.mask(secrets),
            Self::Object(fields) => fields.values_mut().for_each(|it| it.mask(secrets)),
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
        }
    }
}

impl Mask for Event {
    fn mask(&mut self, secrets: &Secrets) {
        match self {
            Self::Status {
                message, waiting, ..
            } => {
                message.mask(secrets);
                if let Some(waiting) = waiting {
                    waiting.reasons.mask(secrets);
                }
            }
            Self::Note { message } | Self::Error { message } => message.mask(secrets),
            Self::Delta { content } | Self::Thinking { content } | Self::Guidance { content } => {
                content.mask(secrets);
            }
            Self::ToolCall { input, .. } => input.mask(secrets),
            Self::ToolResult { output, .. } => output.mask(secrets),
            Self::Plan { items, summary } => {
                items.mask(secrets);
                summary.mask(secrets);
            }
            Self::Question { content, options } => {
                content.mask(secrets);
                options.mask(secrets);
            }
            Self::Attempts { items, .. } => items.mask(secrets),
            Self::Proof(proof) => proof.mask(secrets),
            Self::Solution { data } => data.mask(secrets),
            Self::Review { data, excerpts, .. } => {
                data.mask(secrets);
                excerpts.mask(secrets);
            }
            Self::Diff { data } => *data = secrets.mask_diff(data),
            Self::Done { answer, .. } => answer.mask(secrets),
            Self::Queued | Self::Usage(_) | Self::Cancelled => {}
        }
    }
}

impl Mask for Solution {
    fn mask(&mut self, secrets: &Secrets) {
        self.title.mask(secrets);
        self.summary.mask(secrets);
        self.commit_message.mask(secrets);
        self.changes.mask(secrets);
        self.left_out.mask(secrets);
        self.diff = secrets.mask_diff(&self.diff);
        self.test_command.mask(secrets);
        self.unfinished.mask(secrets);
        self.proof.mask(secrets);
        self.interdiff.mask(secrets);
    }
}

impl Mask for PlanItem {
    fn mask(&mut self, secrets: &Secrets) {
        self.text.mask(secrets);
    }
}

impl Mask for Attempt {
    fn mask(&mut self, secrets: &Secrets) {
        self.remark.mask(secrets);
        if let Some(solution) = &mut self.solution {
            solution.holds.mask(secrets);
        }
    }
}

impl Mask for Change {
    fn mask(&mut self, secrets: &Secrets) {
        self.path.mask(secrets);
        self.old_path.mask(secrets);
    }
}

impl Mask for Interdiff {
    fn mask(&mut self, secrets: &Secrets) {
        self.changes.mask(secrets);
        self.diff = secrets.mask_diff(&self.diff);
    }
}

impl Mask for Excerpt {
    fn mask(&mut self, secrets: &Secrets) {
        self.text.mask(secrets);
    }
}

/// Its commands and its patch stay, since they are to be run.
impl Mask for Submission {
    fn mask(&mut self, secrets: &Secrets) {
        self.title.mask(secrets);
        self.summary.mask(secrets);
        self.commit_message.mask(secrets);
        for reply in &mut self.replies {
            reply.body.mask(secrets);
        }
    }
}

impl Mask for Review {
    fn mask(&mut self, secrets: &Secrets) {
        self.summary.mask(secrets);
        for finding in &mut self.findings {
            finding.body.mask(secrets);
            // A masked one would write the mask into the code.
            finding
                .suggestion
                .take_if(|code| !secrets.find(code.as_bytes()).is_empty());
        }
    }
}

impl Mask for Proof {
    fn mask(&mut self, secrets: &Secrets) {
        // Every field is named, so that a new one cannot be forgotten.
        let Self {
            verdict: _,
            untested_changes: _,
            reason,
            tests,
            command,
            setup_command,
            suite_command,
            before,
            after,
            suite,
            old_tests,
            lint,
            warnings,
            notes,
            repeat,
        } = self;
        reason.mask(secrets);
        for text in [command, setup_command, suite_command, repeat] {
            text.mask(secrets);
        }
        for run in [before, after, suite, old_tests, lint] {
            run.mask(secrets);
        }
        for list in [
            warnings,
            notes,
            &mut tests.fixed,
            &mut tests.broken,
            &mut tests.changed,
            &mut tests.removed,
            &mut tests.already_failing,
            &mut tests.flaky,
        ] {
            list.mask(secrets);
        }
    }
}

impl Mask for TestRun {
    fn mask(&mut self, secrets: &Secrets) {
        self.command.mask(secrets);
        self.output.mask(secrets);
    }
}
