//! What a review and a follow-up end with.

use fake_model::{call, say};
use pullwright_agent::{Goal, Instruction, Outcome, ThreadReply};

use super::{engine::Run, *};

fn review(findings: Value) -> Turn {
    call(
        "submit_review",
        json!({"summary": "Two flaws.", "findings": findings}),
    )
}

fn submit(replies: Value) -> Turn {
    call(
        "submit",
        json!({"title": "Mend", "summary": "", "commit_message": "", "replies": replies}),
    )
}

#[tokio::test]
async fn a_review_is_tidied_and_stored() {
    on_each_protocol(async |provider| {
        let findings = json!([
            {"path": "/workspace/src/a.rs", "line": 3, "start_line": 3, "body": "Off by one.", "suggestion": ""},
            {"path": "./b.rs", "line": 9, "start_line": 7, "body": "Leaks.", "suggestion": "drop(x);"},
        ]);
        let run = Run::new(provider, Goal::Review, [submit(json!([])), review(findings)]).await;

        let outcome = run.start(vec![]).await;

        let findings = json!([
            {"path": "src/a.rs", "line": 3, "body": "Off by one."},
            {"path": "b.rs", "line": 9, "start_line": 7, "body": "Leaks.", "suggestion": "drop(x);"},
        ]);
        assert_eq!(json!(outcome), json!({"reviewed": {"summary": "Two flaws.", "findings": findings}}));
        assert_eq!(run.work(Instruction::Resume).await, outcome);
        assert_mentions(&run.model.requests()[1].last_result(), &["no tool \"submit\"", "edit_file", "submit_review"]);
        run.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn a_bad_review_is_sent_back_with_the_remedy() {
    let good = json!({"path": "a", "line": 2, "body": "Wrong."});
    let spoilt = |name: &str, value: Value| {
        let mut finding = good.clone();
        finding[name] = value;
        review(json!([good, finding]))
    };
    for (turn, words) in [
        (
            call("submit_review", json!({"summary": " "})),
            "with a summary",
        ),
        (review(json!(vec![&good; 51])), "the 50 findings"),
        (
            review(json!([{"path": "a", "body": "Wrong."}])),
            "missing field `line`",
        ),
        (spoilt("line", json!(-1)), "Wrong arguments"),
        (
            spoilt("line", json!(0)),
            "finding 2, and call submit_review again: lines count from 1",
        ),
        (spoilt("start_line", json!(3)), "the first line"),
        (spoilt("body", json!("")), "what is wrong"),
        (spoilt("path", json!("/etc/passwd")), "repository's root"),
        (spoilt("path", json!("../a")), "repository's root"),
        (spoilt("path", json!("/workspace/")), "repository's root"),
    ] {
        let run = Run::new(
            Provider::Anthropic,
            Goal::Review,
            [turn, review(json!(vec![&good; 50]))],
        )
        .await;
        assert!(matches!(run.start(vec![]).await, Outcome::Reviewed(_)));
        assert_mentions(&run.model.requests()[1].last_result(), &[words]);
    }
}

#[tokio::test]
async fn only_a_follow_up_has_replies() {
    let script = ["", "Renamed."].map(|body| submit(json!([{"thread": 7, "body": body}])));
    let replies = vec![ThreadReply {
        thread: 7,
        body: "Renamed.".into(),
    }];
    for (goal, replies) in [(Goal::FollowUp, replies), (Goal::Change, vec![])] {
        let run = Run::new(Provider::Anthropic, goal, script.clone()).await;
        run.model.script([submit(Value::Null)]);
        let Outcome::Submitted(submission) = run.start(vec![]).await else {
            panic!("nothing was submitted")
        };
        assert_eq!(submission.replies, replies);
        assert_eq!(
            run.model.requests()[0].raw.contains("\"replies\""),
            goal == Goal::FollowUp
        );
    }
}

#[tokio::test]
async fn a_conversation_from_before_goals_and_images_goes_on() {
    let run = Run::new(Provider::Anthropic, Goal::Change, [say("Done.")]).await;
    let submitted = json!({"submitted": {
        "title": "Mend", "summary": "", "commit_message": "", "test_command": null, "test_files": null, "test_patch": null,
    }});
    *run.saved.lock().unwrap() = vec![
        json!({"system": "Be brief."}),
        json!({"instruction": "Fix it."}),
        json!({"ended": submitted}),
    ];

    assert_eq!(json!(run.work(Instruction::Resume).await), submitted);
    assert_eq!(run.go_on().await, Outcome::Replied("Done.".into()));
}
