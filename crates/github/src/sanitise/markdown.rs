//! Copies what a page shows from its Markdown source. The parser accounts for all that is shown, so
//! words that it passes over (link definitions, surplus table cells) are hidden ones.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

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

/// The Markdown of what the page shows of `source`.
pub fn visible(source: &str) -> String {
    let mut copier = Copier::new(source);
    let mut events = parse(source);
    while let Some((event, range)) = events.next() {
        if range.end <= copier.at {
            continue;
        }
        match event {
            Event::Start(Tag::HtmlBlock) => copier.html(range, &html_block(&mut events)),
            Event::InlineHtml(html) => copier.html(range, &html),
            Event::Start(Tag::Image { dest_url, .. }) => {
                copier.replace(range, &format!("![]({})", destination(&dest_url)));
            }
            Event::Start(Tag::Link {
                link_type: LinkType::Autolink | LinkType::Email,
                ..
            }) => copier.keep(range),
            Event::Start(Tag::Link { dest_url, .. }) => copier.open_link(range, &dest_url),
            Event::End(TagEnd::Link) => copier.close_link(range),
            Event::FootnoteReference(label) => copier.footnote_reference(range, &label),
            Event::Start(Tag::FootnoteDefinition(label)) => {
                copier.footnote_definition(range, &label)
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => copier.opening_fence(range),
            // An entity that stands for an invisible character.
            Event::Text(text)
                if source[range.clone()] != *text && without_invisibles(&text).is_empty() =>
            {
                copier.replace(range, "");
            }
            // In a loose list, a paragraph begins after the task marker that is its first event.
            Event::Start(Tag::Paragraph) => {}
            Event::Start(_) => copier.syntax_until(range.start),
            Event::End(_) => copier.syntax_until(range.end),
            _ => copier.keep(range),
        }
    }
    copier.syntax_until(source.len());
    copier.out
}

/// Takes the rest of an HTML block from `events`, and returns its lines without the marks of any quote
/// or list around it.
fn html_block(events: &mut OffsetIter) -> String {
    let mut html = String::new();
    while let Some((Event::Html(line) | Event::Text(line), _)) = events.next() {
        html += &line;
    }
    html
}

/// The state of one pass over a Markdown source. Each method is given the range of an event.
struct Copier<'a> {
    source: &'a str,
    /// How much of the source is dealt with.
    at: usize,
    out: String,
    html: Html,
    /// The link whose text is being copied.
    link: Option<OpenLink>,
    /// The number of each footnote that is shown, by its label in lower case.
    footnotes: HashMap<String, usize>,
    /// The labels whose definition has been met. Only the first of each is shown.
    defined: HashSet<String>,
}

struct OpenLink {
    destination: String,
    /// The place of its `[` in the output.
    start: usize,
}

impl<'a> Copier<'a> {
    fn new(source: &'a str) -> Self {
        Self {
            source,
            at: 0,
            out: String::new(),
            html: Html::default(),
            link: None,
            footnotes: footnote_numbers(source),
            defined: HashSet::new(),
        }
    }

    /// Copies a part of the source as it stands.
    fn keep(&mut self, range: Range<usize>) {
        let start = range.start.max(self.at);
        let text = self.source.get(start..range.end).unwrap_or_default();
        self.replace(range, text);
    }

    /// Writes `text` in place of a part of the source.
    fn replace(&mut self, range: Range<usize>, text: &str) {
        self.syntax_until(range.start);
        self.push(text);
        self.at = range.end;
    }

    fn html(&mut self, range: Range<usize>, html: &str) {
        self.replace(range, "");
        self.html.copy_visible(html, &mut self.out);
    }

    fn open_link(&mut self, range: Range<usize>, url: &str) {
        self.syntax_until(range.start);
        self.link = Some(OpenLink {
            destination: destination(url),
            start: self.out.len(),
        });
        self.replace(range.start..range.start + 1, "[");
    }

    /// Ends a link with its destination alone, or takes back one without text, which cannot be seen.
    fn close_link(&mut self, range: Range<usize>) {
        self.at = range.end;
        let Some(link) = self.link.take() else {
            return;
        };
        let copied = self.out.get(link.start..).unwrap_or_default();
        if without_invisibles(copied).trim() == "[" {
            self.out.truncate(link.start);
        } else {
            self.push(&format!("]({})", link.destination));
        }
    }

    fn footnote_reference(&mut self, range: Range<usize>, label: &str) {
        let reference = match self.footnotes.get(&label.to_lowercase()) {
            Some(number) => format!("[^{number}]"),
            None => String::new(),
        };
        self.replace(range, &reference);
    }

    /// Gives a footnote its number in place of its label, or drops one that is not shown.
    fn footnote_definition(&mut self, range: Range<usize>, label: &str) {
        let label = label.to_lowercase();
        let number = self.footnotes.get(&label).copied();
        let is_first = self.defined.insert(label);
        if is_first
            && let Some(number) = number
            && let Some(label_end) = self.source[range.clone()].find("]:")
        {
            let head = range.start..range.start + label_end + "]:".len();
            self.replace(head, &format!("[^{number}]:"));
        } else {
            self.replace(range, "");
        }
    }

    /// Copies a code block's fence and language. The page does not show the rest of that line.
    fn opening_fence(&mut self, range: Range<usize>) {
        let line = self.source[range.clone()]
            .lines()
            .next()
            .unwrap_or_default();
        let fence = regex!(r"^\s*[`~]+(?: ?[[:alnum:]+#.-]{1,20}(?-u:\b|$)[+#]*)?")
            .find(line)
            .map_or("", |fence| fence.as_str());
        self.replace(range.start..range.start + line.len(), fence);
    }

    /// Copies the list markers, quote marks and such between two events, without any words among them.
    fn syntax_until(&mut self, end: usize) {
        let Some(gap) = self.source.get(self.at..end) else {
            return;
        };
        self.at = end;
        let is_syntax = |c: char| c.is_ascii_digit() || " \t\n>#*_~-+=|:.)`\\".contains(c);
        let Some(words_start) = gap.find(|c| !is_syntax(c)) else {
            self.push(gap);
            return;
        };
        let (before, rest) = gap.split_at(words_start);
        let words = rest.trim_end_matches([' ', '\t', '\n', '>']);
        let after = rest[words.len()..].trim_start_matches('>');
        self.push(before);
        self.push(after);
    }

    fn push(&mut self, text: &str) {
        if !self.html.hides_markdown() {
            self.out += text;
        }
    }
}

/// The number of each footnote, by its label. The page shows only those that its text refers to, and
/// numbers in place of their labels.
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
    let mut escaped = String::new();
    for c in url.chars() {
        if "()<>\\\"`|".contains(c) {
            escaped += &format!("%{:02X}", c as u8);
        } else {
            escaped.push(c);
        }
    }
    escaped
}
