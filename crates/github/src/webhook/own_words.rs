//! The words that an author says, as opposed to those that they quote, link, strike out or show as code.

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::regex;

use crate::sanitise::markdown::parse;

/// Stands for what is left out, so that its neighbours do not become words of their own.
const GAP: &str = "¶";

pub fn own_words(markdown: &str) -> String {
    let mut html = String::new();
    let (mut skip_until, mut follows_emphasis) = (0, false);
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
                if std::mem::take(&mut follows_emphasis) && is_in_word {
                    html += GAP;
                }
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
    // Right below a tag, Markdown's quotes and fences are not parsed, though they are still meant.
    let unparsed = regex!(r"(?m)^[ \t]*>.*|(?s:```.*?(?:```|\z))|`[^`\n]*`");
    unparsed.replace_all(&outside_tags(&html), GAP).into_owned()
}

fn outside_tags(html: &str) -> String {
    let (mut words, mut depth) = (String::new(), 0_usize);
    for piece in
        regex!(r"(?s)<!--.*?-->|<(/?)([a-zA-Z][\w-]*)[^<>]*>|(<|[^<]+)").captures_iter(html)
    {
        let name = piece
            .get(2)
            .map_or(String::new(), |name| name.as_str().to_lowercase());
        match (name.as_str(), piece.get(3)) {
            (_, Some(text)) if depth == 0 => words += text.as_str(),
            ("" | "b" | "em" | "i" | "strong", _) => {}
            ("br" | "details" | "div" | "hr" | "img" | "li" | "p" | "summary" | "td", _) => {
                words += "\n"
            }
            (
                "a" | "blockquote" | "code" | "del" | "kbd" | "pre" | "q" | "s" | "samp" | "tt",
                _,
            ) => {
                depth = if piece[1].is_empty() {
                    depth + 1
                } else {
                    depth.saturating_sub(1)
                };
                words += GAP;
            }
            _ => words += GAP,
        }
    }
    words
}
