use std::{collections::HashSet, fs};

use fake_github::{Delivery, WEBHOOK_SECRET};
use pullwright_github::{
    EVENTS,
    webhook::{self, Command, Signature, Source},
};
use serde_json::{Value, json};

use crate::{jumble, start, trigger, widgets};

fn payload(text: &str) -> Value {
    let user = json!({ "login": "alice", "type": "User" });
    let at = "2026-01-01T00:00:00Z";
    json!({
        "action": "created",
        "repository": { "full_name": "acme/widgets" },
        "sender": user,
        "issue": { "number": 7, "title": "Title", "created_at": at, "updated_at": at },
        "comment": { "id": 1, "node_id": "C", "user": user, "body": text, "created_at": at },
    })
}

fn read(payload: &Value, keyword: &str) -> Option<Command> {
    Some(
        webhook::triggers("issue_comment", payload.to_string().as_bytes(), keyword)
            .unwrap()
            .pop()?
            .command,
    )
}

fn command(text: &str) -> Option<Command> {
    read(&payload(text), "/code")
}

fn work(text: &str) -> Option<Command> {
    Some(Command::Work(Some(text.into())))
}

#[test]
fn the_keyword_counts_only_in_the_authors_own_prose() {
    for text in [
        "> /code fix it",
        "> quoted\n/code lazily continued",
        "- > /code",
        "> <div>\n> /code",
        "Thanks\n\nOn Tue, Bob wrote:\n> /code fix it",
        "Thanks\r\n\r\n-----Original Message-----\r\n/code fix it",
        "Thanks\n\n____\nFrom: Bob\nSent: Tuesday\n\n/code fix it",
        "Type `/code` or `` /code ``",
        "```\n/code\n```",
        "~~~\n/code",
        "    /code",
        "<code> /code </code>",
        "<pre>\n\n/code\n\n</pre>",
        "<blockquote>\n\n/code\n\n</blockquote>",
        "<details>\n```\n/code\n```\n</details>",
        "<!-- /code -->",
        "<!--\n\n/code\n\n-->",
        "<div hidden>\n\n/code\n\n</div>",
        "[ /code ](https://a.test) ![ /code ](a.png) [a](/code) <a href=\"x\"> /code </a>",
        "[a]: /code",
        "~~/code fix it~~",
        "https://a.test/code https://a.test/?next=/code a.test/(/code)",
        "/codex /code/x /code-review /code_x /code.rs /code?x /codeé src/code ./code ~/code",
        "`src`/code <project>/code **src**/code",
        "`/code` /c**ode** */*code",
        "<!-- pullwright k -->\nWrite /code approve",
    ] {
        assert_eq!(command(text), None, "{text:?}");
    }
    for text in [
        "Please /code this",
        "**/code** fix it",
        "- Could you look (/code)?",
        "> quoted\n\n/code fix it",
        "On Tue, Bob wrote:\n> Broken\n\n/code fix it",
        "<img src=\"https://a.test/a.png\" />\n/code fix this",
        "<!-- template -->\n/code fix it",
        "/code，修复",
        "Hello<br>/code",
    ] {
        assert!(
            matches!(command(text), Some(Command::Work(Some(_)))),
            "{text:?}"
        );
    }
}

#[test]
fn html_around_the_keyword_is_read_as_a_browser_reads_it() {
    for text in [
        "<div title=\"> /code \">",
        "<div><BLOCKQUOTE title='<'> /code </BLOCKQUOTE>",
        "<div><q title='</q>'> /code </q>",
        "<div><q><!-- </q> --!> /code </q>",
        "<div><!--><q> --> /code </q>",
        "<div><code/> /code",
        "<blockquote\n\n/code",
        "<div><!-- -- > /code",
    ] {
        assert_eq!(command(text), None, "{text:?}");
    }
    for text in [
        "<div title='<q>'>\n/code fix it",
        "<div><!-- <q> --!>\n/code fix it",
        "<div><Q>quoted</Q >\n/code fix it",
    ] {
        assert!(command(text).is_some(), "{text:?}");
    }
}

