//! What the App says. Whatever came from a model or an error goes through `outbound`, and stays text.

use anyhow::Result;
use chrono::{DateTime, Utc};
use minijinja::context;
use pullwright_github::{
    Check, Failures,
    outbound::{code_block, markdown},
    webhook::WebhookEvent,
};
use pullwright_protocol::{Event, Oid, PlanItem, Record, RunId, Solution, Step, Usage};
use pullwright_run::{proof_markdown, render};
use url::Url;

// A proof, a diff and four pieces of prose stay within GitHub's 65,536 characters. An answer stands alone.
const MAX_DIFF_BYTES: usize = 24_000;
const MAX_ANSWER_BYTES: usize = 60_000;
const MAX_PROSE_BYTES: usize = 6_000;
const MAX_NOTES_BYTES: usize = 2_000;
const MAX_LINE_BYTES: usize = 200;
const MAX_LINES: usize = 20;

pub fn help(keyword: &str) -> Result<String> {
    render(include_str!("wording/help.md"), context!(keyword))
}

pub fn late(trigger: &WebhookEvent) -> String {
    let at = trigger.at.format("%Y-%m-%d %H:%M UTC");
    format!(
        "A command from {at} reached me only now, after newer ones, so I did nothing. Repeat it if you like."
    )
}

/// Failed checks that get no run: `log` is of the first, and `tried` is what each repair said.
pub fn left_alone(
    failures: &Failures,
    log: &str,
    tried: &[String],
    keyword: &str,
) -> Result<String> {
    let line = |check: &Check| {
        format!(
            "{} ([details]({}))",
            prose(&check.name, MAX_LINE_BYTES),
            check.url
        )
    };
    let list = |checks: &[Check]| Vec::from_iter(checks.iter().take(MAX_LINES).map(line));
    let tried = Vec::from_iter(tried.iter().map(|summary| prose(summary, MAX_PROSE_BYTES)));
    let (failed, on_base, log) = (
        list(&failures.new),
        list(&failures.on_base),
        prose(log, 3 * MAX_PROSE_BYTES),
    );
    let values = context!(keyword, failed, on_base, tried, log);
    render(include_str!("wording/checks.md"), values)
}

/// A journal, folded into what a comment shows.
#[derive(Default)]
pub struct Progress {
    seq: i64,
    /// `None` while the run is queued.
    status: Option<(Step, String)>,
    plan: Vec<PlanItem>,
    notes: Vec<String>,
    usage: Option<Usage>,
    solution: Option<(Box<Solution>, DateTime<Utc>)>,
    /// The model's last words before a solution, where a revision was only a question.
    remark: Option<String>,
    ending: Option<Event>,
}

impl Progress {
    pub fn add(&mut self, record: Record) {
        self.seq = record.seq.unwrap_or(self.seq);
        match record.event {
            Event::Queued => self.status = None,
            Event::Status { step, message } => self.status = Some((step, message)),
            Event::Note { message } if self.is_preparing() && !self.notes.contains(&message) => {
                self.notes.push(message)
            }
            Event::Plan { items } => self.plan = items,
            Event::Usage(usage) => (self.usage, self.remark) = (Some(usage), None),
            Event::Thinking { content } => self.remark = Some(content),
            Event::ToolCall { .. } => self.remark = None,
            Event::Solution { data } => self.solution = Some((data, record.at)),
            ending @ (Event::Done { .. } | Event::Error { .. } | Event::Cancelled) => {
                self.ending = Some(ending)
            }
            _ => {}
        }
    }

    pub fn seq(&self) -> i64 {
        self.seq
    }

    pub fn is_queued(&self) -> bool {
        self.status.is_none()
    }

    /// Notes from then are about the input. Later ones are about the work, and are on the page.
    fn is_preparing(&self) -> bool {
        matches!(self.status, Some((Step::Cloning, _)))
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// The tree that awaits approval, and when it was proposed.
    pub fn offer(&self) -> Option<(&Oid, DateTime<Utc>)> {
        let (solution, at) = self.solution.as_ref()?;
        matches!(
            (&self.status, &self.ending),
            (Some((Step::WaitingConfirm, _)), None)
        )
        .then_some((&solution.tree, *at))
    }

    pub fn comment(
        &self,
        id: &RunId,
        is_waiting: bool,
        keyword: &str,
        public_url: &Url,
    ) -> Result<String> {
        let solution = self.solution.as_ref().map(|(solution, _)| solution);
        let message = self.status.as_ref().map_or("", |(_, message)| message);
        let (state, text, link) = match &self.ending {
            Some(Event::Done {
                answer: Some(answer),
                ..
            }) => ("answered", answer.as_str(), None),
            Some(Event::Done {
                review_url: Some(url),
                ..
            }) => ("reviewed", "", Some(url)),
            Some(Event::Done { pr_url, .. }) => ("done", "", pr_url.as_ref()),
            Some(Event::Error { message }) => ("failed", message.as_str(), None),
            Some(_) => ("cancelled", "", None),
            None if is_waiting => (
                "waiting",
                message.trim_start_matches("Waiting for approval."),
                None,
            ),
            None if self.is_queued() => ("queued", "", None),
            None => ("working", message, None),
        };
        let plan = self
            .plan
            .iter()
            .take(MAX_LINES)
            .map(|it| item(if it.done { "[x] " } else { "[ ] " }, &it.text));
        let remark = self
            .remark
            .as_ref()
            .filter(|remark| solution.is_some_and(|it| it.summary != **remark));
        let left_out = solution
            .map(|it| it.left_out.join("\n"))
            .filter(|paths| !paths.is_empty());
        let values = context!(
            id,
            state,
            link,
            keyword,
            page => format!("{public_url}runs/{id}"),
            text => prose(text, if state == "answered" { MAX_ANSWER_BYTES } else { MAX_PROSE_BYTES }),
            plan => prose(&String::from_iter(plan), MAX_PROSE_BYTES),
            notes => prose(&String::from_iter(self.notes.iter().map(|note| item("", note))), MAX_NOTES_BYTES),
            proof => solution.map(|solution| proof_markdown(&solution.proof)).transpose()?,
            summary => solution.map(|solution| prose(&solution.summary, MAX_PROSE_BYTES)),
            remark => remark.map(|remark| prose(remark, MAX_PROSE_BYTES)),
            left_out => left_out.map(|paths| code_block("", start(&paths, 1000))),
            files => solution.map(|solution| solution.changes.len()),
            diff => solution.filter(|_| is_waiting).map(|it| code_block("diff", start(&it.diff, MAX_DIFF_BYTES))),
            is_cut => solution.is_some_and(|solution| solution.diff.len() > MAX_DIFF_BYTES),
            cost => self.usage.map(|usage| usage.cost()),
        );
        render(include_str!("wording/run.md"), values)
    }
}

/// One line of a list.
fn item(mark: &str, text: &str) -> String {
    format!(
        "- {mark}{}\n",
        Vec::from_iter(start(text, MAX_LINE_BYTES).split_whitespace()).join(" ")
    )
}

/// Escaping can make a text longer, so it is measured afterwards.
fn prose(text: &str, most: usize) -> String {
    let (text, mut room) = (text.trim(), most);
    loop {
        let safe = markdown(&format!(
            "{}{}",
            start(text, room),
            if text.len() > room { "…" } else { "" }
        ));
        if safe.len() <= most + 100 {
            return safe.trim().into();
        }
        room /= 2;
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
