//! What is removed from any text, in either direction, whether or not it is Markdown.

use pullwright_secrets::Secrets;
use regex::{Captures, regex};

/// `text` with every line ending in a line feed alone.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `text`, trimmed, with a space for each run of tabs and line breaks.
pub fn one_line(text: &str) -> String {
    regex!(r"[\t-\r\x{85}\x{2028}\x{2029}]+")
        .replace_all(text, " ")
        .trim()
        .to_owned()
}

/// Removes invisible characters, and then the tokens that they may have been splitting.
pub fn scrub(text: &str) -> String {
    redact(&without_invisibles(text))
}

/// `text` without the characters that a page does not show, and in which words could hide.
pub fn without_invisibles(text: &str) -> String {
    let invisible = regex!(r"[\p{Default_Ignorable_Code_Point}\p{Cc}\x{FFF9}-\x{FFFB}--\n\t]+");
    let keep_joiners = |run: &Captures| {
        // Emoji, and scripts such as Persian, are spelt with a single joiner or selector.
        let is_joiner = matches!(
            &run[0],
            "\u{200C}" | "\u{200D}" | "\u{FE0F}" | "\u{FE0F}\u{200D}"
        );
        let before = &text[..run.get_match().start()];
        let may_need_one = before.ends_with(|c: char| !c.is_ascii() && !c.is_whitespace());
        if is_joiner && may_need_one {
            run[0].to_owned()
        } else {
            String::new()
        }
    };
    invisible.replace_all(text, keep_joiners).into_owned()
}

/// `text` with a mask in place of each token, private key and URL's password.
pub fn redact(text: &str) -> String {
    Secrets::default().mask(text)
}