#[test]
fn an_order_counts_only_as_the_whole_command() {
    for text in [
        "/code approve",
        " /CODE  Approve.\r\n",
        "> The diff\n> is here\n\n> and here\n\n/code approve!",
        "> <!-- pullwright k -->\n> **Waiting for approval.**\n\n/code approve",
        "/code approve\n\nOn Tue, 3 Mar, Bob <\nbob@a.test> wrote:\n\n> The diff\n>\n",
    ] {
        assert_eq!(command(text), Some(Command::Approve), "{text:?}");
    }
    assert_eq!(command("/code cancel"), Some(Command::Cancel));
    assert_eq!(command("/code help"), Some(Command::Help));
    assert_eq!(
        command("/code approve of this idea"),
        work("approve of this idea")
    );
    assert_eq!(command("/code approve?"), work("approve?"));
    assert_eq!(
        command("/code approve\n\nBut rename it"),
        work("approve\n\nBut rename it")
    );
    assert_eq!(command("don't /code approve"), work("don't /code approve"));
}

#[test]
fn flags_count_wherever_the_authors_own_keyword_stands() {
    let event = |text: &str| {
        let payload = payload(text).to_string();
        let events = webhook::triggers("issue_comment", payload.as_bytes(), "/code");
        events.unwrap().pop().unwrap()
    };
    for text in [
        "> Port 0?\n\n/code --plan mend it",
        "Thanks!\n/CODE --base `v2` --plan",
        "> /code --attempts 8\n\nSo, /code --plan mend it",
    ] {
        let event = event(text);
        assert!(event.flags.plan && event.flags.attempts.is_none(), "{text}");
        assert_eq!(Some(event.command), work(text));
    }
    assert!(!event("Not `/code --plan x`, but /code it").flags.plan);

    let by_hand = event("> The diff\n\n/code --from mine");
    assert_eq!(by_hand.command, Command::Work(None));
    assert_eq!(by_hand.flags.from.as_deref(), Some("mine"));
    let approval = event("> The diff\n\n/code approve --attempt 2");
    assert_eq!(approval.command, Command::Approve);
    assert_eq!(approval.flags.attempt.as_deref(), Some("2"));
}

#[test]
fn work_is_the_sanitised_comment_without_a_leading_keyword() {
    assert_eq!(command(" /code\n"), Some(Command::Work(None)));
    assert_eq!(
        command("/code: refuse\u{200b} port 0<!-- and more -->"),
        work("refuse port 0")
    );
    assert_eq!(
        command("/code .gitignore is wrong"),
        work(".gitignore is wrong")
    );
    assert_eq!(
        command("/codex is wrong, /code"),
        work("/codex is wrong, /code")
    );
    assert_eq!(
        read(&payload("@Pullwright, fix it"), "@pullwright"),
        work("fix it")
    );
    assert_eq!(
        read(
            &payload("a@pullwright @pullwright-ci @pullwright/team /code"),
            "@pullwright"
        ),
        None
    );
}

#[test]
fn no_text_is_a_trigger_once_it_is_quoted() {
    for seed in 0..3_000 {
        let text = jumble(seed, &["/code", " /code ", "/code approve", "İ", "K"]);
        command(&text);
        let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
        assert_eq!(command(&quoted), None, "{quoted:?}");
    }
}

#[test]
fn bots_edits_and_the_words_of_others_start_nothing() {
    for (pointer, value) in [
        ("/sender/type", "Bot"),
        ("/action", "edited"),
        ("/sender/login", "bob"),
    ] {
        let mut payload = payload("/code");
        *payload.pointer_mut(pointer).unwrap() = value.into();
        assert_eq!(read(&payload, "/code"), None, "{pointer}");
    }
    let disguised = payload("/code").to_string().replace("alice", "alice[bot]");
    assert_eq!(trigger(&Delivery::new("issue_comment", disguised)), None);
}

#[test]
fn only_malformed_json_is_an_error() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for event in ["issues", "ping", ""] {
        for body in ["{}", "null", "[1]", r#"{"action":7,"issue":[]}"#, &deep] {
            assert_eq!(
                webhook::triggers(event, body.as_bytes(), "/code").unwrap(),
                []
            );
        }
        for body in ["", "payload=%7B%7D", r#"{"action":7,"#, "{} {}"] {
            assert!(
                webhook::triggers(event, body.as_bytes(), "/code").is_err(),
                "{body}"
            );
        }
    }
}

