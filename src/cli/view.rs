//! A run's events in the terminal. Results go to standard output, and progress to standard error.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use console::{Style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use pullwright_protocol::{Event, PlanItem, Record, Usage};
use pullwright_run::Offer;
use serde_json::Value;

use super::{
    Shown,
    text::{self, err, out, printable},
};

/// The columns to which a one-line summary is cut.
const LINE_WIDTH: usize = 110;

/// How much of the text that the model is writing is shown beside the spinner.
const STREAMED_BYTES: usize = 60;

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
    /// The last solution or review that it printed.
    offer: Option<Offer>,
    /// The last line of a terminal: time, cost, and what is happening now. A replay has none.
    spinner: Option<ProgressBar>,
    /// The time of the first event that it printed.
    started: Option<DateTime<Utc>>,
    usage: Option<Usage>,
    /// The end of the text that the model is writing.
    streamed: String,
}

impl View {
    /// A view of a run's past, where all is a result.
    pub fn replay(format: Format, shown: Shown) -> Self {
        Self {
            format,
            has_only_a_proof: false,
            shown,
            offer: None,
            spinner: None,
            started: None,
            usage: None,
            streamed: String::new(),
        }
    }

    /// A view of a run as it works.
    pub fn live(format: Format, shown: Shown) -> Self {
        let style = ProgressStyle::with_template(
            "{spinner:.cyan} {elapsed_precise}{prefix} {wide_msg:.dim}",
        );
        let spinner = if format == Format::Text {
            ProgressBar::new_spinner()
        } else {
            ProgressBar::hidden()
        };
        spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self {
            spinner: Some(spinner),
            ..Self::replay(format, shown)
        }
    }

    /// Ends the view, and returns the last solution or review that it printed.
    pub fn into_offer(self) -> Option<Offer> {
        self.offer
    }

    /// Prints one event.
    pub fn show(&mut self, record: &Record) {
        self.shown.note(record);
        if let Some(offer) = Offer::in_event(&record.event) {
            self.offer = Some(offer);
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

    fn show_as_text(&mut self, record: &Record) {
        let started = *self.started.get_or_insert(record.at);
        match &record.event {
            Event::Queued | Event::Diff { .. } => {}
            Event::Status { message, .. } => self.show_status(message, record.at - started),
            Event::Note { message } => {
                self.progress(Style::new().yellow(), &format!("note: {message}"));
            }
            Event::Guidance { content } => {
                self.progress(Style::new().green(), &format!("> {content}"));
            }
            Event::Delta { content } => self.show_delta(content),
            Event::Thinking { content } => self.show_thinking(content),
            // The plan has an event of its own.
            Event::ToolCall { name, .. } if name == "update_plan" => {}
            Event::ToolCall { name, input, .. } => self.show_tool_call(name, input),
            Event::ToolResult {
                output, is_error, ..
            } => self.show_tool_result(output, *is_error),
            Event::Plan { items } => self.show_plan(items),
            Event::Usage(usage) => self.show_usage(*usage),
            Event::Proof(proof) => self.result(&text::proof(proof)),
            Event::Solution { data } => self.result(&text::solution(data)),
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

    fn show_status(&self, message: &str, elapsed: TimeDelta) {
        let minutes = elapsed.num_seconds() / 60;
        let seconds = elapsed.num_seconds() % 60;
        let cost = match self.usage {
            Some(usage) => format!(", cost {}", usage.cost()),
            None => String::new(),
        };
        let line = format!("[{minutes}:{seconds:02}{cost}] {message}");
        self.progress(Style::new().bold(), &line);
    }

    fn show_delta(&mut self, content: &str) {
        self.streamed += content;
        let excess = self.streamed.len().saturating_sub(STREAMED_BYTES);
        let start = self.streamed.ceil_char_boundary(excess);
        self.streamed.drain(..start);
        self.show_activity(&self.streamed);
    }

    fn show_thinking(&self, content: &str) {
        for line in content.lines().filter(|line| !line.trim().is_empty()) {
            self.progress(Style::new().dim(), &format!("  {line}"));
        }
    }

    fn show_tool_call(&self, name: &str, input: &Value) {
        let call = format!("{name} {}", one_line(subject(input)));
        self.progress(Style::new().cyan(), &format!("  → {call}"));
        self.show_activity(&call);
    }

    fn show_tool_result(&mut self, output: &str, is_error: bool) {
        if is_error {
            let last_line = one_line(output.lines().last().unwrap_or(""));
            self.progress(Style::new().red(), &format!("    {last_line}"));
        }
        self.streamed.clear();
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
            spinner.set_prefix(format!(" cost {}", usage.cost()));
        }
    }

    /// Prints a result, which the caller has made printable.
    fn result(&self, text: &str) {
        self.around_spinner(|| out(text));
    }

    /// Prints a line of progress. In a replay, that is the result too.
    fn progress(&self, style: Style, line: &str) {
        let line = printable(line);
        if self.spinner.is_some() {
            self.around_spinner(|| err(style.for_stderr().apply_to(line)));
        } else {
            out(style.apply_to(line));
        }
    }

    /// Calls `print` with the spinner out of the way.
    fn around_spinner(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    /// Shows beside the spinner what is happening now.
    fn show_activity(&self, what: &str) {
        if let Some(spinner) = &self.spinner {
            spinner.set_message(one_line(what));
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

/// The start of `text`, as one printable line.
fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(LINE_WIDTH).collect();
    let line = printable(&words.join(" "));
    truncate_str(&line, LINE_WIDTH, "…").into()
}
