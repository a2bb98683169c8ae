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
    Attempt, AttemptId, Awaited, Destination, Event, Oid, PlanItem, Proof, Purpose, Record,
    Solution, Step, Usage,
};
use pullwright_run::{LeftAlone, ProofText, proof_markdown, render};
use pullwright_store::Run;

use super::Home;

// A proof, a diff and four pieces of prose stay within GitHub's 65,536 characters. An answer stands alone.
const MAX_DIFF_BYTES: usize = 16_000;
const MAX_ANSWER_BYTES: usize = 58_000;
const MAX_PLAN_BYTES: usize = 46_000;
const MAX_PROSE_BYTES: usize = 6_000;
const MAX_NOTES_BYTES: usize = 2_000;
const MAX_LINE_BYTES: usize = 200;
const MAX_ITEM_BYTES: usize = 500;
const MAX_LINES: usize = 20;
const MAX_QUESTIONS: usize = 3;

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
    /// For what, and with what holds it or went wrong.
    Waiting(Awaited, String),
    Answered(String),
    /// With the review's URL.
    Reviewed(String),
    /// With the pull request's URL.
    Published(Option<String>),
    Failed(String),
    Cancelled,
}

/// A question that a run has waited on.
struct Asked {
    content: String,
    options: Vec<String>,
    at: DateTime<Utc>,
}

/// A journal, folded into what a comment shows.
#[derive(Default)]
pub struct Progress {
    seq: i64,
    status: Status,
    plan: Vec<PlanItem>,
    /// The summary of the plan that was last offered for approval, and when that was.
    offered_plan: Option<(String, DateTime<Utc>)>,
    /// The questions that it has waited on, the oldest first.
    questions: Vec<Asked>,
    attempts: Option<(Vec<Attempt>, AttemptId)>,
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
                self.status = match waiting {
                    Some(waiting) => Status::Waiting(waiting.on, waiting.reasons.join(" ")),
                    None => Status::Waiting(Awaited::Solution, message),
                };
            }
            Event::Status { step, message, .. } => self.status = Status::Working(step, message),
            Event::Note { message } if self.is_preparing() && !self.notes.contains(&message) => {
                self.notes.push(message)
            }
            // The checklists of several attempts would take turns.
            Event::Plan { items, summary } if record.attempt.is_none() => {
                self.plan = items;
                if let Some(summary) = summary {
                    self.offered_plan = Some((summary, record.at));
                }
            }
            Event::Question { content, options } if record.attempt.is_none() => {
                self.questions.push(Asked {
                    content,
                    options,
                    at: record.at,
                });
            }
            Event::Attempts { items, chosen } => self.attempts = Some((items, chosen)),
            Event::Usage(usage) => {
                self.usage = Some(usage);
                self.remark = None;
            }
            Event::Thinking { content } if record.attempt.is_none() || self.attempts.is_some() => {
                self.remark = Some(content)
            }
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
        matches!(self.status, Status::Waiting(..))
    }

    pub fn has_ended(&self) -> bool {
        !matches!(
            self.status,
            Status::Queued | Status::Working(..) | Status::Waiting(..)
        )
    }

    /// The tree that awaits approval, or else `None` for a plan or a question, and when that was put forward.
    pub fn offer(&self) -> Option<(Option<&Oid>, DateTime<Utc>)> {
        match self.status {
            Status::Waiting(Awaited::Plan, _) => Some((None, self.offered_plan.as_ref()?.1)),
            Status::Waiting(Awaited::Answer, _) => Some((None, self.questions.last()?.at)),
            Status::Waiting(..) => {
                let (solution, at) = self.solution.as_ref()?;
                Some((Some(&solution.tree), *at))
            }
            _ => None,
        }
    }

    /// The question that waits, with its options.
    fn question(&self) -> Option<String> {
        let asked = self.questions.last()?;
        let options = String::from_iter(
            asked
                .options
                .iter()
                .map(|option| item("", option, MAX_ITEM_BYTES)),
        );
        Some(prose(
            &format!("{}\n\n{options}", asked.content),
            MAX_ANSWER_BYTES,
        ))
    }

    /// The questions that have been answered, without which the answers in the thread make no sense.
    fn earlier_questions(&self) -> String {
        let is_asking = matches!(self.status, Status::Waiting(Awaited::Answer, _));
        let answered = self
            .questions
            .iter()
            .rev()
            .skip(is_asking.into())
            .take(MAX_QUESTIONS);
        let lines = answered
            .rev()
            .map(|asked| item("", &asked.content, MAX_ITEM_BYTES));
        prose(&String::from_iter(lines), MAX_NOTES_BYTES)
    }

    /// The plan that waits, whole.
    fn whole_plan(&self) -> Option<String> {
        let (summary, _) = self.offered_plan.as_ref()?;
        let steps = String::from_iter(
            self.plan
                .iter()
                .map(|it| item("[ ] ", &it.text, MAX_ITEM_BYTES)),
        );
        Some(prose(&format!("{summary}\n\n{steps}"), MAX_PLAN_BYTES))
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
            Status::Waiting(Awaited::Answer, _) => ("asking", String::new(), None),
            Status::Waiting(Awaited::Plan, reasons) => ("planned", short(reasons), None),
            Status::Waiting(_, reasons) if solution.is_some() => ("waiting", short(reasons), None),
            Status::Waiting(_, reasons) => ("interrupted", short(reasons), None),
            Status::Answered(_) if is_proof && self.proof.is_some() => {
                ("tested", String::new(), None)
            }
            Status::Answered(answer) => ("answered", prose(answer, MAX_ANSWER_BYTES), None),
            Status::Reviewed(url) => ("reviewed", String::new(), Some(url)),
            Status::Published(url) => ("done", String::new(), url.as_ref()),
            Status::Failed(message) => ("failed", short(message), None),
            Status::Cancelled => ("cancelled", String::new(), None),
        };
        let plan = self.plan.iter().take(MAX_LINES).map(|it| {
            item(
                if it.done { "[x] " } else { "[ ] " },
                &it.text,
                MAX_LINE_BYTES,
            )
        });
        let notes = self.notes.iter().map(|note| item("", note, MAX_LINE_BYTES));
        let remark = self.remark.as_ref().filter(|remark| {
            state == "planned" || solution.is_some_and(|it| it.summary != **remark)
        });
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
            question => self.question(),
            asked => self.earlier_questions(),
            whole_plan => self.whole_plan(),
            attempts => self.attempts.as_ref().map(|(items, chosen)| attempts(items, *chosen)),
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

