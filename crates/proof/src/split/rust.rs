//! Finds the tests inside a Rust file: `#[cfg(test)]` items, `#[test]` functions, and doc tests.
//!
//! It reads tokens and not syntax, so that neither new syntax nor deep nesting can stop it.

use std::{collections::HashMap, ops::Range};

use proc_macro2::{
    Delimiter, Group, TokenStream, TokenTree, extra::invalidate_current_thread_spans,
};
use regex::regex;

/// Modules that are nested deeper than this are not looked into.
const MAX_DEPTH: usize = 16;

/// Where a file's tests are. Items are known by a key, which is their path and the start of their text.
#[derive(Default)]
struct Outline {
    tests: Vec<TestItem>,
    /// Each other item's doc comments, which may be empty.
    docs: HashMap<String, Range<usize>>,
    /// Where each other item ends, and where the items of each module begin and end.
    places: HashMap<String, usize>,
}

/// An item that exists only for tests.
struct TestItem {
    /// With the blank lines and comments before it.
    bytes: Range<usize>,
    /// The place that it follows, and the end of its module in case that is gone.
    anchors: [String; 2],
}

/// One item of a module, an `impl` or a trait.
#[derive(Default)]
struct Item {
    end: usize,
    docs: Option<Range<usize>>,
    /// Where its first token starts.
    start: Option<usize>,
    /// Its words up to the first bracket, as in `fn add`.
    head: Vec<String>,
    is_head_whole: bool,
    is_test: bool,
    /// It is an attribute of the module around it.
    is_inner: bool,
    body: Option<Group>,
}

/// The code of `code`, with the tests of `tests`. `None` where that is `code` itself, or either is not Rust.
pub fn transplant(code: &str, tests: &str) -> Option<String> {
    let outlines = Outline::of(code).zip(Outline::of(tests));
    invalidate_current_thread_spans();
    let (ours, theirs) = outlines?;

    let mut edits = Vec::<(Range<usize>, &str)>::new();
    if ours.test_texts(code) != theirs.test_texts(tests) {
        for test in &theirs.tests {
            if let Some(&at) = test
                .anchors
                .iter()
                .find_map(|anchor| ours.places.get(anchor))
            {
                edits.push((at..at, &tests[test.bytes.clone()]));
            }
        }
        edits.extend(ours.tests.iter().map(|test| (test.bytes.clone(), "")));
    }
    for (key, bytes) in &ours.docs {
        if let Some(new) = theirs.docs.get(key).map(|bytes| &tests[bytes.clone()])
            && examples(new) != examples(&code[bytes.clone()])
        {
            edits.push((bytes.clone(), new));
        }
    }
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));

    let mut result = String::new();
    let mut copied = 0;
    for (bytes, text) in edits {
        result += code.get(copied..bytes.start).unwrap_or_default();
        result += text;
        copied = copied.max(bytes.end);
    }
    result += &code[copied..];
    (result != code).then_some(result)
}

/// The code between the fences of a doc comment.
fn examples(docs: &str) -> Vec<&str> {
    docs.split("```").skip(1).step_by(2).collect()
}

impl Outline {
    fn of(source: &str) -> Option<Self> {
        let mut outline = Self::default();
        let start = source.len() - source.trim_start_matches('\u{feff}').len();
        outline.add_module(source, source.parse().ok()?, "", start, 0);
        Some(outline)
    }

    fn test_texts<'a>(&self, source: &'a str) -> Vec<&'a str> {
        self.tests
            .iter()
            .map(|test| source[test.bytes.clone()].trim())
            .collect()
    }

    /// Adds the items of the module, `impl` or trait with the key `module`, whose body begins at `start`.
    fn add_module(
        &mut self,
        source: &str,
        tokens: TokenStream,
        module: &str,
        start: usize,
        depth: usize,
    ) {
        let items = items(source, tokens);
        let (inner, items) = items.split_at(items.iter().take_while(|item| item.is_inner).count());
        let first = inner
            .iter()
            .find_map(|item| item.docs.as_ref())
            .map_or(start, |docs| docs.start);
        let last = inner
            .iter()
            .rev()
            .find_map(|item| item.docs.as_ref())
            .map_or(start, |docs| docs.end);
        self.docs.insert(format!("{module}!"), first..last);

        let mut previous = format!("{module}^");
        let mut end = inner.last().map_or(start, |item| item.end);
        self.places.insert(previous.clone(), end);
        let mut counts = HashMap::<String, usize>::new();
        for item in items {
            if item.is_test {
                let anchors = [previous.clone(), format!("{module}$")];
                self.tests.push(TestItem {
                    bytes: end..item.end,
                    anchors,
                });
            } else {
                let head = item.head.join(" ");
                let count = counts.entry(head.clone()).or_default();
                *count += 1;
                previous = format!("{module}/{head} {count}");
                self.add_item(source, item, &previous, depth);
            }
            end = item.end;
        }
        self.places.insert(format!("{module}$"), end);
    }

    fn add_item(&mut self, source: &str, item: &Item, key: &str, depth: usize) {
        let start = item.start.unwrap_or(item.end);
        self.places.insert(key.into(), item.end);
        self.docs
            .insert(key.into(), item.docs.clone().unwrap_or(start..start));
        if let Some(body) = &item.body
            && item.has_word(&["mod", "impl", "trait"])
            && !item.has_word(&["fn"])
            && depth < MAX_DEPTH
        {
            let start = body.span_open().byte_range().end;
            self.add_module(source, body.stream(), key, start, depth + 1);
        }
    }
}

