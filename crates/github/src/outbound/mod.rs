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

/// GitHub's limits on a title and on a body.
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
        let mut results = PASSES.iter().map(|pass| pass(&safe));
        match results.find(|result| *result != safe) {
            Some(changed) => safe = changed,
            None => return safe,
        }
    }
    code_block("text", &scrub(text))
}

/// Markdown that a person wrote and approved, which may mention and close what they like. Only tokens are
/// redacted, and a code block that they left open is closed.
pub fn as_written(text: &str) -> String {
    passes::close_fence(&redact(&unix_lines(text)))
}

/// A commit message or a title that mentions nobody, and closes no issue but `own`.
pub fn plain(text: &str, own: Option<&IssueRef>) -> String {
    let text = scrub(&unix_lines(text));
    let mut edits = Vec::new();
    for mention in triggers::mentions(&text) {
        // With a slash it is most likely a package, such as `@scope/name`.
        if text[mention.clone()].contains('/') {
            continue;
        }
        // Backticks mean nothing here, so the sign gives way to its full-width twin.
        edits.push((mention.start..mention.start + 1, "＠".to_owned()));
    }
    edits.extend(triggers::closings(&text, own));
    apply(&text, edits)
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
    let code = redact(text.strip_suffix('\n').unwrap_or(text));
    format!("{fence}{language}\n{code}\n{fence}")
}

/// A block that GitHub offers to apply. `None` where `code` holds a token, which we may neither post nor alter.
pub(crate) fn suggestion(code: &str) -> Option<String> {
    if redact(code) != code {
        return None;
    }
    Some(passes::indent_fences(&code_block("suggestion", code)))
}

/// A title on one line, within GitHub's limit.
pub fn fit_title(title: &str) -> String {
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
    let cut_block = starts
        .iter()
        .copied()
        .rfind(|start| *start <= cut)
        .unwrap_or(0);
    let first_of_tail = starts
        .iter()
        .copied()
        .find(|start| body.len() - start <= TAIL);

    let head = &body[..cut_block];
    // Half a block may parse differently from the whole, so it is made safe again.
    let half_block = markdown(&body[cut_block..cut]);
    let note = "\n\n*Shortened to fit.*\n\n";
    let tail = &body[first_of_tail.unwrap_or(body.len())..];
    let fitted = format!("{head}{half_block}{note}{tail}");
    if fitted.chars().count() <= room {
        return fitted;
    }
    format!("{head}{note}{tail}")
}

/// Where the first line of each outermost block begins.
fn block_starts(text: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut block_end = 0;
    for (event, range) in parse(text) {
        if matches!(event, Event::Start(_) | Event::Rule) && range.start >= block_end {
            let line_start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
            starts.push(line_start);
        }
        block_end = block_end.max(range.end);
    }
    starts
}

/// `text` with the edits made. Of two that overlap, the first wins.
fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut out = String::new();
    let mut copied_until = 0;
    for (range, replacement) in edits {
        let Some(before) = text.get(copied_until..range.start) else {
            continue;
        };
        out += before;
        out += &replacement;
        copied_until = range.end;
    }
    out + &text[copied_until..]
}
