//! Wording and colours for the terminal.

use std::{
    fmt::Display,
    io::{Write, stderr, stdout},
};

use console::{Style, style, truncate_str};
use pullwright_git::patch::{self, LineKind};
use pullwright_protocol::{
    Attempt, AttemptId, PlanItem, Proof, Review, RunId, Solution, TestRun, Verdict, Wait,
    api::{Finding, Health},
};
use pullwright_run::{Offer, listed};

use super::{Exit, view::Format};

/// The notice with which a demo starts.
pub const DEMO: &str =
    "This is a demo: the model's replies are recorded. The sandbox, the tests and git are real.";

/// How many of the last lines of a test's output are shown.
const SHOWN_LINES: usize = 12;
/// How many names of each list are shown.
const SHOWN_TESTS: usize = 20;

/// The columns to which a one-line summary is cut.
const LINE_WIDTH: usize = 110;

/// Prints a result. A reader that has gone away, like `head`, is no reason to stop a run.
pub fn out(line: impl Display) {
    let _ = writeln!(stdout(), "{line}");
}

/// Prints progress, in one write, so that it never splits another line.
pub fn err(line: impl Display) {
    let _ = stderr().write_all(format!("{line}\n").as_bytes());
}

/// Shows, as escapes, the characters that could move the cursor or reorder what a reviewer reads.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        if is_deceptive(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Whether a terminal would obey or hide this character, and not show it.
fn is_deceptive(letter: char) -> bool {
    match letter {
        '\n' | '\t' => false,
        // These change the direction of text.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // Tag characters, which are invisible.
        '\u{e0000}'..='\u{e007f}' => true,
        _ => letter.is_control(),
    }
}

/// The start of `text`, as one printable line.
pub fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(LINE_WIDTH).collect();
    let line = printable(&words.join(" "));
    truncate_str(&line, LINE_WIDTH, "…").into()
}

/// A path that is printable and stays on one line.
fn printable_path(path: &str) -> String {
    printable(path).replace('\n', "\\n")
}

/// The commands that a waiting run takes. `shown` is what the person has seen of it, or of its `attempt`.
pub fn next_steps(
    id: &RunId,
    on: &Wait,
    shown: Option<&Offer>,
    attempt: Option<AttemptId>,
) -> String {
    let run = format!("{id}{}", attempt_flag(attempt));
    let revise = format!("revise {run} \"what to change\"");
    let mut steps = match (on, shown) {
        (Wait::Answer(_), _) if attempt.is_none() => vec![format!("revise {id} \"your answer\"")],
        (Wait::Resume(_), _) => vec![format!("resume {id}"), revise],
        (Wait::Solution | Wait::Answer(_), Some(Offer::Solution { tree, .. })) => {
            vec![
                format!("approve {run} --tree {tree:.12}"),
                revise,
                format!("checkout {run}"),
            ]
        }
        _ if attempt.is_some() => vec![revise],
        _ => vec![format!("approve {id}"), revise],
    };
    steps.push(format!("cancel {id}"));
    format!("Next: pullwright {}", steps.join("\n  or: pullwright "))
}

/// What names `attempt` in a command, with a space before it.
pub fn attempt_flag(attempt: Option<AttemptId>) -> String {
    attempt.map_or(String::new(), |number| format!(" --attempt {number}"))
}

/// A question, with its options numbered.
pub fn question(question: &str, options: &[String]) -> String {
    let mut text = format!("\n{}\n", style(printable(question.trim())).bold());
    for (number, option) in (1..).zip(options) {
        let option = printable(option.trim()).replace('\n', "\n     ");
        text += &format!("  {number}. {option}\n");
    }
    text
}

/// A plan that waits for approval.
pub fn plan(summary: &str, items: &[PlanItem]) -> String {
    let mut text = format!(
        "\n{}\n\n{}\n\n",
        style("Plan").bold(),
        printable(summary.trim())
    );
    for (number, item) in (1..).zip(items) {
        text += &format!("  {number}. {}\n", printable(item.text.trim()));
    }
    text
}

/// The attempts side by side, with a mark on the chosen one.
pub fn attempts(items: &[Attempt], chosen: AttemptId) -> String {
    let mut text = format!(
        "\n  {:7}  {:8}  {:22}  {:>7}  MODEL",
        "ATTEMPT", "VERDICT", "SIZE", "COST"
    );
    for item in items {
        let mark = if item.attempt == chosen { '*' } else { ' ' };
        let (verdict, size, remarks) = match &item.solution {
            Some(solution) => (
                solution.verdict.to_string(),
                solution.size(),
                solution.holds.clone(),
            ),
            None => ("-".into(), "-".into(), Vec::from_iter(item.remark.clone())),
        };
        let (number, cost, model) = (item.attempt, item.usage.cost(), printable(&item.model));
        text += &format!("\n{mark} {number:<7}  {verdict:8}  {size:22}  {cost:>7}  {model}");
        for remark in remarks {
            text += &format!("\n           {}", one_line(&remark));
        }
    }
    text + "\n"
}