/// The attempts side by side. What a model has said of one stands below, where it cannot break the table.
fn attempts(items: &[Attempt], chosen: AttemptId) -> String {
    let mut table =
        String::from("| Attempt | Verdict | Size | Cost | Model |\n|---|---|---|---|---|\n");
    let mut remarks = String::new();
    for Attempt {
        attempt,
        model,
        usage,
        solution,
        remark,
    } in items
    {
        let mark = if *attempt == chosen { " (chosen)" } else { "" };
        let verdict = solution
            .as_ref()
            .map_or("no change".into(), |it| it.verdict.to_string());
        let size = solution.as_ref().map(|it| it.size()).unwrap_or_default();
        let model = prose(model, MAX_LINE_BYTES).replace(['|', '\n'], " ");
        table += &format!(
            "| {attempt}{mark} | {verdict} | {size} | {} | {model} |\n",
            usage.cost()
        );
        let holds = solution
            .iter()
            .flat_map(|it| &it.holds)
            .filter(|_| *attempt != chosen);
        for words in remark.iter().chain(holds) {
            remarks += &item(&format!("Attempt {attempt}: "), words, MAX_ITEM_BYTES);
        }
    }
    format!("{table}\n{}", prose(&remarks, MAX_NOTES_BYTES))
        .trim()
        .into()
}

/// One line of a list.
fn item(mark: &str, text: &str, most: usize) -> String {
    let words = Vec::from_iter(start(text, most).split_whitespace());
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
