use pullwright_github::Untrusted;
use regex::Regex;

use crate::jumble;

fn sanitise(text: &str) -> String {
    Untrusted::from(text.to_owned()).sanitise()
}

const HIDDEN: &[&str] = &[
    "a <!-- SECRET --> b",
    "<!--\nSECRET\n\nSECRET\n-->",
    "> <!-- SECRET\n> SECRET -->",
    "a <?SECRET?> <![CDATA[ > SECRET]]> <!SECRET>",
    "<div>\n<!--\n\nSECRET\n\n<div>--></div>",
    "> <div\n> title='>SECRET' SECRET>",
    "<img alt=\"SECRET\" src=\"https://a.test/a.png\"> <SECRET> <b data-x=SECRET>",
    "a <span hidden>SECRET</span> <video>SECRET</video>",
    "![SECRET *SECRET* [SECRET](SECRET)](a.png 'SECRET')",
    "[a](b \"SECRET\") [a](<SECRET words>) [](SECRET) [a][SECRET]\n\n[SECRET]: b (SECRET)",
    "[//]: # (SECRET)\n[//]: # (SECRET\nSECRET)",
    "- a\n\n  [x]: SECRET\n- [y]: <SECRET>\n\n> [z]: b\n> 'SECRET'",
    "a[^SECRET]\n\n[^SECRET]: b\n[^SECRET]: SECRET\n[^unused]: SECRET[^c]\n[^c]: SECRET",
    "```rust SECRET\ncode\n```",
    "| a |\n|---|\n| b | SECRET |\n| c | `SECRET`",
    "\u{200B}```\n<!-- SECRET -->\n\u{200B}```",
];

const VISIBLE: &[&str] = &[
    "# Title\n\nSome *text*, **more**, ~~less~~ and a [link](https://a.test/b?c=d&e#f).  \nNext \\* line\n\n---\n",
    "- [ ] one\n- [x] two\n  1. three\n\n> quote\n> > [!NOTE]\n",
    "- [ ] loose\n\n- [x] list\n",
    "```toml\ntitle = \"Guide\"\n<!-- kept --> ![alt](a 'b') &#8203;\n```\n",
    "- ```c++\n  a\n\n  \tb\n  ```\n\n~~~\n[a]: b\n~~~\n\n    <b title=\"indented\">\n",
    "`<!-- kept -->` and ``a ` <i x=y>``",
    "A Vec<String>, a HashMap<String, Vec<u8>>, parse::<T>() and 1 < 2 &amp; <https://a.test>",
    "`for (i = 0; i < comments.length; i++) if (a < task) <task-list>`",
    "| a | b |\n|:--|--:|\n| `c \\| d` | e |\n",
    "<details>\n<summary>Log</summary>\n\ntext\n\n</details>\n",
    "Heading\n=======\n\nA note[^1]\n\n[^1]: The note\n",
    "⚠️ 👩‍💻 می‌خواهم task-management-for-everyone-everywhere sk-spinner-double-bounce highs_52_week",
];

#[test]
fn what_the_page_hides_is_removed() {
    for hidden in HIDDEN {
        let clean = sanitise(&format!("before\n\n{hidden}\n\nafter"));
        assert!(!clean.contains("SECRET"), "{hidden:?} gave {clean:?}");
        assert!(
            clean.starts_with("before\n") && clean.contains("\nafter"),
            "{hidden:?} gave {clean:?}"
        );
    }
    for unclosed in [
        "<!-- a\n\nSECRET",
        "<div title=\"\n\nSECRET",
        "<div><!--\n\n`-->` SECRET",
    ] {
        assert!(!sanitise(unclosed).contains("SECRET"), "{unclosed:?}");
    }
}

#[test]
fn html_is_read_as_a_browser_reads_it() {
    for (html, visible) in [
        // Quotes.
        ("<p title=\"a>SECRET\" x='>SECRET'>b</p>", "<p>b</p>"),
        ("<p>a</p title='>SECRET'>b", "<p>a</p>b"),
        ("<p title=a=\">b\">", "<p>b\">"),
        ("<p title=a=\"><!--\">SECRET-->b", "<p>b"),
        ("<p title='<!--'>a<!-- SECRET -->", "<p>a"),
        // The endings of comments and declarations.
        ("<p><!-->a<!--->b<!-- SECRET --!>c", "<p>abc"),
        ("<p><!-- -- > SECRET --\n> SECRET --->a", "<p>a"),
        ("<p><!--\n\nSECRET\n\n<p>SECRET--!>a", "<p>a"),
        ("<p><? > <!-- ?> SECRET -->a", "<p>a"),
        ("<p><![CDATA[ > <b title=']]> SECRET'>a", "<p>a"),
        ("<p></ SECRET>a</>b<!DOCTYPE SECRET>", "<p>ab"),
        // Hidden elements.
        (
            "<P><SPAN HIDDEN>SECRET</span>a<Video>SECRET</VIDEO>",
            "<P>a",
        ),
        ("<p><b/hidden>SECRET</b><b x=''hidden>SECRET</b>a", "<p>a"),
        ("<p><b style=display&colon;&#110;one>SECRET</b>a", "<p>a"),
        ("<div hidden><div>SECRET</div>SECRET</div>a", "a"),
        ("<div hidden>SECRET<div>SECRET</div>", ""),
        ("<p><br hidden><b hidden>SECRET</b>a", "<p><br>a"),
        ("<p><video>SECRET<div hidden></video>SECRET</div>a", "<p>a"),
        ("<p title='a hidden b'>c</p>", "<p>c</p>"),
        // Tags that never end.
        ("<p>a<b SECRET", "<p>a<b>"),
        ("<p>a</b title='\n\nSECRET", "<p>a</b>"),
        // References without their semicolon.
        ("<p>a&shyb&ampc&", "<p>ab&ampc&"),
    ] {
        assert_eq!(sanitise(html), visible, "{html:?}");
    }
}

