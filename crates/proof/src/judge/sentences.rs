//! How a proof speaks of tests.

use crate::results::Test;

const MAX_QUOTED_CHARS: usize = 100;

/// The first of `tests` by name, and a count of the rest: "`test_brackets` and 26 more".
pub fn some(tests: &[&Test]) -> String {
    first_and_more(
        tests.first().map_or("", |test| test.short_name()),
        tests.len(),
    )
}

/// `first`, and a count of the others among `count` things.
pub fn first_and_more(first: &str, count: usize) -> String {
    match count {
        0 | 1 => quoted(first),
        _ => format!("{} and {} more", quoted(first), number(count - 1)),
    }
}

/// `text` in backticks, on one short line.
pub fn quoted(text: &str) -> String {
    let line = text.trim().replace('`', "'").replace(char::is_control, " ");
    match line.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}…`", &line[..end]),
        None => format!("`{line}`"),
    }
}

/// `count` with its thousands set apart.
pub fn number(count: usize) -> String {
    if count < 1000 {
        return count.to_string();
    }
    format!("{},{:03}", number(count / 1000), count % 1000)
}

/// The form of a word that goes with `count` things.
pub fn form<'a>(count: usize, one: &'a str, several: &'a str) -> &'a str {
    if count == 1 { one } else { several }
}
