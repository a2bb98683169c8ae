//! Text as words of a shell command.

use regex::regex;

/// `text` as one word, in quotes.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `text` as one word, in quotes only where it needs them.
pub fn word(text: &str) -> String {
    if regex!(r"^[\w./@+=:,-]+$").is_match(text) {
        text.into()
    } else {
        quoted(text)
    }
}

/// `words` as a command.
pub fn command(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|text| word(text))).join(" ")
}
