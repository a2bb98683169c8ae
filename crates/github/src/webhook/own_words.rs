//! The words that an author says, as opposed to those that they quote, link, strike out or show as code.

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::regex;

use crate::{
    html::{self, Kind},
    sanitise::markdown::parse,
};

/// Stands for what is left out, so that its neighbours do not become words of their own.
const GAP: &str = "¶";

/// Elements whose tags neither separate words nor change whose they are.
const EMPHASIS: &[&str] = &["b", "em", "i", "strong"];

/// Elements whose tags begin a new line.
const BREAKS: &[&str] = &[
    "br", "details", "div", "hr", "img", "li", "p", "summary", "td",
];

/// Elements whose content is quoted, linked, struck out or shown as code.
const QUOTING: &[&str] = &[
    "a",
    "blockquote",
    "code",
    "del",
    "kbd",
    "pre",
    "q",
    "s",
    "samp",
    "tt",
];

/// The author's own words in a Markdown text, with [`GAP`] in place of the rest.
pub fn own_words(markdown: &str) -> String {
    let words = outside_tags(&outside_markdown_quotes(markdown));
    // Right below a tag, Markdown's quotes and fences are not parsed, though they are still meant.
    let unparsed = regex!(r"(?m)^[ \t]*>.*|(?s:```.*?(?:```|\z))|`[^`\n]*`");
    unparsed.replace_all(&words, GAP).into_owned()
}

/// The text and the raw HTML of `markdown`, without its quotes, code, links and struck words.
fn outside_markdown_quotes(markdown: &str) -> String {
    let mut html = String::new();
    let mut skip_until = 0;
    let mut follows_emphasis = false;
    for (event, range) in parse(markdown) {
        match event {
            _ if range.start < skip_until => {}
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => skip_until = range.end,
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Strikethrough)
            | Event::Code(_) => {
                skip_until = range.end;
                html += GAP;
            }
            Event::Text(text) => {
                // A word with emphasis inside it is two words, as it is for `outbound`.
                let is_in_word = text.starts_with(char::is_alphanumeric)
                    && html.ends_with(|c: char| !c.is_whitespace() && c != '(');
                if follows_emphasis && is_in_word {
                    html += GAP;
                }
                follows_emphasis = false;
                html += &text.replace('<', GAP);
            }
            Event::Html(tags) | Event::InlineHtml(tags) => html += &tags,
            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {
                follows_emphasis = true;
            }
            _ => html += "\n",
        }
    }
    html
}

/// The text of `html` that is outside every [`QUOTING`] element.
fn outside_tags(html: &str) -> String {
    let mut words = String::new();
    let mut quote_depth = 0_usize;
    for token in html::tokens(html) {
        match token.kind {
            Kind::Text if quote_depth == 0 => words += token.source,
            Kind::Text | Kind::Comment => {}
            Kind::Tag(tag) if EMPHASIS.contains(&tag.name.as_str()) => {}
            Kind::Tag(tag) if BREAKS.contains(&tag.name.as_str()) => words += "\n",
            Kind::Tag(tag) if QUOTING.contains(&tag.name.as_str()) => {
                if tag.is_end {
                    quote_depth = quote_depth.saturating_sub(1);
                } else {
                    quote_depth += 1;
                }
                words += GAP;
            }
            Kind::Tag(_) | Kind::Declaration => words += GAP,
        }
    }
    words
}
