//! Raw HTML within Markdown, as a browser reads it.

use pulldown_cmark::Event;
use regex::{Captures, regex};

use super::{
    markdown::{destination, parse},
    text::without_invisibles,
};

/// Elements that leave a mark on the page.
const SHOWN: &str = "a b blockquote br code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd \
    li ol p pre q s samp script span strike strong style sub summary sup table tbody td th thead tr tt ul var";

/// Elements whose content is not shown.
const CONCEALING: &str = "audio math noscript rp svg template video";

/// What one piece of HTML leaves open for the next, across the Markdown between them.
#[derive(Default)]
pub struct Html {
    in_comment: bool,
    /// Where an attribute's quote is never closed, we cannot tell what is shown after it.
    in_attribute: bool,
    /// An element that hides its content, and where in the output that began.
    concealing: Option<(String, usize)>,
}

impl Html {
    pub fn hides_markdown(&self) -> bool {
        self.in_comment || self.in_attribute
    }

    pub fn copy_visible(&mut self, mut html: &str, out: &mut String) {
        if self.in_comment
            && let Some((_, rest)) = html.split_once("-->")
        {
            (self.in_comment, html) = (false, rest);
        }
        if self.hides_markdown() {
            return;
        }
        // Whatever begins also matches, at worst to the end, so nothing is scanned twice.
        let markup = regex!(
            r#"(?xs)
              <!-- (?: -?> | .*? (?: --> | (?<open_comment>\z) ) )
            | <!\[CDATA\[ .*? (?: \]\]> | \z )
            | <\? .*? (?: \?> | \z )
            | < (?<slash>/?) (?<name>[a-zA-Z][^\s/>]*)
              (?<attributes> (?: =\s* (?: "[^"]*" | '[^']*' | (?<open_quote>["'].*) ) | [^>] )* ) >?
            | <[!/] [^>]* >?"#
        );
        let mut at = 0;
        for found in markup.captures_iter(html) {
            *out += &without_invisible_entities(&html[at..found.get_match().start()]);
            at = found.get_match().end();
            self.in_comment = found.name("open_comment").is_some();
            self.in_attribute = found.name("open_quote").is_some();
            if found.name("name").is_some() {
                self.copy_tag(&found["slash"], &found["name"], &found["attributes"], out);
            }
        }
        *out += &without_invisible_entities(&html[at..]);
    }

    fn copy_tag(&mut self, slash: &str, name: &str, attributes: &str, out: &mut String) {
        let is_among = |names: &str| {
            names
                .split(' ')
                .any(|known| known.eq_ignore_ascii_case(name))
        };
        let opens = slash.is_empty();
        if let Some((_, start)) = self
            .concealing
            .take_if(|(open, _)| !opens && open.eq_ignore_ascii_case(name))
        {
            return out.truncate(out.floor_char_boundary(start));
        }
        if opens
            && (is_among(CONCEALING)
                || regex!(r"(?i)\shidden(?:[\s=]|$)|display:\s*none").is_match(attributes))
        {
            self.concealing.get_or_insert((name.to_owned(), out.len()));
        }
        // The page swallows the argument of `Vec<String>`, but its author meant it to be read.
        let is_type_argument = opens
            && out.ends_with(|c: char| c.is_alphanumeric() || c == ':')
            && regex!("^[[:alnum:]]{1,32}$").is_match(name);
        if is_among(SHOWN) || is_type_argument {
            let link =
                regex!(r#"(?i)^(?:a\s(?:.*\s)?(href)|img\s(?:.*\s)?(src))="(https?://[^"\s]*)""#);
            *out += &match link
                .captures(&format!("{name}{attributes}"))
                .map(|it| it.extract())
            {
                Some((_, [key, url])) => {
                    format!(
                        "<{name} {key}=\"{}\">",
                        destination(&without_invisible_entities(url))
                    )
                }
                None => format!("<{slash}{name}>"),
            };
        }
    }
}

fn without_invisible_entities(text: &str) -> String {
    let keep_visible = |entity: &Captures| {
        // A browser, unlike Markdown, takes any number of leading zeros and needs no semicolon.
        let number = |group, radix| {
            char::from_u32(u32::from_str_radix(entity.get(group)?.as_str(), radix).ok()?)
        };
        let decoded = number(1, 16)
            .or(number(2, 10))
            .map(String::from)
            .or_else(|| {
                parse(&entity[0]).find_map(|(event, _)| {
                    if let Event::Text(text) = event {
                        Some(text.into_string())
                    } else {
                        None
                    }
                })
            });
        if decoded.is_some_and(|it| without_invisibles(&it).is_empty()) {
            String::new()
        } else {
            entity[0].to_owned()
        }
    };
    regex!("&(?:#[xX]([[:xdigit:]]+);?|#([0-9]+);?|[[:alnum:]]+;)")
        .replace_all(text, keep_visible)
        .into_owned()
}
