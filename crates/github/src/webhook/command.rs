//! What a text asks of us.

use pulldown_cmark::{Event, Tag};
use regex::regex;

use super::{Command, own_words::own_words};
use crate::{
    Untrusted,
    sanitise::{markdown::parse, text::unix_lines},
};

/// What may follow the keyword within its word.
const PUNCTUATION: [char; 13] = [
    '.', ',', ':', ';', '!', '?', ')', '…', '，', '。', '：', '！', '？',
];

/// `None` where the keyword is not among the author's own visible words.
pub fn read(text: &str, keyword: &str, is_pull: bool) -> Option<Command> {
    // Only the source tells for certain what is quoted, and only the sanitiser what is hidden.
    if keyword.is_empty() || !has_keyword(&unix_lines(text), keyword) {
        return None;
    }
    let text = Untrusted::from(text.to_owned()).sanitise();
    if !has_keyword(&text, keyword) {
        return None;
    }
    let word = after_keyword(without_quotes(own_part(&text)), keyword).unwrap_or_default();
    if is_pull && let Some(focus) = after_keyword(word, "review") {
        return Some(Command::Review(
            (!focus.is_empty()).then(|| focus.to_owned()),
        ));
    }
    Some(
        match word.trim_end_matches(['.', '!']).to_lowercase().as_str() {
            "approve" => Command::Approve,
            "cancel" => Command::Cancel,
            "help" => Command::Help,
            _ => {
                let task = after_keyword(&text, keyword).unwrap_or(text.trim_matches('\n'));
                Command::Work((!task.is_empty()).then(|| task.to_owned()))
            }
        },
    )
}

fn has_keyword(text: &str, keyword: &str) -> bool {
    let (text, keyword) = (text.to_lowercase(), keyword.to_lowercase());
    if !text.contains(&keyword) {
        return false;
    }
    let words = own_words(own_part(&text));
    words.match_indices(&keyword).any(|(at, _)| {
        let before = words[..at].trim_end_matches('(').chars().next_back();
        before.is_none_or(char::is_whitespace) && after_word(&words[at + keyword.len()..]).is_some()
    })
}

/// What follows the keyword, in a text that begins with it.
fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = text.trim().split_at_checked(keyword.len())?;
    after_word(rest).filter(|_| start.to_lowercase() == keyword.to_lowercase())
}

/// `None` where `rest` continues the word before it.
fn after_word(rest: &str) -> Option<&str> {
    let after = rest.trim_start_matches(PUNCTUATION);
    // No space follows a full-width mark.
    let ends = after.chars().next().is_none_or(char::is_whitespace)
        || !rest[..rest.len() - after.len()].is_ascii();
    ends.then(|| after.trim())
}

/// Without the older message that a mail program appends to a reply, with or without quote marks.
fn own_part(text: &str) -> &str {
    let older = regex!(
        r"(?imx) ^ (?: on\ .* (?:\n.*)? wrote:\ * (?:\n\ *)* \n>.* (?: \n\ *(?:>.*)? )* \z
                     | -+\ ?(?:original|forwarded)\ message\ ?-+
                     | from:\ .*\n (?:sent|date):\  )"
    );
    older
        .find(text)
        .map_or(text, |older| &text[..older.start()])
}

/// From the first block that is not a quote.
fn without_quotes(text: &str) -> &str {
    let mut end = 0;
    for (event, range) in parse(text) {
        match event {
            _ if range.start < end => {}
            Event::Start(Tag::BlockQuote(_)) => end = range.end,
            _ => break,
        }
    }
    &text[end..]
}
