//! What the App says. Whatever came from a model or an error goes through `outbound`, and stays text.

use anyhow::Result;
use chrono::{DateTime, Utc};
use minijinja::context;
use pullwright_github::{
    Check,
    outbound::{code_block, markdown},
    webhook::WebhookEvent,
};
use pullwright_protocol::{
    Destination, Event, Oid, PlanItem, Proof, Purpose, Record, Solution, Step, Usage,
};
use pullwright_run::{LeftAlone, ProofText, proof_markdown, render};
use pullwright_store::Run;

use super::Home;

// A proof, a diff and four pieces of prose stay within GitHub's 65,536 characters. An answer stands alone.
const MAX_DIFF_BYTES: usize = 16_000;
const MAX_ANSWER_BYTES: usize = 60_000;
const MAX_PROSE_BYTES: usize = 6_000;
const MAX_NOTES_BYTES: usize = 2_000;
const MAX_LINE_BYTES: usize = 200;
const MAX_LINES: usize = 20;

pub fn help(keyword: &str) -> Result<String> {
    render(include_str!("wording/help.md"), context!(keyword))
}

pub fn late(event: &WebhookEvent) -> String {
    let at = event.at.format("%Y-%m-%d %H:%M UTC");
    format!(
        "A command from {at} reached me only now, after newer ones, so I did nothing. Repeat it if you like."
    )
}

/// Says why failed checks get no run.
pub fn left_alone(checks: &LeftAlone, keyword: &str) -> Result<String> {
    let line = |check: &Check| {
        format!(
            "{} ([details]({}))",
            prose(&check.name, MAX_LINE_BYTES),
            check.url
        )
    };
    let list = |checks: &[Check]| Vec::from_iter(checks.iter().take(MAX_LINES).map(line));
    let values = context!(
        keyword,
        failed => list(&checks.failures.new),
        on_base => list(&checks.failures.on_base),
        tried => Vec::from_iter(checks.tried.iter().map(|summary| prose(summary, MAX_PROSE_BYTES))),
        log => prose(&checks.log, 3 * MAX_PROSE_BYTES),
    );
    render(include_str!("wording/checks.md"), values)
}

/// Where a run is, by its latest event that says so.
#[derive(Default)]
enum Status {
    #[default]
    Queued,
    Working(Step, String),
    /// With what holds it, or what went wrong.
    Waiting(String),
    Answered(String),
    /// With the review's URL.
    Reviewed(String),
    /// With the pull request's URL.
    Published(Option<String>),
    Failed(String),
    Cancelled,
}

/// A journal, folded into what a comment shows.
#[derive(Default)]
pub struct Progress {
    seq: i64,
    status: Status,
    plan: Vec<PlanItem>,
    /// Those from preparing, which are about the input. Later ones are about the work, and are on the page.
    notes: Vec<String>,
    usage: Option<Usage>,
    /// The latest solution, and when it was proposed.
    solution: Option<(Box<Solution>, DateTime<Utc>)>,
    proof: Option<Box<Proof>>,
    /// The model's last words before a solution, where a revision was only a question.
    remark: Option<String>,
}

impl Progress {
    pub fn add(&mut self, record: Record) {
        self.seq = record.seq.unwrap_or(self.seq);
        match record.event {
            Event::Queued => self.status = Status::Queued,
            Event::Status {
                step: Step::WaitingConfirm,
                approved_in_advance: false,
                waiting,
                message,
            } => {
                self.status =
                    Status::Waiting(waiting.map_or(message, |waiting| waiting.reasons.join(" ")));
            }
            Event::Status { step, message, .. } => self.status = Status::Working(step, message),
            Event::Note { message } if self.is_preparing() && !self.notes.contains(&message) => {
                self.notes.push(message)
            }
            Event::Plan { items } => self.plan = items,
            Event::Usage(usage) => {
                self.usage = Some(usage);
                self.remark = None;
            }
            Event::Thinking { content } => self.remark = Some(content),
            Event::ToolCall { .. } => self.remark = None,
            Event::Proof(proof) => self.proof = Some(proof),
            Event::Solution { data } => self.solution = Some((data, record.at)),
            Event::Done {
                answer: Some(answer),
                ..
            } => self.status = Status::Answered(answer),
            Event::Done {
                review_url: Some(url),
                ..
            } => self.status = Status::Reviewed(url),
            Event::Done { pr_url, .. } => self.status = Status::Published(pr_url),
            Event::Error { message } => self.status = Status::Failed(message),
            Event::Cancelled => self.status = Status::Cancelled,
            _ => {}
        }
    }

