//! Asks the person at a terminal what a waiting run is to do.

use std::io::{Write, stderr, stdin};

use anyhow::Result;
use pullwright_protocol::{AttemptId, Wait};
use pullwright_run::Offer;
use pullwright_store::{Run, Store};
use rustix::termios::{QueueSelector, tcflush};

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
            Wait::Answer(_) => return ask_for_answer(&seen.options).await,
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
        loop {
            let Some(line) = prompt(question).await? else {
                return Ok(Answer::Later);
            };
            match line.to_lowercase().as_str() {
                "a" | "approve" | "y" | "yes" => return Ok(Answer::Approve(attempt)),
                "c" | "cancel" => return Ok(Answer::Cancel),
                "l" | "later" => return Ok(Answer::Later),
                "r" | "revise" => match prompt("What should change? ").await? {
                    Some(text) if !text.is_empty() => return Ok(Answer::Revise(text, attempt)),
                    _ => {}
                },
                other => {
                    if let Ok(number) = other.parse()
                        && run.attempts.is_several()
                        && self.show_attempt(store, run, number, seen).await?
                    {
                        attempt = Some(number);
                    }
                }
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

async fn ask_for_answer(options: &[String]) -> Result<Answer> {
    let question = if options.is_empty() {
        "Your answer, or Enter for later: "
    } else {
        "Your answer or its number, or Enter for later: "
    };
    let Some(line) = prompt(question).await?.filter(|line| !line.is_empty()) else {
        return Ok(Answer::Later);
    };
    // An option may itself be a number.
    let number = line
        .parse::<usize>()
        .ok()
        .filter(|_| !options.contains(&line));
    let option = number.and_then(|number| options.get(number.checked_sub(1)?));
    Ok(Answer::Revise(option.cloned().unwrap_or(line), None))
}

/// Asks for one line. `None` at the end of input.
async fn prompt(question: &str) -> Result<Option<String>> {
    write!(stderr(), "{}", console::style(question).for_stderr().bold())?;
    let line = tokio::task::spawn_blocking(|| stdin().lines().next())
        .await?
        .transpose()?;
    Ok(line.map(|line| line.trim().into()))
}
