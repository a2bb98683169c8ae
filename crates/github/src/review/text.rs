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

/// The limit for a summary, a finding's words, and its suggestion.
const PART_CHARS: usize = 16_000;

/// Room for the record's frame, a heading, and a note on what was left out.
const FRAME_CHARS: usize = 400;

/// A review's body: its marker, the record, the summary, as many of the findings `in_body` as fit, and
/// the footer. The record lists only findings that are posted.
pub fn body(
    key: &str,
    commit: &Oid,
    summary: &str,
    on_lines: &[&ReviewFinding],
    in_body: &[&ReviewFinding],
    footer: &str,
) -> String {
    let marker = marker(key);
    let summary = prose(summary);
    let mut recorded: String = on_lines.iter().copied().map(record_entry).collect();
    let used = chars(&marker) + chars(&recorded) + chars(&summary) + chars(footer);
    let mut room = BODY_CHARS.saturating_sub(FRAME_CHARS + used);

    let mut parts = vec![summary];
    let mut left_out = 0;
    for finding in in_body {
        let part = in_list(finding);
        let entry = record_entry(finding);
        let cost = chars(&part) + "\n\n".len() + entry.len();
        if cost > room {
            left_out += 1;
            continue;
        }
        room -= cost;
        parts.push(part);
        recorded += &entry;
    }
    if left_out > 0 {
        parts.push(format!("*Findings left out for length: {left_out}.*"));
    }
    parts.push(footer.into());

    let head = format!("{marker}\n{STATUS_MARKER} reviewed {commit}{recorded} -->\n");
    let text = outbound::fit_body(parts.join("\n\n").trim_end(), head.len());
    head + &text
}

/// What a finding adds to the record.
fn record_entry(finding: &ReviewFinding) -> String {
    format!(" {}", fingerprint(finding))
}

fn chars(text: &str) -> usize {
    text.chars().count()
}

/// The commit that a review of ours read, and the fingerprints of what it found. Only the second line
/// counts, since a model's words come later.
pub fn record(body: &Untrusted) -> Option<(Oid, impl Iterator<Item = &str>)> {
    static RECORD: LazyLock<Regex> = LazyLock::new(|| {
        let record = format!(r"\A{STATUS_MARKER} .*\r?\n{STATUS_MARKER} reviewed ([0-9a-f ]+) -->");
        Regex::new(&record).expect("the pattern is valid")
    });
    let mut words = body.extract(&RECORD)?.split(' ');
    let commit = words.next()?.parse().ok()?;
    Some((commit, words))
}

/// A finding as the text of a comment on its lines.
pub fn on_line(finding: &ReviewFinding) -> String {
    let text = prose(&finding.body);
    let suggestion = suggestion(finding, applicable_block);
    format!("{FINDING}\n{text}{suggestion}")
}

/// A finding as a part of the review's body. Away from its lines, a suggestion cannot be applied.
fn in_list(finding: &ReviewFinding) -> String {
    let path = one_line(&finding.path).replace('`', "'");
    let (first, last) = lines(finding);
    let lines = if first < last {
        format!("{first}-{last}")
    } else {
        last.to_string()
    };
    let place = outbound::markdown(&format!("**`{path}:{lines}`**"));
    let text = prose(&finding.body);
    let suggestion = suggestion(finding, plain_block);
    format!("{place}\n\n{text}{suggestion}")
}

/// A finding's suggestion as a `block` to follow its text. Empty where it has none.
fn suggestion(finding: &ReviewFinding, block: fn(&str) -> String) -> String {
    match finding.suggestion.as_deref() {
        None => String::new(),
        // Half a suggestion would break the code that it is applied to.
        Some(code) if code.len() > PART_CHARS => "\n\n*The suggestion is too long to show.*".into(),
        Some(code) => format!("\n\n{}", block(code)),
    }
}

/// Suggested code that GitHub offers to apply, if it can be posted so.
fn applicable_block(code: &str) -> String {
    outbound::suggestion(code).unwrap_or_else(|| plain_block(code))
}

/// Suggested code that is only shown.
fn plain_block(code: &str) -> String {
    let block = outbound::markdown(&outbound::code_block("", code));
    format!("Suggestion:\n\n{block}")
}

/// A model's words, made safe to post, in at most [`PART_CHARS`].
fn prose(text: &str) -> String {
    let safe = outbound::markdown(text.trim());
    outbound::fit_body(safe.trim_end(), BODY_CHARS - PART_CHARS)
}
