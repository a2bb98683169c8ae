//! Words that make GitHub or a bot act.

use std::ops::Range;

use pullwright_protocol::IssueRef;
use regex::regex;

/// A part of a text, and what takes its place.
pub type Edit = (Range<usize>, String);

/// Finds `@person` and `@organisation/team`, but not within a URL or an e-mail address.
pub fn mentions(text: &str) -> impl Iterator<Item = Range<usize>> {
    let url_or_name = regex!(
        r"(?:^|[\s(])https?://[[:alnum:].:-]+/[^\s<]*|@[[:alnum:]][[:word:]-]*(?:[/.][[:word:]-]+)*"
    );
    url_or_name.find_iter(text).filter_map(|found| {
        let name = found.as_str().strip_prefix('@')?.split('/').next()?;
        let follows_word = text[..found.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
        if follows_word || name.contains('.') {
            return None;
        }
        Some(found.range())
    })
}

/// Finds `/deploy` at the start of a line, and the default keywords as words anywhere. Paths are not
/// commands.
pub fn commands(text: &str) -> impl Iterator<Item = Range<usize>> {
    regex!(r"(?im)^[ \t]*(/[a-z][\w/-]*)|[\s(](/(?:code|pullwright)(?-u:\b)[\w/-]*)")
        .captures_iter(text)
        .filter_map(|found| {
            let command = found.get(1).or(found.get(2))?;
            let is_path = command.as_str()[1..].contains('/');
            if is_path {
                return None;
            }
            Some(command.range())
        })
}

/// The edits that turn "fixes #12" into "fixes issue #12", which still links to the issue but does not
/// close it. `own` may be closed.
pub fn closings(text: &str, own: Option<&IssueRef>) -> impl Iterator<Item = Edit> {
    let closing = regex!(
        r"(?xi)
        (?<keyword> (?-u:\b) (?: close[sd]? | fix(?:e[sd])? | resolve[sd]? ) (?-u:\b) (?:\s*:)? ) (?<space>\s*)
        (?: GH- | (?<repo>[\w.-]+/[\w.-]+)? \#
          | (?:https?://)? [\w.:-]+ / (?<path>[\w.-]+/[\w.-]+) / (?:issues|pull) / )
        (?<number>[0-9]+)"
    );
    closing.captures_iter(text).filter_map(move |found| {
        let repo = found.name("repo").or(found.name("path"));
        let is_own = own.is_some_and(|own| {
            found["number"].parse() == Ok(own.number)
                && repo.is_none_or(|repo| repo.as_str().eq_ignore_ascii_case(own.repo.as_str()))
        });
        if is_own {
            return None;
        }
        let at = found.name("keyword")?.end();
        let word = if found["space"].is_empty() {
            " issue "
        } else {
            " issue"
        };
        Some((at..at, word.to_owned()))
    })
}