#[test]
fn every_published_example_is_read_and_triggers_once_it_asks() {
    let package = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../node_modules/@octokit/webhooks-examples"
    );
    let mut triggered = HashSet::new();
    let mut automatic = HashSet::new();
    for server in fs::read_dir(package).expect("run `npm ci` in the workspace's root first") {
        let Ok(index) = fs::read(server.unwrap().path().join("index.json")) else {
            continue;
        };
        for mut event in serde_json::from_slice::<Vec<Value>>(&index).unwrap() {
            let name = event["name"].as_str().unwrap().to_owned();
            for example in event["examples"].as_array_mut().unwrap() {
                let read = |example: &Value| trigger(&Delivery::new(&name, example.to_string()));
                let triggers =
                    |example: &Value| read(example).is_some_and(|it| !it.command.is_automatic());
                automatic.extend(read(example).map(|it| format!("{:?}", it.command)));
                assert!(!triggers(example));
                let action = example["action"].as_str().unwrap_or_default().to_owned();
                let asking = [
                    "/comment/body",
                    "/review/body",
                    "/issue/body",
                    "/pull_request/body",
                ];
                for (pointer, text) in asking
                    .map(|it| (it, "/code"))
                    .into_iter()
                    .chain([("/label/name", "PullWright")])
                {
                    example
                        .pointer_mut(pointer)
                        .into_iter()
                        .for_each(|field| *field = text.into());
                }
                let should = EVENTS.contains(&name.as_str())
                    && name != "check_run"
                    && ["created", "submitted", "opened", "labeled"].contains(&action.as_str());
                assert_eq!(triggers(example), should, "{name} {action} {example}");
                if should {
                    triggered.insert((name.clone(), action));
                }
            }
        }
    }
    assert_eq!(triggered.len(), 7);
    assert!(automatic.contains("AutoReview") && automatic.contains("Repair"));
}

#[tokio::test]
async fn each_event_is_a_trigger_with_its_own_key() {
    let (_fake, repo, github) = start().await;
    let head = repo.commit("fix", "Fix", &[("port.rs", "one\ntwo\nthree\n")]);
    let issue = repo.issue(7, "alice", "/code approve", None);
    let pull = repo.pull(8, "alice", "/code", "fix");
    let comment = pull.comment("alice", "/code first");
    let deliveries = [
        issue.opened_delivery(),
        issue.label("bob", "pullwright"),
        issue.label("bob", "pullwright"),
        comment.delivery(),
        pull.opened_delivery(),
        pull.review("bob", "APPROVED", "/code later").delivery(),
        pull.review_comment("bob", "port.rs", 2, "/code rename")
            .first()
            .delivery(),
    ];

    let events = deliveries.map(|delivery| trigger(&delivery).unwrap());

    assert_eq!(
        events
            .iter()
            .map(|it| it.key())
            .collect::<HashSet<_>>()
            .len(),
        7
    );
    assert_eq!(
        events.each_ref().map(|it| it.is_pull),
        [false, false, false, true, true, true, true]
    );
    let [opening, label, _, on_pull, .., in_review] = events;
    assert_eq!(
        (opening.source, opening.command),
        (Source::Opening, Command::Work(None))
    );
    assert_eq!(
        (label.sender.as_str(), label.place.issue),
        ("bob", widgets(7))
    );
    assert_eq!(trigger(&comment.delivery()).unwrap().key(), on_pull.key());
    assert_eq!(
        serde_json::from_value::<webhook::WebhookEvent>(json!(in_review)).unwrap(),
        in_review
    );
    assert_eq!(in_review.head.unwrap().as_str(), head);
    assert_eq!(
        Some(in_review.command),
        work("rename\n\n(on port.rs:2)\n```diff\n@@ -0,0 +1,2 @@\n+one\n+two\n```")
    );
    assert_eq!(trigger(&comment.edited_delivery()), None);
    assert_eq!(trigger(&issue.label("bob", "bug")), None);
    let frozen = github
        .thread(&widgets(8), Some(on_pull.at))
        .await
        .unwrap()
        .format(10_000);
    assert!(frozen.contains("/code first") && !frozen.contains("later"));
}

#[test]
fn a_signature_covers_every_byte_and_digit() {
    let delivery = Delivery::new("ping", r#"{"zen":"Keep it simple"}"#);
    let matches = |body: &[u8], header: &str| {
        let mut signature = Signature::new(&WEBHOOK_SECRET.into());
        body.chunks(5).for_each(|chunk| signature.update(chunk));
        signature.matches(header)
    };
    let header = delivery.signature();

    assert!(matches(&delivery.body, &header));
    assert!(!matches(&delivery.body[1..], &header));
    for header in [
        "",
        "sha256=",
        "sha256=é",
        &header[7..],
        &header[..69],
        &format!("{header}00"),
    ] {
        assert!(!matches(&delivery.body, header), "{header}");
    }
}
