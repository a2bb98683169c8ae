//! Each pass mends one fault of a Markdown text, and returns a text without that fault unchanged.

use std::{iter::repeat_n, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag, TagEnd};
use regex::regex;

use super::{
    apply,
    triggers::{self, Edit},
};
use crate::{
    html::{self, Kind},
    sanitise::markdown::parse,
};

/// Removes comments, has other HTML shown as it was typed, and turns each image into a link.
pub fn escape_html_and_images(text: &str) -> String {
    let mut edits = Vec::new();
    for (event, range) in parse(text) {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                edits.extend(escape_html(&text[range.clone()], range.start));
            }
            Event::Start(Tag::Image { .. }) => {
                let label = if text[range.clone()].starts_with("![]") {
                    "link"
                } else {
                    ""
                };
                edits.push((range.start..range.start + 2, format!("Image: [{label}")));
            }
            _ => {}
        }
    }
    apply(text, edits)
}

/// The edits that remove the comments of `piece`, and escape each other `<` that begins a line of it.
/// Tags within a line wait for the next round: they may turn out to be code once the block is no
/// longer HTML. `offset` is the place of `piece` in the whole text.
fn escape_html(piece: &str, offset: usize) -> Vec<Edit> {
    let mut edits = Vec::new();
    for token in html::tokens(piece) {
        if matches!(token.kind, Kind::Comment) && !token.is_unclosed {
            let comment = offset + token.range.start..offset + token.range.end;
            edits.push((comment, String::new()));
            continue;
        }
        for (index, _) in token.source.match_indices('<') {
            let at = token.range.start + index;
            let before = piece[..at].trim_end_matches([' ', '\t', '>']);
            if before.is_empty() || before.ends_with('\n') {
                edits.push((offset + at..offset + at + 1, "&lt;".to_owned()));
            }
        }
    }
    edits
}

/// Turns mentions and commands into code, and takes the force from closing keywords.
pub fn defuse_prose(text: &str) -> String {
    let Prose { words, origins } = Prose::of(text);
    let mut edits = Vec::new();
    for found in triggers::mentions(&words).chain(triggers::commands(&words)) {
        let origin = origins[found.start].start..origins[found.end - 1].end;
        let mut code = format!("`{}`", &words[found]);
        // A backtick or a backslash that touched ours would change what they mean.
        if text[..origin.start].ends_with(['`', '\\']) {
            code.insert(0, ' ');
        }
        if text[origin.end..].starts_with('`') {
            code.push(' ');
        }
        edits.push((origin, code));
    }
    for (found, word) in triggers::closings(&words, None) {
        let keyword_end = origins[found.start - 1].end;
        edits.push((keyword_end..keyword_end, word));
    }
    apply(text, edits)
}

/// Closes a code block that would swallow whatever follows the text.
pub fn close_fence(text: &str) -> String {
    let followed = format!("{text}\n\nmore");
    let Some((Event::End(TagEnd::CodeBlock), block)) = parse(&followed).last() else {
        return text.to_owned();
    };
    let fence = regex!("`+|~+")
        .find(&followed[block])
        .map_or("", |fence| fence.as_str());
    format!("{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// The words outside code as they are rendered, since GitHub also acts on `&#64;name` and `**fixes** \#1`.
#[derive(Default)]
struct Prose {
    words: String,
    /// For each byte of `words`, the part of the source that it came from.
    origins: Vec<Range<usize>>,
}

impl Prose {
    fn of(text: &str) -> Self {
        let mut prose = Self::default();
        let mut literal_until = 0;
        for (event, range) in parse(text) {
            let here = range.start..range.start;
            match event {
                Event::Start(Tag::CodeBlock(_)) => literal_until = range.end,
                Event::Start(Tag::Link {
                    link_type,
                    dest_url,
                    ..
                }) => {
                    let is_to_issue = regex!("/(?:issues|pull)/[0-9]").is_match(&dest_url);
                    prose.push(if is_to_issue { " #0 " } else { " " }, here);
                    if matches!(link_type, LinkType::Autolink | LinkType::Email) {
                        literal_until = range.end;
                    }
                }
                Event::Text(_) if range.start < literal_until => {}
                Event::Text(words) if text[range.clone()] == *words => {
                    prose.push_verbatim(text, range)
                }
                Event::Text(entity) => prose.push(&entity, range),
                Event::Code(_) => prose.push("¶", here),
                Event::SoftBreak | Event::HardBreak => prose.push("\n", here),
                Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough)
                | Event::End(
                    TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link,
                ) => {
                    prose.push(" ", here);
                }
                _ => prose.push(" ¶\n", here),
            }
        }
        prose
    }

    /// Adds a part of `text` that is rendered as it stands. A backslash that escapes its first character
    /// counts as a part of that character.
    fn push_verbatim(&mut self, text: &str, range: Range<usize>) {
        let previous_end = self.origins.last().map_or(0, |last| last.end);
        let is_escaped = range.start > previous_end && text[..range.start].ends_with('\\');
        let mut start = if is_escaped {
            range.start - 1
        } else {
            range.start
        };
        for (offset, c) in text[range.clone()].char_indices() {
            let end = range.start + offset + c.len_utf8();
            self.push(c.encode_utf8(&mut [0; 4]), start..end);
            start = end;
        }
    }

    fn push(&mut self, words: &str, origin: Range<usize>) {
        self.words += words;
        self.origins.extend(repeat_n(origin, words.len()));
    }
}

/// Indents each fenced block that holds a command. Some bots read a comment's raw lines: this hides
/// those lines from them, and shows the same code.
pub fn indent_fences(text: &str) -> String {
    let command = regex!(r"\n(/[a-z][a-z-]*(\s|$)|@[[:alnum:]-]+ [a-z])");
    let mut edits = Vec::new();
    for (event, range) in parse(text) {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event else {
            continue;
        };
        let block = &text[range.clone()];
        let is_at_margin = range.start == 0 || text[..range.start].ends_with('\n');
        if is_at_margin && command.is_match(block) {
            let indented = block.split_inclusive('\n').map(|line| format!(" {line}"));
            edits.push((range, indented.collect()));
        }
    }
    apply(text, edits)
}
