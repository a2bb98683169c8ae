//! A review's Markdown, and the record in it that a later review reads.

use std::sync::LazyLock;

use pullwright_protocol::{Oid, ReviewFinding};
use regex::Regex;

use super::{fingerprint::fingerprint, lines};
use crate::{
    STATUS_MARKER, Untrusted,
    comment::marker,
    outbound::{self, BODY_CHARS},
    sanitise::text::one_line,
};

/// How each comment of our reviews begins.
pub const FINDING: &str = "<!-- pullwright finding -->";

/// For a summary, a finding's words, and its suggestion.
const PART_CHARS: usize = 16_000;

/// Room for the record's frame, a heading, and a note on what was left out.
const FRAME_CHARS: usize = 400;

pub fn body(
    key: &str,
    commit: &Oid,
    summary: &str,
    on_lines: &[&ReviewFinding],
    in_body: &[&ReviewFinding],
    footer: &str,
) -> String {
    let print = |finding: &ReviewFinding| format!(" {}", fingerprint(finding));
    let (marker, mut parts) = (marker(key), vec![prose(summary)]);
    let mut prints: String = on_lines.iter().map(|finding| print(finding)).collect();
    let used = [&marker, &prints, &parts[0], footer].map(|text: &str| text.chars().count());
    let mut room = BODY_CHARS.saturating_sub(FRAME_CHARS + used.iter().sum::<usize>());
    let mut left_out = 0;
    for finding in in_body {
        let (entry, print) = (in_list(finding), print(finding));
        match room.checked_sub(entry.chars().count() + 2 + print.len()) {
            Some(rest) => {
                room = rest;
                parts.push(entry);
                prints += &print;
            }
            None => left_out += 1,
        }
    }
    parts.extend((left_out > 0).then(|| format!("*Findings left out for length: {left_out}.*")));
    parts.push(footer.into());
    let head = format!("{marker}\n{STATUS_MARKER} reviewed {commit}{prints} -->\n");
    format!(
        "{head}{}",
        outbound::fit_body(parts.join("\n\n").trim_end(), head.len())
    )
}

/// The commit that a review of ours read, and the fingerprints of what it found. Only the second line
/// counts, since a model's words come later.
pub fn record(body: &Untrusted) -> Option<(Oid, impl Iterator<Item = &str>)> {
    static RECORD: LazyLock<Regex> = LazyLock::new(|| {
        let record = format!(r"\A{STATUS_MARKER} .*\r?\n{STATUS_MARKER} reviewed ([0-9a-f ]+) -->");
        Regex::new(&record).expect("the pattern is valid")
    });
    let mut words = body.extract(&RECORD)?.split(' ');
    Some((words.next()?.parse().ok()?, words))
}

pub fn on_line(finding: &ReviewFinding) -> String {
    let block = |code| outbound::suggestion(code).unwrap_or_else(|| plain(code));
    format!(
        "{FINDING}\n{}{}",
        prose(&finding.body),
        suggested(finding, block)
    )
}

/// Away from its lines, a suggestion cannot be applied.
fn in_list(finding: &ReviewFinding) -> String {
    let (path, (first, last)) = (one_line(&finding.path).replace('`', "'"), lines(finding));
    let lines = if first < last {
        format!("{first}-{last}")
    } else {
        last.to_string()
    };
    let place = outbound::markdown(&format!("**`{path}:{lines}`**"));
    format!(
        "{place}\n\n{}{}",
        prose(&finding.body),
        suggested(finding, plain)
    )
}

fn suggested<'a>(finding: &'a ReviewFinding, block: impl Fn(&'a str) -> String) -> String {
    match finding.suggestion.as_deref() {
        None => String::new(),
        // Half a suggestion would break the code that it is applied to.
        Some(code) if code.len() > PART_CHARS => "\n\n*The suggestion is too long to show.*".into(),
        Some(code) => format!("\n\n{}", block(code)),
    }
}

fn plain(code: &str) -> String {
    format!(
        "Suggestion:\n\n{}",
        outbound::markdown(&outbound::code_block("", code))
    )
}

fn prose(text: &str) -> String {
    outbound::fit_body(
        outbound::markdown(text.trim()).trim_end(),
        BODY_CHARS - PART_CHARS,
    )
}