/// Cuts tokens into items. An item ends with a semicolon, or with its body.
fn items(source: &str, tokens: TokenStream) -> Vec<Item> {
    let mut items = Vec::new();
    let mut item = Item::default();
    let mut tokens = tokens.into_iter().peekable();
    let is_sign =
        |token: &TokenTree, sign| matches!(token, TokenTree::Punct(it) if it.as_char() == sign);
    while let Some(token) = tokens.next() {
        let bytes = token.span().byte_range();
        item.start.get_or_insert(bytes.start);
        item.end = bytes.end;
        let has_ended = if is_sign(&token, '#') && item.head.is_empty() {
            item.is_inner = tokens.next_if(|token| is_sign(token, '!')).is_some();
            let end = tokens
                .next()
                .map_or(bytes.end, |group| group.span().byte_range().end);
            item.add_attribute(source, bytes.start..end);
            item.is_inner
        } else if let TokenTree::Group(group) = token {
            let goes_on = tokens.peek().is_some_and(|next| is_sign(next, ';'));
            item.add_group(group) && !goes_on
        } else {
            item.add_word(&token);
            is_sign(&token, ';')
        };
        if has_ended {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

impl Item {
    fn add_attribute(&mut self, source: &str, bytes: Range<usize>) {
        let marks_a_test = regex!(
            r"(?x) ^\#\[\s* ( cfg\s*\(\s* (all\s*\(([^()]*,)?\s*)? test \s*[,)] | (\w+::)* (test|rstest|test_case|quickcheck) \s*[\](] )"
        );
        self.end = bytes.end;
        let text = source.get(bytes.clone()).unwrap_or_default();
        self.is_test |= marks_a_test.is_match(text);
        if text.starts_with('/') {
            // The line break and the next line's indent belong to it, so that it can be put before any item.
            let end = source.len() - source[bytes.end..].trim_start().len();
            let start = self.docs.as_ref().map_or(bytes.start, |docs| docs.start);
            self.docs = Some(start..end);
            self.end = end;
        }
    }

    fn add_word(&mut self, token: &TokenTree) {
        let word = token.to_string();
        self.is_head_whole |= word == "=";
        if !self.is_head_whole && word != "pub" {
            self.head.push(word);
        }
    }

    /// Returns whether `group` is the item's body.
    fn add_group(&mut self, group: Group) -> bool {
        // The brackets of `pub(crate)` come before any word.
        self.is_head_whole |= !self.head.is_empty();
        let is_value = self.has_word(&["const", "static"])
            && !self.has_word(&["fn", "impl", "struct", "enum", "trait"]);
        let is_body = group.delimiter() == Delimiter::Brace && !is_value;
        if is_body {
            self.body = Some(group);
        }
        is_body
    }

    fn has_word(&self, words: &[&str]) -> bool {
        self.head.iter().any(|word| words.contains(&word.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str =
        "\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn é() { assert!(true) }\n}";

    #[test]
    fn tests_move_and_the_code_stays() {
        let old = "//! Sums.\nuse a::{b, c};\n\npub fn add() -> u8 {\n    0\n}";
        let new = old.replace('0', "1");
        for (tests, moved) in [
            (format!("{new}{TESTS}\n"), format!("{old}{TESTS}\n")),
            (
                format!("{new}\nfn more() {{}}{TESTS}\n"),
                format!("{old}{TESTS}\n"),
            ),
            (
                format!("{new} #[tokio::test] async fn a() {{}}\n"),
                format!("{old} #[tokio::test] async fn a() {{}}\n"),
            ),
            (
                new.replace("c};", "c};\n#[cfg(all(unix, test))]\nuse d::{e};") + "\n",
                old.replace("c};", "c};\n#[cfg(all(unix, test))]\nuse d::{e};") + "\n",
            ),
        ] {
            assert_eq!(transplant(&format!("{old}\n"), &tests), Some(moved));
        }
        assert_eq!(
            transplant(&format!("{new}{TESTS}\n"), old),
            Some(format!("{new}\n"))
        );
    }

    #[test]
    fn a_doc_test_moves_to_its_item_and_plain_words_do_not() {
        let source = |docs: &str, value| {
            format!(
                "\u{feff}struct A;\r\nimpl<const N: u8> A {{\r\n    {docs}#[inline]\r\n    pub(crate) const fn add() -> u8 {{ {value} }}\r\n}}\r\n"
            )
        };
        let example = "/// ```\r\n    /// assert_eq!(add(), 1);\r\n    /// ```\r\n    ";
        assert_eq!(
            transplant(&source("", 0), &source(example, 1)),
            Some(source(example, 0))
        );
        assert_eq!(
            transplant(&source("", 0), &source("/// Adds.\r\n    ", 1)),
            None
        );
    }

    #[test]
    fn what_is_no_test_or_no_rust_is_left_alone() {
        for new in [
            "#[cfg(not(test))] fn a() {}",
            "const A: &str = \"#[test] fn a() {}\";",
            "#[test] fn a() {",
            "#",
            &format!(
                "fn a() {{ {}{} }}",
                "(".repeat(100_000),
                ")".repeat(100_000)
            ),
            &format!("{}{}", "mod a {".repeat(10_000), "}".repeat(10_000)),
        ] {
            assert_eq!(transplant("fn a() {}", new), None);
        }
    }
}
