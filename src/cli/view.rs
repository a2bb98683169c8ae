//! A run's events in the terminal. Results go to standard output, and progress to standard error.

use std::time::Duration;

use chrono::{DateTime, Utc};
use console::{Style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use pullwright_protocol::{Event, Record, Usage};
use pullwright_run::Offer;
use serde_json::Value;

use super::{
    Shown,
    text::{self, err, out, printable},
};

const LINE_WIDTH: usize = 110;

/// Whether output is for a person or a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

/// Prints one run's events.
pub struct View {
    format: Format,
    shown: Shown,
    /// The last solution or review that it printed.
    offer: Option<Offer>,
    /// The last line of a terminal: time, cost, and what is happening now. A replay has none.
    spinner: Option<ProgressBar>,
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

    pub fn show(&mut self, record: &Record) {
        self.shown.note(record);
        if let Some(offer) = Offer::in_event(&record.event) {
            self.offer = Some(offer);
        }
        if self.format == Format::Json {
            out(serde_json::to_string(record).unwrap_or_default());
            // A person may be watching standard error, and should see what goes wrong.
            let is_trouble = matches!(record.event, Event::Note { .. } | Event::Error { .. });
            if !is_trouble || self.spinner.is_none() {
                return;
            }
        }
        let seconds = (record.at - *self.started.get_or_insert(record.at)).num_seconds();
        match &record.event {
            Event::Queued | Event::Diff { .. } => {}
            Event::Status { message, .. } => {
                let spent = self
                    .usage
                    .map_or(String::new(), |usage| format!(", cost {}", usage.cost()));
                self.progress(
                    Style::new().bold(),
                    &format!("[{}:{:02}{spent}] {message}", seconds / 60, seconds % 60),
                );
            }
            Event::Note { message } => {
                self.progress(Style::new().yellow(), &format!("note: {message}"))
            }
            Event::Guidance { content } => {
                self.progress(Style::new().green(), &format!("> {content}"))
            }
            Event::Delta { content } => {
                self.streamed += content;
                let start = self
                    .streamed
                    .ceil_char_boundary(self.streamed.len().saturating_sub(60));
                self.streamed.drain(..start);
                self.doing(&self.streamed);
            }
            Event::Thinking { content } => {
                for line in content.lines().filter(|line| !line.trim().is_empty()) {
                    self.progress(Style::new().dim(), &format!("  {line}"));
                }
            }
            Event::ToolCall { name, .. } if name == "update_plan" => {}
            Event::ToolCall { name, input, .. } => {
                let call = format!("{name} {}", one_line(subject(input)));
                self.progress(Style::new().cyan(), &format!("  → {call}"));
                self.doing(&call);
            }
            Event::ToolResult {
                output, is_error, ..
            } => {
                if *is_error {
                    self.progress(
                        Style::new().red(),
                        &format!("    {}", one_line(output.lines().last().unwrap_or(""))),
                    );
                }
                self.streamed.clear();
                self.doing("thinking");
            }
            Event::Plan { items } => {
                for item in items {
                    let mark = if item.done { 'x' } else { ' ' };
                    self.progress(
                        Style::new().magenta(),
                        &format!("  [{mark}] {}", one_line(&item.text)),
                    );
                }
            }
            Event::Usage(usage) => {
                self.usage = Some(*usage);
                if let Some(spinner) = &self.spinner {
                    spinner.set_prefix(format!(" cost {}", usage.cost()));
                }
            }
            Event::Proof(proof) => self.around_spinner(|| out(text::proof(proof))),
            Event::Solution { data } => self.around_spinner(|| out(text::solution(data))),
            Event::Review { data, .. } => self.around_spinner(|| out(text::review(data))),
            Event::Done {
                review_url: Some(url),
                ..
            } => self.around_spinner(|| out(format!("Review: {}", printable(url)))),
            Event::Done {
                branch,
                pr_url,
                answer,
                ..
            } => {
                let branch = branch.as_ref().map(|branch| format!("Branch: {branch}"));
                let pull = pr_url.as_ref().map(|url| format!("Pull request: {url}"));
                for line in [answer, &branch, &pull].into_iter().flatten() {
                    self.around_spinner(|| out(printable(line)));
                }
            }
            Event::Error { message } => {
                self.progress(Style::new().red(), &format!("error: {message}"))
            }
            Event::Cancelled => self.progress(
                Style::new().bold(),
                "Cancelled. Nothing more will be published.",
            ),
        }
    }

    /// Prints a line of progress. In a replay, that is the result too.
    fn progress(&self, style: Style, line: &str) {
        match self.spinner {
            Some(_) => self.around_spinner(|| err(style.for_stderr().apply_to(printable(line)))),
            None => out(style.apply_to(printable(line))),
        }
    }

    fn around_spinner(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    /// Shows beside the spinner what is happening now.
    fn doing(&self, what: &str) {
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

fn one_line(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace().take(LINE_WIDTH));
    truncate_str(&printable(&words.join(" ")), LINE_WIDTH, "…").into()
}