/// A proof's verdict in colour, and its reason.
fn headline(proof: &Proof) -> String {
    let verdict = style(proof.verdict.capitalised()).bold();
    let verdict = match proof.verdict {
        Verdict::Proven => verdict.green(),
        Verdict::Failing => verdict.red(),
        Verdict::Passing | Verdict::Untested => verdict.yellow(),
    };
    format!("{verdict}: {}", printable(&proof.reason))
}

/// The same, with a count of its warnings: what a person reads last before they decide.
pub fn verdict(proof: &Proof) -> String {
    let warnings = match proof.warnings.len() {
        0 => return headline(proof),
        1 => "1 warning".into(),
        count => format!("{count} warnings"),
    };
    format!(
        "{} {}",
        headline(proof),
        style(format!("See {warnings} above.")).yellow()
    )
}

/// A proof: each run of the tests, and then its verdict, lists and warnings.
pub fn proof(proof: &Proof) -> String {
    let mut text = String::new();
    for (name, run) in proof.runs() {
        text += &test_run(name, run);
    }
    text += &format!("\n\n{}", headline(proof));
    for list in listed(proof, SHOWN_TESTS) {
        let lines = printable(&list.lines).replace('\n', "\n    ");
        text += &format!("\n{}:\n    {lines}", list.name);
    }
    for warning in &proof.warnings {
        text += &format!("\n{} {}", style("warning:").yellow(), printable(warning));
    }
    for note in &proof.notes {
        text += &format!("\nnote: {}", printable(note));
    }
    text
}

/// One run of the tests: its result, its command and the end of its output.
fn test_run(name: &str, run: &TestRun) -> String {
    let result = if run.passed {
        style("passes").green()
    } else {
        style("fails").red()
    };
    let mut text = format!("\n{name}, {result}: {}", printable(&run.command));
    let output = printable(&run.output);
    let hidden = output.lines().count().saturating_sub(SHOWN_LINES);
    for line in output.lines().skip(hidden) {
        text += &format!("\n    {}", style(line).dim());
    }
    text
}

/// A solution as a person reviews it: its title, summary, diff, files and commit message, and then its proof.
pub fn solution(solution: &Solution) -> String {
    let title = style(printable(&solution.title)).bold();
    let summary = printable(solution.summary.trim());
    let diff = diff(&solution.diff);
    let mut text = format!("\n{title}\n\n{summary}\n\n{diff}\n\n");
    for change in &solution.changes {
        let added = style(format!("+{}", change.additions)).green();
        let deleted = style(format!("-{}", change.deletions)).red();
        let path = printable_path(&change.path);
        text += &format!("{added:>6} {deleted:<6} {path}\n");
    }
    let commit_message = printable(solution.commit_message.trim()).replace('\n', "\n        ");
    text += &format!("Commit: {commit_message}\nTree: {:.12}\n", solution.tree);
    if !solution.left_out.is_empty() {
        text += &format!("Left out: {}\n", printable(&solution.left_out.join(", ")));
    }
    text + &proof(&solution.proof)
}

/// A review: its summary, then each finding with its place and any suggestion.
pub fn review(review: &Review) -> String {
    let mut text = format!("\n{}\n", printable(review.summary.trim()));
    for finding in &review.findings {
        let path = printable_path(&finding.path);
        let place = match finding.start_line {
            Some(start_line) => format!("{path}:{start_line}-{}", finding.line),
            None => format!("{path}:{}", finding.line),
        };
        let place = style(place).cyan().bold();
        let body = printable(finding.body.trim());
        text += &format!("\n{place}\n{body}\n");
        if let Some(suggestion) = &finding.suggestion {
            for line in printable(suggestion).lines() {
                text += &format!("{}\n", style(format!("+{line}")).green());
            }
        }
    }
    text
}

/// A unified diff in colour.
pub fn diff(diff: &str) -> String {
    let diff = printable(diff);
    let mut lines = Vec::new();
    for (kind, line) in patch::lines(&diff) {
        let style = match kind {
            LineKind::FileHeader => Style::new().bold(),
            LineKind::HunkHeader => Style::new().cyan(),
            LineKind::Added => Style::new().green(),
            LineKind::Removed => Style::new().red(),
            LineKind::Context => Style::new(),
        };
        lines.push(style.apply_to(line).to_string());
    }
    lines.join("\n")
}

/// Prints what `doctor` found, and returns its exit code.
pub fn findings(findings: &[Finding], format: Format) -> Exit {
    for finding in findings {
        let mark = match finding.health {
            Health::Good => style("ok  ").green(),
            Health::Absent => style("note").yellow(),
            Health::Faulty => style("FAIL").red().bold(),
        };
        match format {
            Format::Json => out(serde_json::to_string(finding).unwrap_or_default()),
            Format::Text => out(format_args!(
                "{mark} {:8} {}",
                finding.part,
                printable(&finding.message)
            )),
        }
    }
    let has_fault = findings
        .iter()
        .any(|finding| finding.health == Health::Faulty);
    if has_fault { Exit::Misuse } else { Exit::Done }
}
