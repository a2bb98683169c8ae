//! A run's events in the terminal. Results go to standard output, and progress to standard error.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use console::Style;
use pullwright_protocol::{
    Attempt, AttemptId, Event, PlanItem, Proof, Question, Record, Solution, Usage,
};
use pullwright_run::Offer;
use serde_json::Value;

use super::{
    Shown,
    spinner::Spinner,
    text::{self, err, one_line, out, printable},
};

/// Whether output is for a person or a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

/// Prints one run's events.
pub struct View {
    format: Format,
    /// Whether the `proof` event is the run's one result, so that no other goes to standard output.
    pub has_only_a_proof: bool,
    shown: Shown,
    pub seen: Seen,
    /// A replay has none.
    pub spinner: Option<Spinner>,
    /// The time of the first event that it printed.
    started: Option<DateTime<Utc>>,
    usage: Option<Usage>,
    /// A proof that is printed after its solution, if one follows, so that no diff pushes it off the screen.
    proof: Option<Box<Proof>>,
    /// The attempt that the event in hand is about.
    attempt: Option<AttemptId>,
    /// Each attempt's latest verdict in one line, and any solution that is not printed yet.
    headlines: BTreeMap<AttemptId, String>,
    solutions: BTreeMap<AttemptId, Box<Solution>>,
}

/// What a view has shown that a person may respond to.
#[derive(Default)]
pub struct Seen {
    /// The last solution, review or plan.
    pub offer: Option<Offer>,
    pub question: Option<Question>,
    /// What they had typed as guidance, and not yet sent, when the run stopped listening.
    pub unsent: Option<String>,
}

impl View {
    /// A view of a run's past, where all is a result.
    pub fn replay(format: Format, shown: Shown) -> Self {
        Self {
            format,
            has_only_a_proof: false,
            shown,
            seen: Seen::default(),
            spinner: None,
            started: None,
            usage: None,
            proof: None,
            attempt: None,
            headlines: BTreeMap::new(),
            solutions: BTreeMap::new(),
        }
    }

    /// A view of a run as it works.
    pub fn live(format: Format, shown: Shown) -> Self {
        Self {
            spinner: Some(Spinner::new(format == Format::Text)),
            ..Self::replay(format, shown)
        }
    }

    /// Ends the view.
    pub fn finish(mut self) -> Seen {
        self.print_held_proof();
        self.seen
    }

    /// Prints one event.
    pub fn show(&mut self, record: &Record) {
        self.shown.note(record);
        if let Some(offer) = Offer::in_event(&record.event) {
            self.seen.offer = Some(offer);
        }
        if self.has_only_a_proof && matches!(record.event, Event::Done { .. }) {
            return;
        }
        let is_result = !self.has_only_a_proof || matches!(record.event, Event::Proof(_));
        if self.format == Format::Json && is_result {
            out(serde_json::to_string(record).unwrap_or_default());
            // A person may be watching standard error, and should see what goes wrong.
            let is_trouble = matches!(record.event, Event::Note { .. } | Event::Error { .. });
            if !is_trouble || self.spinner.is_none() {
                return;
            }
        }
        self.show_as_text(record);
    }

    /// Prints a line that is the terminal's own, and no event.
    pub fn hint(&mut self, line: &str) {
        self.attempt = None;
        self.progress(Style::new().dim(), line);
    }

    fn show_as_text(&mut self, record: &Record) {
        let started = *self.started.get_or_insert(record.at);
        self.attempt = record.attempt;
        if !matches!(record.event, Event::Solution { .. }) {
            self.print_held_proof();
        }
        match &record.event {
            Event::Queued | Event::Diff { .. } => {}
            Event::Status { message, .. } => self.show_status(message, record.at - started),
            Event::Note { message } => {
                self.progress(Style::new().yellow(), &format!("note: {message}"));
            }
            Event::Guidance { content } => {
                self.progress(Style::new().green(), &format!("> {content}"));
            }
            Event::Delta { content } => {
                if let Some(spinner) = &mut self.spinner {
                    spinner.show_delta(content);
                }
            }
            Event::Thinking { content } => self.show_thinking(content),
            // These have events of their own.
            Event::ToolCall { name, .. }
                if matches!(name.as_str(), "update_plan" | "submit_plan" | "ask") => {}
            Event::ToolCall { name, input, .. } => self.show_tool_call(name, input),
            Event::ToolResult {
                output, is_error, ..
            } => self.show_tool_result(output, *is_error),
            Event::Plan {
                items,
                summary: None,
            } => self.show_plan(items),
            Event::Plan {
                items,
                summary: Some(summary),
            } => self.result(&text::plan(summary, items)),
            Event::Question { content, options } => self.show_question(content, options),
            Event::Attempts { items, chosen } => self.show_attempts(items, *chosen),
            Event::Usage(usage) => self.show_usage(*usage),
            Event::Proof(proof) => self.show_proof(proof),
            Event::Solution { data } => self.show_solution(data),
            Event::Review { data, .. } => self.result(&text::review(data)),
            Event::Done {
                review_url: Some(url),
                ..
            } => {
                self.result(&format!("Review: {}", printable(url)));
            }
            Event::Done {
                branch,
                pr_url,
                answer,
                ..
            } => {
                if let Some(answer) = answer {
                    self.result(&printable(answer));
                }
                if let Some(branch) = branch {
                    self.result(&format!("Branch: {}", printable(branch)));
                }
                if let Some(url) = pr_url {
                    self.result(&format!("Pull request: {}", printable(url)));
                }
            }
            Event::Error { message } => {
                self.progress(Style::new().red(), &format!("error: {message}"));
            }
            Event::Cancelled => {
                let line = "Cancelled. Nothing more will be published.";
                self.progress(Style::new().bold(), line);
            }
        }
    }

