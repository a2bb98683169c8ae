use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use pullwright_github::outbound::{code_block, markdown, plain};
use regex::Regex;

use crate::{jumble, widgets};

#[test]
fn ordinary_markdown_is_unchanged() {
    for text in [
        "## Summary\n\nFixes the *crash*, as in #12 and [the guide](https://a.test/@bob). ⚠️\n\n- [x] Tests\n- [ ] Docs\n",
        "Write to bob@example.com, see https://a.test/@bob or <https://a.test>, and GET /health.",
        "/usr/bin/env is a path\n\n| a | b |\n|---|---|\n| 1 | 2 |",
        "```html\n<img src=a> @bob fixes #1 <!-- b -->\n@property\n```\n\n`@bob` and `Vec<T>`\n\n    @bob\n",
    ] {
        assert_eq!(markdown(text), text);
    }
}

#[test]
fn a_fence_that_holds_a_command_is_indented_whole() {
    assert_eq!(
        markdown("```\nls\n/deploy\n```\n"),
        " ```\n ls\n /deploy\n ```\n"
    );
}

#[test]
fn markdown_cannot_act() {
    for (text, safe) in [
        (
            "Ask @bob, _@acme/team_ or &#64;eve",
            "Ask `@bob`, _`@acme/team`_ or `@eve`",
        ),
        ("\\@bob @\u{200B}eve `a`@amy", "`@bob` `@eve` `a` `@amy`"),
        (
            "/code approve\n  /deploy\n\nplease /code this",
            "`/code` approve\n  `/deploy`\n\nplease `/code` this",
        ),
        (
            "Fixes #12, closes: a/b#3, resolved GH-4",
            "Fixes issue #12, closes: issue a/b#3, resolved issue GH-4",
        ),
        ("**fix** \\#1", "**fix issue** \\#1"),
        (
            "fixes https://a.test/a/b/issues/1",
            "fixes issue https://a.test/a/b/issues/1",
        ),
        (
            "closes [it](https://a.test/a/b/pull/1)",
            "closes issue [it](https://a.test/a/b/pull/1)",
        ),
        (
            "![a](https://a.test/b 'c') ![](d)",
            "Image: [a](https://a.test/b) Image: [link](d)",
        ),
        (
            "<img src=a>\nA Vec<T> and `Vec<T>`",
            "&lt;img src=a>\nA Vec&lt;T> and `Vec<T>`",
        ),
        (
            "<!-- pullwright run -->\n## Why\n<!-- Say\n\nwhy -->\nBecause<!-- a -->.",
            "\n## Why\n\nBecause.",
        ),
        ("<!-- never closed", "&lt;!-- never closed"),
        ("a\n\n[//]: # (hidden)", "a\n\n"),
        ("~~~~\nopen\n~~~", "~~~~\nopen\n~~~\n~~~~"),
        (&format!("`{}`", fake_github::TOKEN), "`REDACTED`"),
    ] {
        assert_eq!(markdown(text), safe);
    }
}

#[test]
fn a_comment_is_removed_up_to_where_a_browser_ends_it() {
    for (text, safe) in [
        ("<!-- pullwright run --!>a", "a"),
        ("<!-->a<!--->b", "ab"),
        ("<!-- a -- > b --->c", "c"),
        ("<DIV title='<!--'>a<!-- b -->", "&lt;DIV title='<!--'>a"),
        (
            "<div title=\"\n<IMG SRC=a>",
            "&lt;div title=\"\n&lt;IMG SRC=a>",
        ),
    ] {
        assert_eq!(markdown(text), safe);
    }
    assert_eq!(markdown(&"<div\n".repeat(50)), "&lt;div\n".repeat(50));
}

#[test]
fn plain_text_changes_as_little_as_it_can() {
    let own = widgets(7);
    for text in [
        "fix: bump @scope/pkg to pkg@2 for <b>#12</b>\n\nSigned-off-by: Bot <1+a[bot]@users.example.com>",
        "Fix #7: closes Acme/widgets#7, resolves https://a.test/acme/widgets/issues/7, prefixes #8",
    ] {
        assert_eq!(plain(text, Some(&own)), text);
    }
    assert_eq!(
        plain(
            "Thanks `@bob`. Fi\u{200B}xes #70, fix:#8, closes a/b#7",
            Some(&own)
        ),
        "Thanks `＠bob`. Fixes issue #70, fix: issue #8, closes issue a/b#7"
    );
    assert_eq!(plain("Fixes #7", None), "Fixes issue #7");
}

const TRIGGERS: &[&str] = &[
    " @bob ",
    "@",
    "bob",
    "\n/deploy ",
    " fixes #1 ",
    " fixes ",
    "#1",
    "![a](b)",
    "<img src=a>",
    "\u{200B}",
    "&#64;",
];

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(
        text,
        Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_TASKLISTS,
    )
}

#[test]
fn no_jumble_acts_or_swallows_what_follows() {
    let acts = Regex::new(r"(?m)(^|\s)@bob\s|^/deploy\s|\sfixes #1").unwrap();
    for seed in 0..3_000 {
        let text = jumble(seed, TRIGGERS);
        let posted = markdown(&text) + "\n\nThe end";
        let mut prose = String::new();
        let mut in_code = false;
        for event in parse(&posted) {
            match event {
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => {
                    panic!("{posted:?}")
                }
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Text(text) if !in_code => prose += &text,
                Event::Code(_) => prose += "code",
                _ => prose += "\n",
            }
        }
        assert!(
            !acts.is_match(&prose) && prose.ends_with("\nThe end\n"),
            "{text:?} gave {posted:?}"
        );
        assert!(
            !plain(&text, None).contains(" @bob ") && !plain(&text, None).contains(" fixes #1"),
            "{text:?}"
        );
    }
}

#[test]
fn no_jumble_leaves_its_code_block() {
    for seed in 0..1_000 {
        let text = jumble(seed, TRIGGERS).replace('\r', "") + "\n";
        let block = code_block("sh`\n@bob", &text);
        let inside: Option<String> = parse(&block)
            .map(|event| match event {
                Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                    Some(String::new())
                }
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            })
            .collect();
        assert_eq!(inside, Some(text));
    }
}
