//! Images reach a model that can see, and cost one that cannot a note.

use base64::{Engine, prelude::BASE64_STANDARD};
use fake_model::{call, say};
use pullwright_agent::{Goal, Outcome};
use pullwright_protocol::Image;

use super::{engine::Run, *};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and pixels";
const DROPPED: &str = "goes on without them";

fn image(bytes: &[u8]) -> Image {
    Image {
        source: "https://example.com/shot".into(),
        media_type: "image/png".into(),
        base64: BASE64_STANDARD.encode(bytes),
    }
}

fn plan() -> Turn {
    call("update_plan", json!({"items": []})).thinking("Hm.")
}

fn refusal(status: u16, message: &str) -> Turn {
    raw(
        status,
        "application/json",
        json!({"error": {"message": message}}).to_string(),
    )
}

fn counts(run: &Run) -> Vec<usize> {
    run.model
        .requests()
        .iter()
        .map(|request| request.images().len())
        .collect()
}

fn done() -> Outcome {
    Outcome::Replied("Done.".into())
}

#[tokio::test]
async fn images_outlast_a_revision_and_a_compaction() {
    on_each_protocol(async |provider| {
        let script = [
            plan(),
            say("Done."),
            plan().tokens(90_000, 1),
            say("A summary."),
            say("Done."),
        ];
        let run = Run::new(provider, Goal::Change, script).await;

        assert_eq!(run.start(vec![image(PNG)]).await, done());
        assert_eq!(run.go_on().await, done());

        let requests = run.model.requests();
        for request in &requests {
            assert_eq!(request.images(), [("image/png".into(), PNG.into())]);
            assert_mentions(
                &request.user_texts().concat(),
                &["Fix it.", "https://example.com/shot"],
            );
        }
        assert!(
            requests[..4]
                .windows(2)
                .all(|pair| pair[1].extends(&pair[0]))
        );
        assert_mentions(&requests[4].user_texts()[0], &["A summary."]);
        run.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn a_blind_model_or_a_broken_image_costs_one_request() {
    on_each_protocol(async |provider| {
        for bytes in [PNG, b"no picture"] {
            let run = Run::new(provider, Goal::Change, [plan(), say("Done."), say("Done.")]).await;
            if bytes == PNG {
                run.model.blind();
            }

            assert_eq!(run.start(vec![image(bytes)]).await, done());
            assert_eq!(run.go_on().await, done());

            assert_eq!(counts(&run), vec![1, 0, 0, 0]);
            assert_eq!(run.mentions(DROPPED), 1);
            assert_mentions(
                &run.model.requests()[3].user_texts().concat(),
                &["cannot be shown"],
            );
            run.model.assert_finished();
        }
    })
    .await;
}

#[tokio::test]
async fn a_late_refusal_leaves_no_signature_without_its_history() {
    on_each_protocol(async |provider| {
        let run = Run::new(provider, Goal::Change, [plan(), say("Done."), say("Done.")]).await;
        run.start(vec![image(PNG)]).await;
        run.model.blind();

        assert_eq!(run.go_on().await, done());
        assert_eq!(counts(&run), vec![1, 1, 1, 0]);
        run.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn refusals_are_told_from_other_faults() {
    for (fault, images_after) in [
        (refusal(500, "image input is not supported"), 0),
        (
            refusal(404, "No endpoints found that support image input"),
            0,
        ),
        (refusal(400, "content must be a string"), 0),
        (refusal(413, "Too large"), 0),
        (
            stream([json!({"error": {"code": "invalid_image", "message": "Unreadable"}})]),
            0,
        ),
        (
            refusal(429, "Too many images a minute").header("retry-after", 0),
            1,
        ),
        (refusal(500, "Oops").header("retry-after", 0), 1),
    ] {
        let run = Run::new(
            Provider::OpenaiCompatible,
            Goal::Change,
            [fault, say("Done.")],
        )
        .await;
        assert_eq!(run.start(vec![image(PNG)]).await, done());
        assert_eq!(counts(&run), vec![1, images_after]);
    }
    let run = Run::new(
        Provider::Openai,
        Goal::Change,
        vec![refusal(400, "Bad image"); 2],
    )
    .await;
    assert!(matches!(
        run.start(vec![image(PNG)]).await,
        Outcome::Unserved(_)
    ));
}

#[tokio::test]
async fn images_count_by_number_and_fit_the_window() {
    let uncounted =
        stream([json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]})]);
    let mut run = Run::new(Provider::OpenaiCompatible, Goal::Change, [uncounted]).await;
    run.window = 16_000;

    run.start(vec![image(&[PNG, &[0; 500_000]].concat()); 3])
        .await;

    assert_eq!(counts(&run), vec![2]);
    assert_eq!(run.mentions("only 2 of the 3 images"), 1);
    let input = run
        .events()
        .iter()
        .find_map(|event| event["input_tokens"].as_u64())
        .unwrap();
    assert!((3200..5000).contains(&input), "{input}");
}
