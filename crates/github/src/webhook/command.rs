//! What a text asks of us.

use pulldown_cmark::{Event, Tag};
use regex::regex;

use super::{Command, Flags, own_words::own_words};
use crate::{
    Untrusted,
    sanitise::{markdown::parse, text::unix_lines},
};

/// Each costs a parse of the whole text.
const MAX_FLAGGED_KEYWORDS: usize = 10;
/// Stands in for one keyword, to tell it from the others. The sanitiser leaves no such text.
const MARK: &str = "/\u{200b}";

/// The command in a text. `None` where none of `keywords` is among the author's own visible words.
pub fn read(text: &str, keywords: &str, is_pull: bool) -> Option<Command> {
    let mut keywords = Vec::from_iter(super::keywords(keywords));
    // Of two in one text, the first is meant, and the second is spoken of.
    let lower_case = text.to_lowercase();
    keywords.sort_by_cached_key(|keyword| lower_case.find(&keyword.to_lowercase()));
    keywords
        .into_iter()
        .find_map(|keyword| read_after(text, keyword, is_pull))
}

fn read_after(text: &str, keyword: &str, is_pull: bool) -> Option<Command> {
    // Only the source tells for certain what is quoted, and only the sanitiser what is hidden.
    if !has_keyword(&unix_lines(text), keyword) {
        return None;
    }
    let text = Untrusted::from(text.to_owned()).sanitise();
    if !has_keyword(&text, keyword) {
        return None;
    }
    let own_text = without_leading_quotes(without_older_mail(&text));
    let arguments = after_keyword(own_text, keyword).unwrap_or_default();
    if is_pull && let Some(focus) = after_keyword(arguments, "review") {
        return Some(Command::Review(non_empty(focus)));
    }
    let word = arguments
        .trim_end_matches(['.', '!', '。', '！', '।', '۔'])
        .to_lowercase();
    let command = match word.as_str() {
        "approve" => Command::Approve,
        "cancel" => Command::Cancel,
        "retry" => Command::Retry,
        "prove" => Command::Prove,
        "update" => Command::Update,
        "init" => Command::Init,
        "help" => Command::Help,
        _ if Flags::are_whole_order(arguments) => Command::Work(non_empty(arguments)),
        _ => Command::Work(non_empty(&task(&text, keyword))),
    };
    Some(command)
}

/// What follows a keyword that begins `text`. Otherwise all of it, led by the flags that follow the keyword.
fn task(text: &str, keyword: &str) -> String {
    if let Some(task) = after_keyword(text, keyword) {
        return task.into();
    }
    let whole = text.trim_matches('\n');
    let flags = text
        .to_ascii_lowercase()
        .match_indices(&keyword.to_ascii_lowercase())
        .filter_map(|(at, _)| Some((at, Flags::leading(after_keyword(&text[at..], keyword)?))))
        .filter(|(_, flags)| !flags.is_empty())
        .take(MAX_FLAGGED_KEYWORDS)
        .find(|(at, _)| is_own_word(text, *at, keyword));
    match flags {
        Some((_, flags)) => format!("{flags}\n{whole}"),
        None => whole.into(),
    }
}

/// Whether the keyword that starts at `at` is among the author's own words.
fn is_own_word(text: &str, at: usize, keyword: &str) -> bool {
    let marked = format!("{}{MARK}{}", &text[..at], &text[at + keyword.len()..]);
    has_keyword(&marked, MARK)
}

fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() {
        None
    } else {
        Some(text.to_owned())
    }
}

/// Whether the keyword is a whole word, in any case, among the author's own words.
fn has_keyword(text: &str, keyword: &str) -> bool {
    let text = text.to_lowercase();
    let keyword = keyword.to_lowercase();
    if !text.contains(&keyword) {
        return false;
    }
    let words = own_words(without_older_mail(&text));
    words.match_indices(&keyword).any(|(at, _)| {
        let before = words[..at].trim_end_matches('(');
        let begins_word = before.is_empty() || before.ends_with(char::is_whitespace);
        begins_word && after_word(&words[at + keyword.len()..]).is_some()
    })
}

/// What follows the keyword, in a text that begins with it.
fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = text.trim().split_at_checked(keyword.len())?;
    if start.to_lowercase() != keyword.to_lowercase() {
        return None;
    }
    after_word(rest)
}

/// The text after a word, without the word's punctuation. `None` where `rest` continues that word.
fn after_word(rest: &str) -> Option<&str> {
    // Of other scripts' marks, only those that join words, such as a hyphen, continue it.
    let marks =
        regex!(r"^(?:[.,:;!?)]|[\p{P}--\p{ascii}--\p{Pc}--[\u{2010}\u{2011}／]])*").find(rest)?;
    let after = &rest[marks.end()..];
    let punctuation = marks.as_str();
    // No space follows a full-width mark.
    let ends_word =
        after.is_empty() || after.starts_with(char::is_whitespace) || !punctuation.is_ascii();
    if !ends_word {
        return None;
    }
    // An opening bracket or quote belongs to what follows.
    let opening = regex!(r"[\p{Ps}\p{Pi}¿¡]").find(punctuation);
    Some(opening.map_or(after, |mark| &rest[mark.start()..]).trim())
}

/// The text without the older message that a mail program appends to a reply, quoted or not.
fn without_older_mail(text: &str) -> &str {
    let older = regex!(
        r"(?imx) ^ (?: on\ .* (?:\n.*)? wrote:\ * (?:\n\ *)* \n>.* (?: \n\ *(?:>.*)? )* \z
                     | -+\ ?(?:original|forwarded)\ message\ ?-+
                     | from:\ .*\n (?:sent|date):\  )"
    );
    match older.find(text) {
        Some(older) => &text[..older.start()],
        None => text,
    }
}

/// The text from its first block that is not a quote.
fn without_leading_quotes(text: &str) -> &str {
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
