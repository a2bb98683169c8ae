//! What is removed from any text, in either direction, whether or not it is Markdown.

use regex::{Captures, regex};

pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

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

pub fn without_invisibles(text: &str) -> String {
    let invisible = regex!(r"[\p{Default_Ignorable_Code_Point}\p{Cc}\x{FFF9}-\x{FFFB}--\n\t]+");
    let keep_joiners = |run: &Captures| {
        // Emoji, and scripts such as Persian, are spelt with a single joiner or selector.
        let joins = matches!(
            &run[0],
            "\u{200C}" | "\u{200D}" | "\u{FE0F}" | "\u{FE0F}\u{200D}"
        ) && text[..run.get_match().start()]
            .ends_with(|before: char| !before.is_ascii() && !before.is_whitespace());
        if joins {
            run[0].to_owned()
        } else {
            String::new()
        }
    };
    invisible.replace_all(text, keep_joiners).into_owned()
}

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
