//! Asks the person at a terminal what a waiting run is to do.

use std::io::stdin;

use anyhow::Result;
use pullwright_protocol::{AttemptId, Question, Wait};
use pullwright_run::Offer;
use pullwright_store::{Run, Store};
use rustix::termios::{QueueSelector, tcflush};
use rustyline::{DefaultEditor, error::ReadlineError};

use super::{
    Terminal,
    text::{self, err, out},
    view::Seen,
};

/// What a person wants done. Where it names an attempt, that is the one which they looked at last.
pub enum Answer {
    Approve(Option<AttemptId>),
    Revise(String, Option<AttemptId>),
    Cancel,
    Later,
}

/// How a prompt ends.
enum Typed {
    Line(String),
    Interrupt,
    End,
}

impl Terminal {
    /// `seen` is what is on the screen. Looking at another attempt changes that.
    pub(super) async fn ask(
        &self,
        store: &Store,
        run: &Run,
        on: &Wait,
        seen: &mut Seen,
    ) -> Result<Answer> {
        // What was typed before this was shown is no answer to it.
        tcflush(stdin(), QueueSelector::IFlush)?;
        let question = match on {
            Wait::Resume(_) => return Ok(Answer::Later),
            Wait::Answer(_) => return ask_for_answer(seen).await,
            Wait::Plan(_) => {
                "[a]pprove the plan, ask for changes [r], [c]ancel, or decide [l]ater? "
            }
            _ if run.attempts.is_several() => {
                "[a]pprove, ask for changes [r], [c]ancel, decide [l]ater, or see the attempt with a number? "
            }
            _ => "[a]pprove, ask for changes [r], [c]ancel, or decide [l]ater? ",
        };
        if let (Wait::Solution, Some(proposal)) = (on, store.proposal(&run.id).await?) {
            err(text::verdict(&proposal.solution.proof));
        }
        let mut attempt = None;
        // The rest of a sentence that was begun as guidance must not pass for a choice.
        let mut draft = seen.unsent.take();
        loop {
            if let Some(draft) = draft.take()
                && let Typed::Line(text) = prompt("What should change? ", draft).await?
                && !text.is_empty()
            {
                return Ok(Answer::Revise(text, attempt));
            }
            let line = match prompt(question, String::new()).await? {
                Typed::Line(line) => line,
                Typed::Interrupt => return Ok(Answer::Cancel),
                Typed::End => return Ok(Answer::Later),
            };
            match (line.to_lowercase().as_str(), line.parse()) {
                ("a" | "approve" | "y" | "yes", _) => return Ok(Answer::Approve(attempt)),
                ("c" | "cancel", _) => return Ok(Answer::Cancel),
                ("l" | "later", _) => return Ok(Answer::Later),
                ("r" | "revise", _) => draft = Some(String::new()),
                (_, Ok(number)) if run.attempts.is_several() => {
                    if self.show_attempt(store, run, number, seen).await? {
                        attempt = Some(number);
                    }
                }
                _ if line.contains(char::is_whitespace) => draft = Some(line),
                _ => err("Type one of the letters in brackets."),
            }
        }
    }

    /// Prints an attempt's solution. Returns `false` where it has none.
    async fn show_attempt(
        &self,
        store: &Store,
        run: &Run,
        attempt: AttemptId,
        seen: &mut Seen,
    ) -> Result<bool> {
        let Some(proposal) = store.proposal_of(&run.id, attempt).await? else {
            err(format_args!("Attempt {attempt} has no solution."));
            return Ok(false);
        };
        let solution = proposal.solution;
        out(text::solution(&solution));
        err(format_args!(
            "\nAttempt {attempt}. {}",
            text::verdict(&solution.proof)
        ));
        let offer = seen.offer.insert(Offer::of_solution(&solution));
        self.shown.remember(&run.id, offer);
        Ok(true)
    }
}

async fn ask_for_answer(seen: &mut Seen) -> Result<Answer> {
    let question = match &seen.question {
        Some(asked) if !asked.options.is_empty() => {
            "Your answer or its number, or Enter for later: "
        }
        _ => "Your answer, or Enter for later: ",
    };
    let draft = seen.unsent.take().unwrap_or_default();
    Ok(match prompt(question, draft).await? {
        Typed::Line(line) if !line.is_empty() => {
            Answer::Revise(spelled_out(line, seen.question.as_ref()), None)
        }
        Typed::Line(_) | Typed::End => Answer::Later,
        Typed::Interrupt => Answer::Cancel,
    })
}

/// The option of `question` whose number `answer` is, or else `answer`. An option may itself be a number.
pub fn spelled_out(answer: String, question: Option<&Question>) -> String {
    let options = question.map_or(&[][..], |asked| &asked.options);
    if options.contains(&answer) {
        return answer;
    }
    let mut numbered = (1..).zip(options);
    let found = numbered.find(|(number, _)| answer.parse() == Ok(*number));
    found.map_or(answer, |(_, option)| option.clone())
}

/// Asks for a line, which starts as `draft`.
async fn prompt(question: &'static str, draft: String) -> Result<Typed> {
    let read = move || {
        let bold = console::style(question).bold().to_string();
        DefaultEditor::new()?.readline_with_initial(&(question, bold.as_str()), (&draft, ""))
    };
    match tokio::task::spawn_blocking(read).await? {
        Ok(line) => Ok(Typed::Line(line.trim().into())),
        Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
        Err(ReadlineError::Eof) => Ok(Typed::End),
        Err(error) => Err(error.into()),
    }
}