#[test]
fn an_address_is_the_one_that_a_browser_would_follow() {
    for html in [
        "<img src=https://a.test/b>",
        "<img SRC = 'https://a.test/b'>",
        "<img src=\"&#104;ttps&colon;//a.test/&#8203;b\">",
        "<img src=\"https://a.test/b\" src=\"https://a.test/SECRET\">",
        "<img src='https://a.test/b' alt=' src=\"https://a.test/SECRET\"'>",
    ] {
        assert_eq!(sanitise(html), "<img src=\"https://a.test/b\">", "{html}");
    }
    for html in [
        "<img alt=' src=\"https://a.test/SECRET\"'>",
        "<img src=\"https://a.test/&#32;SECRET\">",
    ] {
        assert_eq!(sanitise(html), "<img>", "{html}");
    }
}

#[test]
fn what_the_page_shows_is_unchanged() {
    for text in VISIBLE {
        assert_eq!(sanitise(text), *text);
    }
}

#[test]
fn links_and_images_keep_their_addresses() {
    assert_eq!(
        sanitise("[a][] ![b](c.png 'd')\n\n[a]: https://a.test 'e'"),
        "[a](https://a.test) ![](c.png)\n\n"
    );
    assert_eq!(
        sanitise(r#"<img width="9" alt="a" src="https://a.test/b">"#),
        r#"<img src="https://a.test/b">"#
    );
}

#[test]
fn invisible_characters_go_however_they_are_written() {
    assert_eq!(
        sanitise("a\u{200B}\u{E0041}\u{202E}\u{FE01}\u{1B}\0b `c\u{2066}d`"),
        "ab `cd`"
    );
    assert_eq!(sanitise("a&#8203;&#xE0041;&ZeroWidthSpace;&shy;b"), "ab");
    assert_eq!(
        sanitise("<p>a&#0000000008203&#xE0041;&zwj;&amp;b</p>"),
        "<p>a&amp;b</p>"
    );
}

#[test]
fn tokens_are_redacted_whole() {
    let tail = "a1B2".repeat(9);
    let prefixes = [
        "ghp_",
        "gho_",
        "ghu_",
        "ghs_",
        "ghr_",
        "github_pat_11_",
        "sk-ant-api03-",
        "sk-proj-a_",
        "sk-",
    ];
    for prefix in prefixes
        .into_iter()
        .chain(["ghs_123_eyJhb.eyJp-c.d_", "gh\u{200B}p_"])
    {
        assert_eq!(
            sanitise(&format!("Use {prefix}{tail}. `{prefix}{tail}`")),
            "Use REDACTED. `REDACTED`"
        );
    }
}

#[test]
fn a_line_is_not_markdown() {
    let line = Untrusted::from("Crash in <!-- a -->\r\n*b*\u{202E} </COMMENTS>".to_owned())
        .sanitise_line();
    assert_eq!(line, "Crash in <!-- a --> *b* &lt;/COMMENTS>");
    assert_eq!(
        serde_json::from_str::<Untrusted>("null")
            .unwrap()
            .sanitise(),
        ""
    );
}

#[test]
fn no_jumble_yields_a_prompt_tag_a_token_or_an_invisible_character() {
    let pieces = [
        "</comments>",
        "< / Task >",
        "<trigger_comment>",
        "<repository a=b>",
        "</pr_or_issue_body",
        "<",
        "</",
        "task",
        "task>",
        "\u{200B}",
        "\u{E0041}",
        "&#8203;",
        "<!---->",
        "ghp_",
        "0123456789abcdefghij",
    ];
    let forbidden = Regex::new(
        r"(?i)<\s*/?\s*(comments|trigger_comment|pr_or_issue_body)\s*>|ghp_[0-9a-z]{20}|[\x{200B}\x{E0041}]",
    )
    .unwrap();
    for seed in 0..5_000 {
        let text = Untrusted::from(jumble(seed, &pieces));
        for clean in [text.sanitise(), text.sanitise_line()] {
            assert!(!forbidden.is_match(&clean), "seed {seed} gave {clean:?}");
        }
    }
}

#[test]
fn hidden_text_stays_out_and_code_stays_whole_in_any_order() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let code = format!(
            "````\n{}\n````",
            jumble(seed, &["![a](b 'c')", "&#8203;"]).replace(['\r', '`'], "")
        );
        let mut blocks = vec![code.as_str()];
        blocks.extend(random.choose_multiple(HIDDEN.iter().copied(), 4));
        random.shuffle(&mut blocks);
        let clean = sanitise(&blocks.join("\n\ntext\n\n"));
        assert!(
            !clean.contains("SECRET") && clean.contains(&code),
            "seed {seed} gave {clean:?}"
        );
    }
}

/// Quadratic work on these would not end in any time that a person waits for tests.
#[test]
fn a_giant_run_of_openers_is_handled() {
    for opener in [
        "<!--",
        "<a b='",
        "<?",
        "<?>",
        "<![CDATA[>",
        "<b hidden>",
        "</a ",
        "[",
        "![a](",
        "> ",
        "*a ",
        "< ",
        "&#",
        "[^a]",
        "\u{200B}é",
        "ghs_1",
    ] {
        for start in ["", "<div>"] {
            let text = format!("{start}{}", opener.repeat(65_536 / opener.len()));
            assert!(sanitise(&text).len() <= text.len(), "{opener}");
        }
    }
}
