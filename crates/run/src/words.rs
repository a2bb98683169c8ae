//! The words that a solution is published with. The page shows what these functions give.

use pullwright_github::outbound;
use pullwright_protocol::{Proposed, Solution};
use pullwright_store::Run;
use regex::regex;

/// Leaves room, within GitHub's limit on a body, for the proof and the words that close the issue.
const MAX_SUMMARY_BYTES: usize = 38_000;

/// What approving `solution` publishes, where the approval changes nothing.
pub fn proposed(run: &Run, solution: &Solution) -> Proposed {
    let choices = &run.spec.publish;
    let pushed_branch = run.published.as_ref().map(|it| it.branch.clone());
    Proposed {
        tree: solution.tree.clone(),
        title: title(run, &solution.title),
        summary: summary(&solution.summary),
        commit_message: solution.commit_message.clone(),
        branch: choices.branch.clone().or(pushed_branch),
        draft: choices.draft.unwrap_or(solution.proof.is_unsound()),
    }
}

/// The model's title as a pull request has it. One that follows a convention, such as `fix(net): …`, stays as it is.
fn title(run: &Run, title: &str) -> String {
    let is_conventional =
        regex!(r"^(?:[\w./-]+(?:\([^)]*\))?!?: |\[[^\]]+\]|[A-Z][A-Z0-9]+-\d+ |Fix #\d+: )")
            .is_match(title);
    let closes = run
        .base
        .as_ref()
        .and_then(|base| base.closes(run.spec.subject()));
    match closes {
        Some(number) if !is_conventional => outbound::fit_title(&format!("Fix #{number}: {title}")),
        _ => outbound::fit_title(title),
    }
}

fn summary(text: &str) -> String {
    let fitting = &text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)];
    outbound::markdown(fitting).trim().into()
}