    fn show_status(&mut self, message: &str, elapsed: TimeDelta) {
        let minutes = elapsed.num_seconds() / 60;
        let seconds = elapsed.num_seconds() % 60;
        let cost = match self.usage {
            Some(usage) => format!(", cost {}", usage.cost()),
            None => String::new(),
        };
        let line = format!("[{minutes}:{seconds:02}{cost}] {message}");
        self.progress(Style::new().bold(), &line);
        self.show_activity(message);
    }

    fn show_question(&mut self, question: &str, options: &[String]) {
        if self.attempt.is_some() {
            return self.progress(Style::new().yellow(), &format!("It asks: {question}"));
        }
        self.seen.question = Some(Question {
            question: question.into(),
            options: options.into(),
        });
        self.result(&text::question(question, options));
    }

    fn show_proof(&mut self, proof: &Proof) {
        let Some(attempt) = self.attempt else {
            self.proof = Some(proof.clone().into());
            return;
        };
        let headline = proof.headline();
        if self.headlines.insert(attempt, headline.clone()).as_ref() != Some(&headline) {
            self.progress(Style::new(), &headline);
        }
    }

    fn print_held_proof(&mut self) {
        if let Some(proof) = self.proof.take() {
            self.result(&text::proof(&proof));
        }
    }

    fn show_solution(&mut self, solution: &Solution) {
        self.proof = None;
        match self.attempt {
            Some(attempt) => drop(self.solutions.insert(attempt, solution.clone().into())),
            None => self.result(&text::solution(solution)),
        }
    }

    /// Prints the chosen attempt's solution whole, and all of them in brief.
    fn show_attempts(&mut self, items: &[Attempt], chosen: AttemptId) {
        if let Some(solution) = self.solutions.remove(&chosen) {
            self.result(&text::solution(&solution));
        }
        self.result(&text::attempts(items, chosen));
    }

    fn show_thinking(&self, content: &str) {
        for line in content.lines().filter(|line| !line.trim().is_empty()) {
            self.progress(Style::new().dim(), &format!("  {line}"));
        }
    }

    fn show_tool_call(&mut self, name: &str, input: &Value) {
        let call = format!("{name} {}", one_line(subject(input)));
        self.progress(Style::new().cyan(), &format!("  → {call}"));
        self.show_activity(&call);
    }

    fn show_tool_result(&mut self, output: &str, is_error: bool) {
        if is_error {
            let last_line = one_line(output.lines().last().unwrap_or(""));
            self.progress(Style::new().red(), &format!("    {last_line}"));
        }
        self.show_activity("thinking");
    }

    fn show_plan(&self, items: &[PlanItem]) {
        for item in items {
            let mark = if item.done { 'x' } else { ' ' };
            let line = format!("  [{mark}] {}", one_line(&item.text));
            self.progress(Style::new().magenta(), &line);
        }
    }

    fn show_usage(&mut self, usage: Usage) {
        self.usage = Some(usage);
        if let Some(spinner) = &self.spinner {
            spinner.show_cost(&usage.cost());
        }
    }

    /// Prints a result, which the caller has made printable.
    fn result(&self, text: &str) {
        self.around_spinner(|| out(text));
    }

    /// Prints a line of progress. In a replay, that is the result too.
    fn progress(&self, style: Style, line: &str) {
        let line = match self.attempt {
            Some(attempt) => format!("{attempt}│ {}", printable(line)),
            None => printable(line),
        };
        if self.spinner.is_some() {
            self.around_spinner(|| err(style.for_stderr().apply_to(line)));
        } else {
            out(style.apply_to(line));
        }
    }

    /// Calls `print` with the spinner out of the way.
    fn around_spinner(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some(spinner) => spinner.around(print),
            None => print(),
        }
    }

    /// Shows beside the spinner what is happening now.
    fn show_activity(&mut self, what: &str) {
        if let Some(spinner) = &mut self.spinner {
            spinner.show(what);
        }
    }
}

/// The argument that best says what a tool call is about.
fn subject(input: &Value) -> &str {
    ["command", "pattern", "path", "title"]
        .iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or("")
}