    /// The number of the last event that was added.
    pub fn seq(&self) -> i64 {
        self.seq
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.status, Status::Queued)
    }

    fn is_preparing(&self) -> bool {
        matches!(self.status, Status::Working(Step::Cloning, _))
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.status, Status::Waiting(_))
    }

    pub fn has_ended(&self) -> bool {
        !matches!(
            self.status,
            Status::Queued | Status::Working(..) | Status::Waiting(_)
        )
    }

    /// The tree that awaits approval, and when it was proposed.
    pub fn offer(&self) -> Option<(&Oid, DateTime<Utc>)> {
        let (solution, at) = self.solution.as_ref().filter(|_| self.is_waiting())?;
        Some((&solution.tree, *at))
    }

    /// The comment's text.
    pub fn comment(&self, run: &Run, keyword: &str, home: &Home) -> Result<String> {
        let id = &run.id;
        let is_proof = run.spec.purpose == Purpose::Proof;
        // A pull request of our own has the summary and the whole proof in its text.
        let opens_a_pull = run
            .base
            .as_ref()
            .is_some_and(|base| matches!(base.destination, Destination::NewPull { .. }));
        let only_links = opens_a_pull && matches!(self.status, Status::Published(_));
        let proof_text = if only_links {
            ProofText::Short
        } else {
            ProofText::Whole
        };
        let solution = self.solution.as_ref().map(|(solution, _)| solution);
        let short = |text: &str| prose(text, MAX_PROSE_BYTES);
        let (state, text, link) = match &self.status {
            Status::Queued => ("queued", String::new(), None),
            Status::Working(_, message) => ("working", short(message), None),
            Status::Waiting(reasons) if solution.is_some() => ("waiting", short(reasons), None),
            Status::Waiting(reasons) => ("interrupted", short(reasons), None),
            Status::Answered(_) if is_proof && self.proof.is_some() => {
                ("tested", String::new(), None)
            }
            Status::Answered(answer) => ("answered", prose(answer, MAX_ANSWER_BYTES), None),
            Status::Reviewed(url) => ("reviewed", String::new(), Some(url)),
            Status::Published(url) => ("done", String::new(), url.as_ref()),
            Status::Failed(message) => ("failed", short(message), None),
            Status::Cancelled => ("cancelled", String::new(), None),
        };
        let plan = self
            .plan
            .iter()
            .take(MAX_LINES)
            .map(|it| item(if it.done { "[x] " } else { "[ ] " }, &it.text));
        let notes = self.notes.iter().map(|note| item("", note));
        let remark = self
            .remark
            .as_ref()
            .filter(|remark| solution.is_some_and(|it| it.summary != **remark));
        let left_out = solution
            .map(|it| it.left_out.join("\n"))
            .filter(|paths| !paths.is_empty());
        let diff = solution
            .filter(|_| self.is_waiting())
            .map(|it| start(&it.diff, MAX_DIFF_BYTES));
        let proof = solution.map(|it| &it.proof).or(self.proof.as_deref());
        let values = context!(
            id,
            state,
            text,
            link,
            keyword,
            page => match home {
                Home::Server(public_url, _) => format!("{public_url}runs/{id}"),
                Home::Workflow(url) => url.clone(),
            },
            is_workflow => matches!(home, Home::Workflow(_)),
            plan => short(&String::from_iter(plan)),
            notes => prose(&String::from_iter(notes), MAX_NOTES_BYTES),
            proof => proof.map(|proof| proof_markdown(proof, proof_text)).transpose()?,
            summary => solution.filter(|_| !only_links).map(|solution| short(&solution.summary)),
            remark => remark.map(|remark| short(remark)),
            left_out => left_out.map(|paths| code_block("", start(&paths, 1000))),
            base => solution.map(|it| &it.base),
            merges_into => solution.map(|it| &it.merges_into),
            files => solution.map(|solution| solution.changes.len()),
            diff => diff.map(|diff| code_block("diff", diff)),
            is_cut => solution.is_some_and(|solution| solution.diff.len() > MAX_DIFF_BYTES),
            cost => self.usage.map(|usage| usage.cost()),
        );
        render(include_str!("wording/run.md"), values)
    }
}

/// One line of a list.
fn item(mark: &str, text: &str) -> String {
    let words = Vec::from_iter(start(text, MAX_LINE_BYTES).split_whitespace());
    format!("- {mark}{}\n", words.join(" "))
}

/// `text` as harmless Markdown of about `most` bytes. Escaping can make it longer, so it is measured afterwards.
fn prose(text: &str, most: usize) -> String {
    let text = text.trim();
    let mut room = most;
    loop {
        let cut = if text.len() > room { "…" } else { "" };
        let safe = markdown(&format!("{}{cut}", start(text, room)));
        if safe.len() <= most + 100 {
            return safe.trim().into();
        }
        room /= 2;
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
