//! Text on its way from GitHub to a prompt, and from a model to GitHub.

use pulldown_cmark::{Event, Tag, TagEnd};
use pullwright_github::{
    Untrusted,
    fuzz::{fit_body, parse},
    outbound,
    webhook::{self, Command},
};
use regex::regex;
use serde_json::json;

const COMMENT: &str = "<!--SECRET-->";

pub fn inbound(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let untrusted = Untrusted::from(text.to_string());
    let markdown = untrusted.sanitise();
    let line = untrusted.sanitise_line();
    for clean in [&markdown, &line, &untrusted.sanitise_code()] {
        assert_fit_for_prompt(clean);
    }
    assert!(!line.contains(['\n', '\r']), "a line break in {line:?}");

    let source = text.replace("\r\n", "\n").replace('\r', "\n");
    let hides = |event| matches!(event, Event::Html(html) | Event::InlineHtml(html) if html.contains(COMMENT));
    if source.matches("SECRET").count() == 1 && parse(&source).any(|(event, _)| hides(event)) {
        assert!(
            !markdown.contains(COMMENT),
            "a hidden comment in {markdown:?}"
        );
    }
    if let Some(Command::Work(Some(task)) | Command::Review(Some(task))) = command(&text) {
        assert_fit_for_prompt(&task);
    }
}

pub fn outbound(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let posted = outbound::markdown(&text);
    assert_inert(&posted);
    assert_scrubbed(&posted);
    assert_scrubbed(&outbound::plain(&text, None));

    // GitHub's limit is far beyond any input, so nearly all of it is reserved.
    let room = 8_000 + posted.len() / 2;
    if input.len().is_multiple_of(32) {
        let fitted = fit_body(&format!("{posted}\n\n{}", "a".repeat(8_000)), 65_536 - room);
        assert!(fitted.chars().count() <= room);
        assert_inert(&fitted);
    }
}

pub fn assert_fit_for_prompt(text: &str) {
    let tag =
        regex!(r"(?i)<\s*/?\s*(?:comments|pr_or_issue_body|trigger_comment|failed_checks)\s*>");
    assert!(!tag.is_match(text), "a prompt tag in {text:?}");
    assert_scrubbed(text);
}

fn assert_scrubbed(text: &str) {
    // Only a joiner or a selector may stay, and only after a letter that can need one.
    let invisible = regex!(
        r"(?x) [\p{Default_Ignorable_Code_Point}\p{Cc}--\n\t\x{200C}\x{200D}\x{FE0F}]
        | (?: ^ | [[:ascii:]] ) [\x{200C}\x{200D}\x{FE0F}] | [\x{200C}\x{200D}\x{FE0F}]{3}"
    );
    assert!(
        !invisible.is_match(text),
        "an invisible character in {text:?}"
    );
    let has_token = |part| regex!("ghp_[[:alnum:]]{20}").is_match(part);
    assert!(
        !text.split("REDACTED").any(has_token),
        "a token in {text:?}"
    );
}

fn assert_inert(posted: &str) {
    assert_eq!(command(posted), None, "a trigger in {posted:?}");
    let followed = format!("{posted}\n\nThe end");
    let mut prose = String::new();
    let mut in_code = false;
    for (event, _) in parse(&followed) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => panic!("HTML in {posted:?}"),
            Event::Start(Tag::Image { .. }) => panic!("an image in {posted:?}"),
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => prose += &text,
            Event::Code(_) => prose += "code",
            _ => prose += "\n",
        }
    }
    assert!(
        !regex!(r"\s@bob\s|\sfixes #1").is_match(&prose),
        "a mention or a closing in {posted:?}"
    );
    assert!(
        prose.ends_with("\nThe end\n"),
        "what follows is swallowed by {posted:?}"
    );
}

/// What `text` asks for, as a person's comment on a pull request.
fn command(text: &str) -> Option<Command> {
    let user = json!({ "login": "alice" });
    let at = "2026-01-01T00:00:00Z";
    let payload = json!({
        "action": "created",
        "repository": { "full_name": "acme/widgets" },
        "sender": user,
        "issue": { "number": 7, "title": "", "created_at": at, "updated_at": at, "pull_request": {} },
        "comment": { "id": 1, "node_id": "C", "user": user, "body": text, "created_at": at },
    });
    Some(
        webhook::triggers("issue_comment", payload.to_string().as_bytes(), "/code")
            .unwrap()
            .pop()?
            .command,
    )
}
