//! What a model or a user wrote stays text when we post it: it makes neither GitHub nor a bot act.

mod passes;
mod triggers;

use pulldown_cmark::Event;
use pullwright_protocol::IssueRef;

use self::triggers::Edit;
use crate::sanitise::{
    markdown::{parse, visible},
    text::{one_line, redact, scrub, unix_lines},
};

const TITLE_CHARS: usize = 256;
pub(crate) const BODY_CHARS: usize = 65_536;

/// Markdown that cannot mention people, command a bot, close issues, load images, hide anything, or
/// swallow what follows it. Tokens are redacted, and code is otherwise left as it is.
pub fn markdown(text: &str) -> String {
    const PASSES: [fn(&str) -> String; 6] = [
        scrub,
        passes::escape_html_and_images,
        visible,
        passes::defuse_prose,
        passes::close_fence,
        passes::indent_fences,
    ];
    // One change can alter how the rest parses, so the text is safe only once no pass objects to it.
    let mut safe = unix_lines(text);
    for _ in 0..16 {
        match PASSES
            .iter()
            .map(|pass| pass(&safe))
            .find(|changed| *changed != safe)
        {
            Some(changed) => safe = changed,
            None => return safe,
        }
    }
    code_block("text", &scrub(text))
}

/// A commit message or a title that mentions nobody, and closes no issue but `own`.
pub fn plain(text: &str, own: Option<&IssueRef>) -> String {
    let text = scrub(&unix_lines(text));
    // Backticks mean nothing here, so the sign gives way to its full-width twin.
    let mentions = triggers::mentions(&text).filter(|mention| !text[mention.clone()].contains('/'));
    let mentions = mentions.map(|mention| (mention.start..mention.start + 1, "＠".to_owned()));
    apply(
        &text,
        mentions.chain(triggers::closings(&text, own)).collect(),
    )
}

/// A fenced code block that `text` cannot break out of. Tokens are redacted.
pub fn code_block(language: &str, text: &str) -> String {
    let longest_run = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    let language = language
        .split(|c: char| c == '`' || c.is_whitespace())
        .next()
        .unwrap_or_default();
    format!(
        "{fence}{language}\n{}\n{fence}",
        redact(text.strip_suffix('\n').unwrap_or(text))
    )
}

/// A block that GitHub offers to apply. `None` where `code` holds a token, which we may neither post nor alter.
pub(crate) fn suggestion(code: &str) -> Option<String> {
    (redact(code) == code).then(|| passes::indent_fences(&code_block("suggestion", code)))
}

pub(crate) fn fit_title(title: &str) -> String {
    let title = one_line(title);
    if title.chars().count() <= TITLE_CHARS {
        return title;
    }
    title.chars().take(TITLE_CHARS - 1).chain(['…']).collect()
}

/// Cuts the middle from a body that is too long, since its last lines close the issue.
/// `reserved` characters are left free.
pub(crate) fn fit_body(body: &str, reserved: usize) -> String {
    const TAIL: usize = 4_000;
    let room = BODY_CHARS.saturating_sub(reserved);
    if body.chars().count() <= room {
        return body.to_owned();
    }
    let cut = body
        .char_indices()
        .nth(room.saturating_sub(2 * TAIL))
        .map_or(0, |(at, _)| at);
    let starts = block_starts(body);
    let broken = starts
        .iter()
        .copied()
        .rfind(|start| *start <= cut)
        .unwrap_or(0);
    let tail = starts
        .iter()
        .copied()
        .find(|start| body.len() - start <= TAIL)
        .unwrap_or(body.len());
    let join = |part: &str| {
        format!(
            "{}{part}\n\n*Shortened to fit.*\n\n{}",
            &body[..broken],
            &body[tail..]
        )
    };
    // Half a block may parse differently from the whole, so it is made safe again.
    let fitted = join(&markdown(&body[broken..cut]));
    if fitted.chars().count() <= room {
        fitted
    } else {
        join("")
    }
}

/// Where the first line of each outermost block begins.
fn block_starts(text: &str) -> Vec<usize> {
    let mut end = 0;
    let outermost = parse(text).filter(|(event, range)| {
        let is_new = matches!(event, Event::Start(_) | Event::Rule) && range.start >= end;
        end = end.max(range.end);
        is_new
    });
    outermost
        .map(|(_, range)| text[..range.start].rfind('\n').map_or(0, |at| at + 1))
        .collect()
}

/// Of two edits that overlap, the first wins.
fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut out, mut at) = (String::new(), 0);
    for (range, replacement) in edits {
        if let Some(before) = text.get(at..range.start) {
            out.extend([before, &replacement]);
            at = range.end;
        }
    }
    out + &text[at..]
}
