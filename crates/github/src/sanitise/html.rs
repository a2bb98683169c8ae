//! Copies what a page shows of the raw HTML within Markdown.

use std::collections::HashMap;

use regex::regex;

use super::{markdown::destination, text::without_invisibles};
use crate::html::{self, Kind, Tag, Token};

/// Elements that leave a mark on the page.
const SHOWN: &[&str] = &[
    "a",
    "b",
    "blockquote",
    "br",
    "code",
    "dd",
    "del",
    "details",
    "div",
    "dl",
    "dt",
    "em",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "i",
    "img",
    "ins",
    "kbd",
    "li",
    "ol",
    "p",
    "pre",
    "q",
    "s",
    "samp",
    "script",
    "span",
    "strike",
    "strong",
    "style",
    "sub",
    "summary",
    "sup",
    "table",
    "tbody",
    "td",
    "th",
    "thead",
    "tr",
    "tt",
    "ul",
    "var",
];

/// Elements whose content is not shown.
const CONCEALING: &[&str] = &[
    "audio", "math", "noscript", "rp", "svg", "template", "video",
];

/// Elements that have no content and no end tag.
const VOID: &[&str] = &[
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track",
    "wbr",
];

/// What one piece of HTML leaves open for the next, across the Markdown between them.
#[derive(Default)]
pub struct Html {
    in_comment: bool,
    /// Where an attribute's quote is never closed, we cannot tell what is shown after it.
    in_attribute: bool,
    /// The open elements that hide their content: for each name, how many end tags are still to come.
    concealing: HashMap<String, usize>,
    /// Where in the output the outermost of them began.
    concealed_from: usize,
}

impl Html {
    /// Whether the Markdown that comes next is swallowed by a comment or an attribute.
    pub fn hides_markdown(&self) -> bool {
        self.in_comment || self.in_attribute
    }

    /// Appends the visible part of the next piece of HTML to `out`, which holds the page so far.
    pub fn copy_visible(&mut self, piece: &str, out: &mut String) {
        if self.in_attribute {
            return;
        }
        let reopening = if self.in_comment { "<!-- " } else { "" };
        let piece = format!("{reopening}{piece}");
        let mut hidden_until = 0;
        for token in html::tokens(&piece) {
            let is_hidden = token.range.start < hidden_until;
            match &token.kind {
                Kind::Text => {
                    let start = token.range.start.max(hidden_until);
                    let text = piece.get(start..token.range.end).unwrap_or_default();
                    copy_text(text, out);
                }
                Kind::Tag(tag) => {
                    self.in_attribute = token.is_unclosed;
                    if tag.is_end && self.concealing.contains_key(&tag.name) {
                        self.close_concealing(tag, out);
                        continue;
                    }
                    self.open_if_concealing(tag, out);
                    if !is_hidden {
                        copy_tag(tag, token.source, out);
                    }
                }
                Kind::Comment => self.in_comment = token.is_unclosed,
                Kind::Declaration if is_hidden => {}
                Kind::Declaration => hidden_until = declaration_end(&token, &piece),
            }
        }
    }

    /// Counts a start tag that hides its content, or that takes the next end tag of one that does.
    fn open_if_concealing(&mut self, tag: &Tag, out: &str) {
        if tag.is_end || VOID.contains(&tag.name.as_str()) {
            return;
        }
        if self.concealing.is_empty() {
            self.concealed_from = out.len();
        }
        if conceals(tag) || self.concealing.contains_key(&tag.name) {
            *self.concealing.entry(tag.name.clone()).or_default() += 1;
        }
    }

    /// Takes back what was copied while hidden. That waits for an end tag, since a `<video>` without
    /// one is most likely a word in a sentence.
    fn close_concealing(&mut self, tag: &Tag, out: &mut String) {
        out.truncate(out.floor_char_boundary(self.concealed_from));
        match self.concealing.get_mut(&tag.name) {
            Some(open) if *open > 1 => *open -= 1,
            _ => {
                self.concealing.remove(&tag.name);
            }
        }
    }
}

/// Whether a start tag hides its element's content.
fn conceals(tag: &Tag) -> bool {
    let style = tag.attribute("style").unwrap_or_default();
    CONCEALING.contains(&tag.name.as_str())
        || tag.attribute("hidden").is_some()
        || regex!(r"(?i)display\s*:\s*none").is_match(style)
}

/// Where a declaration in `piece` ends. A browser ends each at its first `>`, but Markdown takes two
/// kinds further, and what either of them hides counts as hidden.
fn declaration_end(declaration: &Token, piece: &str) -> usize {
    let ending = if declaration.source.starts_with("<![CDATA[") {
        "]]>"
    } else if declaration.source.starts_with("<?") {
        "?>"
    } else {
        return declaration.range.end;
    };
    let content_start = declaration.range.start + "<?".len();
    match piece[content_start..].find(ending) {
        Some(offset) => content_start + offset + ending.len(),
        None => piece.len(),
    }
}

/// Copies a tag that the page shows, with no attribute but the address of a link or an image.
fn copy_tag(tag: &Tag, source: &str, out: &mut String) {
    let opening = if tag.is_end { "</" } else { "<" };
    // The name keeps the case in which it was typed.
    let Some(name) = source.get(opening.len()..opening.len() + tag.name.len()) else {
        return;
    };
    // The page swallows the argument of `Vec<String>`, but its author meant it to be read.
    let is_type_argument = !tag.is_end
        && out.ends_with(|c: char| c.is_alphanumeric() || c == ':')
        && regex!("^[[:alnum:]]{1,32}$").is_match(&tag.name);
    if !SHOWN.contains(&tag.name.as_str()) && !is_type_argument {
        return;
    }
    let address = address_attribute(tag).unwrap_or_default();
    *out += &format!("{opening}{name}{address}>");
}

/// A link's `href` or an image's `src`, as it is written after the tag's name, if it is a web address.
fn address_attribute(tag: &Tag) -> Option<String> {
    let attribute = match tag.name.as_str() {
        "a" => "href",
        "img" => "src",
        _ => return None,
    };
    let url = tag.attribute(attribute)?;
    if !regex!(r"(?i)^https?://\S*$").is_match(url) {
        return None;
    }
    Some(format!(" {attribute}=\"{}\"", destination(url)))
}

/// Copies text, without the character references that stand for invisible characters.
fn copy_text(text: &str, out: &mut String) {
    // A browser drops an end tag that has no name.
    let text = text.replace("</>", "");
    let mut parts = text.split('&');
    *out += parts.next().unwrap_or_default();
    for after_ampersand in parts {
        // A part holds at most one reference, at its start.
        let part = format!("&{after_ampersand}");
        let decoded = html::decode(&part);
        match decoded.strip_prefix(is_invisible) {
            Some(rest) => *out += rest,
            None => *out += &part,
        }
    }
}

fn is_invisible(c: char) -> bool {
    without_invisibles(c.encode_utf8(&mut [0; 4])).is_empty()
}
