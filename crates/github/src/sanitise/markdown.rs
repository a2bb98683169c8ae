//! Copies what a page shows from its Markdown source. The parser accounts for all that is shown, so
//! words that it passes over (link definitions, surplus table cells) are hidden ones.

use std::{collections::HashMap, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, OffsetIter, Options, Parser, Tag, TagEnd};
use regex::regex;

use super::{html::Html, text::without_invisibles};

/// Parses as GitHub does.
pub fn parse(source: &str) -> OffsetIter<'_> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS;
    Parser::new_ext(source, options).into_offset_iter()
}

pub fn visible(source: &str) -> String {
    let mut copy = Copier {
        source,
        at: 0,
        out: String::new(),
        html: Html::default(),
    };
    let numbers = footnote_numbers(source);
    let mut undefined = numbers.clone();
    let mut link = None;
    let mut events = parse(source);
    while let Some((event, range)) = events.next() {
        if range.end <= copy.at {
            continue;
        }
        match event {
            Event::Start(Tag::HtmlBlock) => {
                let lines = events.by_ref().map_while(|(event, _)| match event {
                    Event::Html(line) | Event::Text(line) => Some(line.into_string()),
                    _ => None,
                });
                copy.html(range, &lines.collect::<String>());
            }
            Event::InlineHtml(html) => copy.html(range, &html),
            Event::Start(Tag::Image { dest_url, .. }) => {
                copy.replace(range, &format!("![]({})", destination(&dest_url)));
            }
            Event::Start(Tag::Link {
                link_type: LinkType::Autolink | LinkType::Email,
                ..
            }) => copy.keep(range),
            Event::Start(Tag::Link { dest_url, .. }) => {
                copy.syntax_until(range.start);
                link = Some((dest_url, copy.out.len()));
                copy.replace(range.start..range.start + 1, "[");
            }
            Event::End(TagEnd::Link) => {
                copy.at = range.end;
                let Some((url, start)) = link.take() else {
                    continue;
                };
                // A link without text cannot be seen.
                if copy
                    .out
                    .get(start..)
                    .is_some_and(|text| without_invisibles(text).trim() == "[")
                {
                    copy.out.truncate(start);
                } else {
                    copy.push(&format!("]({})", destination(&url)));
                }
            }
            Event::FootnoteReference(label) => {
                let number = numbers.get(&label.to_lowercase());
                copy.replace(
                    range,
                    &number
                        .map(|number| format!("[^{number}]"))
                        .unwrap_or_default(),
                );
            }
            Event::Start(Tag::FootnoteDefinition(label)) => {
                match (
                    undefined.remove(&label.to_lowercase()),
                    source[range.clone()].find("]:"),
                ) {
                    (Some(number), Some(end)) => {
                        copy.replace(range.start..range.start + end + 2, &format!("[^{number}]:"));
                    }
                    _ => copy.replace(range, ""),
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let line = source[range.clone()].lines().next().unwrap_or_default();
                let fence =
                    regex!(r"^\s*[`~]+(?: ?[[:alnum:]+#.-]{1,20}(?-u:\b|$)[+#]*)?").find(line);
                copy.replace(
                    range.start..range.start + line.len(),
                    fence.map_or("", |it| it.as_str()),
                );
            }
            // An entity that stands for an invisible character.
            Event::Text(text)
                if source[range.clone()] != *text && without_invisibles(&text).is_empty() =>
            {
                copy.replace(range, "");
            }
            // In a loose list, a paragraph begins after the task marker that is its first event.
            Event::Start(Tag::Paragraph) => {}
            Event::Start(_) => copy.syntax_until(range.start),
            Event::End(_) => copy.syntax_until(range.end),
            _ => copy.keep(range),
        }
    }
    copy.syntax_until(source.len());
    copy.out
}

struct Copier<'a> {
    source: &'a str,
    /// How much of the source is dealt with.
    at: usize,
    out: String,
    html: Html,
}

impl Copier<'_> {
    fn keep(&mut self, range: Range<usize>) {
        let text = self
            .source
            .get(range.start.max(self.at)..range.end)
            .unwrap_or_default();
        self.replace(range, text);
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        self.syntax_until(range.start);
        self.push(text);
        self.at = range.end;
    }

    fn html(&mut self, range: Range<usize>, html: &str) {
        self.replace(range, "");
        self.html.copy_visible(html, &mut self.out);
    }

    /// Copies the list markers, quote marks and such between two events, without any words among them.
    fn syntax_until(&mut self, end: usize) {
        let Some(gap) = self.source.get(self.at..end) else {
            return;
        };
        self.at = end;
        match gap.find(|c: char| !c.is_ascii_digit() && !" \t\n>#*_~-+=|:.)`\\".contains(c)) {
            None => self.push(gap),
            Some(first) => {
                let words = gap[first..].trim_end_matches([' ', '\t', '\n', '>']);
                self.push(&gap[..first]);
                self.push(gap[first + words.len()..].trim_start_matches('>'));
            }
        }
    }

    fn push(&mut self, text: &str) {
        if !self.html.hides_markdown() {
            self.out += text;
        }
    }
}

/// The page shows only the footnotes that its text refers to, and numbers in place of their labels.
fn footnote_numbers(source: &str) -> HashMap<String, usize> {
    let mut numbers = HashMap::new();
    let mut hidden_until = 0;
    for (event, range) in parse(source) {
        match event {
            Event::Start(Tag::FootnoteDefinition(_) | Tag::Image { .. }) => {
                hidden_until = range.end.max(hidden_until);
            }
            Event::FootnoteReference(label) if range.start >= hidden_until => {
                let next = numbers.len() + 1;
                numbers.entry(label.to_lowercase()).or_insert(next);
            }
            _ => {}
        }
    }
    numbers
}

/// A URL, fit to stand between parentheses. One with spaces is a sentence in disguise.
pub fn destination(url: &str) -> String {
    if url.contains(char::is_whitespace) {
        return String::new();
    }
    let escape = |c: char| {
        if "()<>\\\"`|".contains(c) {
            format!("%{:02X}", c as u8)
        } else {
            c.into()
        }
    };
    url.chars().map(escape).collect()
}
