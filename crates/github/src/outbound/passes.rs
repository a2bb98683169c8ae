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

/// Comments go, other HTML is shown as it was typed, and an image becomes a link.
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

/// Mentions and commands become code, and closing keywords lose their force.
pub fn defuse_prose(text: &str) -> String {
    let Prose { words, origins } = Prose::of(text);
    let as_code = triggers::mentions(&words)
        .chain(triggers::commands(&words))
        .map(|found| {
            let origin = origins[found.start].start..origins[found.end - 1].end;
            let before = if text[..origin.start].ends_with(['`', '\\']) {
                " "
            } else {
                ""
            };
            let after = if text[origin.end..].starts_with('`') {
                " "
            } else {
                ""
            };
            (origin, format!("{before}`{}`{after}", &words[found]))
        });
    let closings = triggers::closings(&words, None).map(|(found, word)| {
        let at = origins[found.start - 1].end;
        (at..at, word)
    });
    apply(text, as_code.chain(closings).collect())
}

pub fn close_fence(text: &str) -> String {
    let followed = format!("{text}\n\nmore");
    match parse(&followed).last() {
        Some((Event::End(TagEnd::CodeBlock), block)) => {
            let fence = regex!("`+|~+")
                .find(&followed[block])
                .map_or("", |fence| fence.as_str());
            format!("{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
        }
        _ => text.to_owned(),
    }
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
                    let follows = prose.origins.last().map_or(0, |last| last.end);
                    let is_escaped = range.start > follows && text[..range.start].ends_with('\\');
                    for (offset, c) in words.char_indices() {
                        let at = range.start + offset;
                        let start = at - usize::from(is_escaped && offset == 0);
                        prose.push(c.encode_utf8(&mut [0; 4]), start..at + c.len_utf8());
                    }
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

    fn push(&mut self, words: &str, origin: Range<usize>) {
        self.words += words;
        self.origins.extend(repeat_n(origin, words.len()));
    }
}

/// Some bots read a comment's raw lines. Indenting a whole fence hides them, and shows the same code.
pub fn indent_fences(text: &str) -> String {
    let fences = parse(text).filter(|(event, range)| {
        matches!(
            event,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
        ) && (range.start == 0 || text[..range.start].ends_with('\n'))
            && regex!(r"\n(/[a-z][a-z-]*(\s|$)|@[[:alnum:]-]+ [a-z])")
                .is_match(&text[range.clone()])
    });
    let indented = |block: &str| {
        block
            .split_inclusive('\n')
            .map(|line| format!(" {line}"))
            .collect()
    };
    apply(
        text,
        fences
            .map(|(_, range)| (range.clone(), indented(&text[range])))
            .collect(),
    )
}
