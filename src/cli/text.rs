//! Wording and colours for the terminal.

use std::{
    fmt::Display,
    io::{Write, stderr, stdout},
};

use console::{Style, style};
use pullwright_git::patch::{self, LineKind};
use pullwright_protocol::{
    Proof, Review, RunId, Solution, TestRun, Verdict, Wait,
    api::{Finding, Health},
};
use pullwright_run::Offer;

use super::{Exit, view::Format};

pub const DEMO: &str =
    "This is a demo: the model's replies are recorded. The sandbox, the tests and git are real.";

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
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
        if reorders || letter.is_control() && !matches!(letter, '\n' | '\t') {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// The commands that a waiting run takes. `shown` is what the person has seen of it.
pub fn next_steps(id: &RunId, on: &Wait, shown: Option<&Offer>) -> String {
    let first = match (on, shown) {
        (Wait::Resume(_), _) => format!("resume {id}"),
        (_, Some(Offer::Solution { tree, .. })) => format!("approve {id} --tree {tree:.12}"),
        _ => format!("approve {id}"),
    };
    format!(
        "Next: pullwright {first}\n  or: pullwright revise {id} \"what to change\"\n  or: pullwright cancel {id}"
    )
}

pub fn proof(proof: &Proof) -> String {
    const SHOWN_LINES: usize = 12;
    let verdict = style(proof.verdict.to_string().to_uppercase()).bold();
    let verdict = match proof.verdict {
        Verdict::Proven => verdict.green(),
        Verdict::Failing => verdict.red(),
        Verdict::Passing | Verdict::Untested => verdict.yellow(),
    };
    let mut text = format!("\n{verdict}: {}", proof.reason);
    for (
        name,
        TestRun {
            command,
            passed,
            output,
        },
    ) in proof.runs()
    {
        let result = if *passed {
            style("passes").green()
        } else {
            style("fails").red()
        };
        text += &format!("\n{name}, {result}: {}", printable(command));
        let output = printable(output);
        let hidden = output.lines().count().saturating_sub(SHOWN_LINES);
        for line in output.lines().skip(hidden) {
            text += &format!("\n    {}", style(line).dim());
        }
    }
    for warning in &proof.warnings {
        text += &format!("\n{} {}", style("warning:").yellow(), printable(warning));
    }
    text
}

pub fn solution(solution: &Solution) -> String {
    let title = style(printable(&solution.title)).bold();
    let mut text = format!(
        "\n{title}\n\n{}\n\n{}\n\n",
        printable(solution.summary.trim()),
        diff(&solution.diff)
    );
    for change in &solution.changes {
        let added = format!("+{}", change.additions);
        let deleted = format!("-{}", change.deletions);
        let path = printable(&change.path).replace('\n', "\\n");
        text += &format!(
            "{:>6} {:<6} {path}\n",
            style(added).green(),
            style(deleted).red()
        );
    }
    text += &format!(
        "Commit: {}\n",
        printable(solution.commit_message.trim()).replace('\n', "\n        ")
    );
    if !solution.left_out.is_empty() {
        text += &format!("Left out: {}\n", printable(&solution.left_out.join(", ")));
    }
    text
}

pub fn review(review: &Review) -> String {
    let mut text = format!("\n{}\n", printable(review.summary.trim()));
    for finding in &review.findings {
        let first = finding
            .start_line
            .map(|first| format!("{first}-"))
            .unwrap_or_default();
        let place = format!(
            "{}:{first}{}",
            printable(&finding.path).replace('\n', "\\n"),
            finding.line
        );
        text += &format!(
            "\n{}\n{}\n",
            style(place).cyan().bold(),
            printable(finding.body.trim())
        );
        for line in printable(finding.suggestion.as_deref().unwrap_or_default()).lines() {
            text += &format!("{}\n", style(format!("+{line}")).green());
        }
    }
    text
}

pub fn diff(diff: &str) -> String {
    let paint = |(kind, line)| {
        let style = match kind {
            LineKind::FileHeader => Style::new().bold(),
            LineKind::HunkHeader => Style::new().cyan(),
            LineKind::Added => Style::new().green(),
            LineKind::Removed => Style::new().red(),
            LineKind::Context => Style::new(),
        };
        style.apply_to(line).to_string()
    };
    let diff = printable(diff);
    Vec::from_iter(patch::lines(&diff).map(paint)).join("\n")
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
    if findings
        .iter()
        .any(|finding| finding.health == Health::Faulty)
    {
        Exit::Misuse
    } else {
        Exit::Done
    }
}
