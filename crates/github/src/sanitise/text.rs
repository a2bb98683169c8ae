//! What is removed from any text, in either direction, whether or not it is Markdown.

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

/// `text` with `REDACTED` in place of each token and private key.
pub fn redact(text: &str) -> String {
    let token = regex!(
        r"(?x-u)
          (?: ghs_[[:alnum:]]+_eyJ | \bghs_\d+_ ) [\w-]+ (?: \.[\w-]+ ){0,2}
        | gh[pousr]_[[:alnum:]]{20,}
        | github_pat_\w{20,}
        | sk-ant-[\w-]{16,}
        | \b sk- (?: (?:proj|svcacct|admin|or)-[\w-]{16,} | [[:alnum:]]{32,} )
        | \b e2b_[[:xdigit:]]{32,}
        | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----
          # Between its lines there may be escapes, quotes, a diff's signs or line numbers.
          (?: [[:ascii:]]{0,24}? [[:alnum:]+/=]{40,} )+ (?: [[:ascii:]]{0,90}? -----END[A-Z\ ]*----- )?"
    );
    token.replace_all(text, "REDACTED").into_owned()
}
