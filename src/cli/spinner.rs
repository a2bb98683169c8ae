//! The last line of a terminal: time, cost, and what is happening now or what the person is typing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::text::{one_line, printable};

/// How much of the text that the model is writing is shown.
const WRITTEN_BYTES: usize = 60;
/// What the time, the cost and the mark before typed text take.
const COLUMNS_BEFORE_TEXT: usize = 25;

pub struct Spinner {
    bar: ProgressBar,
    /// The run's step, or what it does within that.
    doing: String,
    /// What a proof is at, which says more than its step.
    proving: Option<String>,
    /// The end of the text that the model is writing.
    streamed: String,
    typed: String,
}

impl Spinner {
    pub fn new(is_wanted: bool) -> Self {
        let bar = if is_wanted {
            ProgressBar::new_spinner()
        } else {
            ProgressBar::hidden()
        };
        let style = ProgressStyle::with_template(
            "{spinner:.cyan} {elapsed_precise}{prefix} {wide_msg:.dim}",
        );
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self {
            bar,
            doing: String::new(),
            proving: None,
            streamed: String::new(),
            typed: String::new(),
        }
    }

    pub fn is_hidden(&self) -> bool {
        self.bar.is_hidden()
    }

    /// Calls `print` with the spinner out of the way.
    pub fn around(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub fn show_cost(&self, cost: &str) {
        self.bar.set_prefix(format!(" cost {cost}"));
    }

    pub fn show(&mut self, doing: &str) {
        self.streamed.clear();
        self.doing = one_line(doing);
        self.draw();
    }

    pub fn show_delta(&mut self, content: &str) {
        self.streamed = end_of(&format!("{}{content}", self.streamed), WRITTEN_BYTES).into();
        self.doing = one_line(&self.streamed);
        self.draw();
    }

    /// `steps` are those of the proofs under way, the oldest first.
    pub fn show_proof(&mut self, steps: &[String]) {
        self.proving = steps.first().map(|step| one_line(step));
        self.draw();
    }

    pub fn show_typed(&mut self, line: &str) {
        if line != self.typed {
            self.typed = line.into();
            self.draw();
        }
    }

    fn draw(&self) {
        if self.typed.is_empty() {
            self.bar
                .set_message(self.proving.clone().unwrap_or(self.doing.clone()));
        } else {
            let (_, columns) = console::Term::stderr().size();
            let room = usize::from(columns).saturating_sub(COLUMNS_BEFORE_TEXT);
            let typed = end_of(&self.typed, room);
            self.bar.set_message(format!("> {}", printable(typed)));
        }
    }
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
