//! The one reader of HTML. It splits a text as a browser does, in time linear in its length.
//!
//! `<script>`, `<textarea>` and their like are ordinary tags here, since GitHub escapes them and
//! goes on to read their content as HTML.

use std::{collections::BTreeMap, ops::Range};

use html5gum::{DefaultEmitter, HtmlString, Spanned, Tokenizer};

/// Ends an unfinished tag, as the next tag on the page would.
const TAG_END: &str = "\n>";

/// Ends a tag in which a quote of either kind is still open.
const QUOTE_END: &str = "\"'>";

/// A tag, a comment, or the text between them.
pub struct Token<'a> {
    pub kind: Kind,
    /// Its place in the input.
    pub range: Range<usize>,
    /// That part of the input. Character references are not decoded.
    pub source: &'a str,
    /// Whether it is a comment, or a tag with a quote, that the input does not close. It then
    /// swallows whatever follows on the page.
    pub is_unclosed: bool,
}

pub enum Kind {
    Text,
    Tag(Tag),
    Comment,
    /// A doctype, a processing instruction, or other markup that shows nothing, up to its first `>`.
    Declaration,
}

/// A start tag or an end tag.
pub struct Tag {
    /// In lower case.
    pub name: String,
    pub is_end: bool,
    attributes: BTreeMap<HtmlString, Spanned<HtmlString, usize>>,
}

impl Tag {
    /// The decoded value of the first attribute called `name`, which is given in lower case.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let value = self.attributes.get(name.as_bytes())?;
        str::from_utf8(value).ok()
    }
}

/// The tokens of `html`, in order. Together their sources make up all of it.
pub fn tokens(html: &str) -> Vec<Token<'_>> {
    // The tokenizer drops a tag that its input does not finish, so the input gets an ending that
    // finishes any. It also merges CRLF into one byte, which must not shift the ranges.
    let input = html.replace('\r', "\n") + TAG_END + QUOTE_END;
    let emitter = DefaultEmitter::<usize>::new_with_span();
    let mut tokens = Vec::new();
    let mut text_start = 0;
    for Ok(token) in Tokenizer::new_with_emitter(input.as_str(), emitter) {
        let Some((kind, span)) = markup(token, html) else {
            continue;
        };
        let range = span.start..span.end.min(html.len());
        let Some(source) = html.get(range.clone()) else {
            continue;
        };
        tokens.extend(text_token(html, text_start..range.start));
        text_start = range.end;
        tokens.push(Token {
            kind,
            range,
            source,
            is_unclosed: span.end > html.len() + TAG_END.len(),
        });
    }
    tokens.extend(text_token(html, text_start..html.len()));
    tokens
}

/// `text`, which holds no tags, with its character references decoded.
pub fn decode(text: &str) -> String {
    let mut decoded = Vec::new();
    for Ok(token) in Tokenizer::new(text) {
        if let html5gum::Token::String(part) = token {
            decoded.extend_from_slice(&part);
        }
    }
    String::from_utf8_lossy(&decoded).into_owned()
}

/// The kind and the place of a token of `html`. `None` for text and for reports of bad syntax.
fn markup(token: html5gum::Token<usize>, html: &str) -> Option<(Kind, html5gum::Span)> {
    match token {
        html5gum::Token::StartTag(start) => {
            let tag = Tag {
                name: String::from_utf8_lossy(&start.name).into_owned(),
                is_end: false,
                attributes: start.attributes,
            };
            Some((Kind::Tag(tag), start.span))
        }
        html5gum::Token::EndTag(end) => {
            let tag = Tag {
                name: String::from_utf8_lossy(&end.name).into_owned(),
                is_end: true,
                attributes: BTreeMap::new(),
            };
            Some((Kind::Tag(tag), end.span))
        }
        html5gum::Token::Comment(comment) => {
            // The standard also calls malformed markup, such as `<!x>`, a comment.
            if html.get(comment.span.start..)?.starts_with("<!--") {
                Some((Kind::Comment, comment.span))
            } else {
                Some((Kind::Declaration, comment.span))
            }
        }
        html5gum::Token::Doctype(doctype) => Some((Kind::Declaration, doctype.span)),
        html5gum::Token::ProcessingInstruction(instruction) => {
            Some((Kind::Declaration, instruction.span))
        }
        html5gum::Token::String(_) | html5gum::Token::Error(_) => None,
    }
}

/// That part of `html` as text. `None` where it is empty.
fn text_token(html: &str, range: Range<usize>) -> Option<Token<'_>> {
    if range.is_empty() {
        return None;
    }
    Some(Token {
        kind: Kind::Text,
        source: html.get(range.clone())?,
        range,
        is_unclosed: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_ends_where_a_browser_ends_it() {
        for sources in [
            &["a", "<b c='>' d=\">\">", "e", "</B f='>'>"][..],
            &["<b c=d'e>", "f'>"],
            &["<!-->", "<!--->", "<!-- > -- > --!>", "a", "<!----->"],
            &["<!DOCTYPE a>", "<?b c?>", "<![CDATA[>", "]]>", "</ d>"],
            &["1 < 2 &amp; <3\r\né", "<b\r\nc>", "<"],
        ] {
            let html = sources.concat();
            let found: Vec<_> = tokens(&html).iter().map(|token| token.source).collect();
            assert_eq!(found, sources);
        }
    }

    #[test]
    fn only_a_comment_or_a_quote_stays_open() {
        let is_unclosed = |html| tokens(html)[0].is_unclosed;
        for html in ["<!--", "<!-- a --", "<a b='", "<a b=\"'>", "</a b='c"] {
            assert!(is_unclosed(html), "{html}");
        }
        for html in [
            "<a", "<a b=", "<a b='c'", "<a '", "<!", "<?a", "</", "<!---->",
        ] {
            assert!(!is_unclosed(html), "{html}");
        }
    }

    #[test]
    fn the_tokens_of_any_text_make_it_up() {
        let pieces = [
            "<", ">", "</", "<!", "<?", "--", "-", "!", "<!--", "a", "é", " ", "=", "'", "\"", "/",
            "&", "&amp", "&not", "&#", "x", "9", ";", "\r", "\n", "\0", "DOCTYPE", "[CDATA[", "?",
            "PUBLIC", "xml", "<a ",
        ];
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..50_000 {
            let length = random.usize(..12);
            let html: String = (0..length)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let tokens = tokens(&html);
            let sources: String = tokens.iter().map(|token| token.source).collect();
            assert_eq!(sources, html);
            for token in tokens {
                if matches!(token.kind, Kind::Text) {
                    let has_markup = regex::regex!("<[a-zA-Z!?]").is_match(token.source);
                    assert!(!has_markup, "{html:?}");
                } else {
                    let is_last = token.range.end == html.len();
                    assert!(token.source.starts_with('<'), "{html:?}");
                    assert!(token.source.ends_with('>') || is_last, "{html:?}");
                }
            }
        }
    }
}
