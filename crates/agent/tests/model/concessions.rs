//! What is asked of a server, and what is given up where it objects.

use fake_model::{refusal, say};

use super::*;

fn refuses(status: u16, error: Value) -> Turn {
    raw(
        status,
        "application/json",
        json!({"error": error}).to_string(),
    )
}

#[tokio::test]
async fn a_reply_is_asked_for_again_within_the_servers_limit() {
    let mut talk = Talk::start(Provider::OpenaiCompatible, [say("One."), say("Two.")]).await;
    talk.model.limit_output(8192);
    talk.reply().await;
    talk.tell("More.");
    talk.reply().await;

    let limits = talk
        .model
        .requests()
        .into_iter()
        .map(|it| it.body["max_tokens"].clone());
    assert_eq!(Vec::from_iter(limits), [16_000, 8192, 8192]);
}

#[tokio::test]
async fn a_field_that_a_server_refuses_is_left_out() {
    use Provider::*;
    for (provider, words, pointer) in [
        (
            Anthropic,
            "thinking.adaptive.display: Extra inputs",
            "/thinking/display",
        ),
        (
            Anthropic,
            "output_config: Extra inputs are not permitted",
            "/output_config",
        ),
        (
            Anthropic,
            "system.0.cache_control: Extra inputs",
            "/system/0/cache_control",
        ),
        (
            Openai,
            "Your organization must be verified to generate reasoning summaries",
            "/reasoning/summary",
        ),
        (
            OpenaiCompatible,
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "/max_tokens",
        ),
    ] {
        let script = [refuses(400, json!({"message": words})), say("Done.")];
        let mut talk = Talk::start(provider, script).await;

        talk.reply().await;

        let has_it = talk
            .model
            .requests()
            .into_iter()
            .map(|it| it.body.pointer(pointer).is_some());
        assert_eq!(Vec::from_iter(has_it), [true, false], "{words}");
        assert_eq!(talk.retries().len(), 1);
    }
}

#[tokio::test]
async fn a_policy_block_is_never_sent_again() {
    for code in [
        "misalignment_policy_violation",
        "bio_policy",
        "cyber_policy",
        "data_residency_mismatch",
    ] {
        let error = json!({"code": code, "message": "Not allowed", "type": null});
        let in_stream = stream([json!({"type": "response.failed", "response": {"error": error}})]);
        for turn in [
            in_stream,
            refuses(403, error.clone()),
            refuses(500, error.clone()),
        ] {
            let mut talk = Talk::start(Provider::Openai, [turn]).await;
            assert_mentions(&talk.failure().await, &["by its policy", "Not allowed"]);
            assert_eq!(talk.model.request_count(), 1);
        }
    }
}

#[tokio::test]
async fn a_gateway_is_asked_for_a_fall_back_only_after_a_refusal() {
    let unknown = refuses(
        400,
        json!({"message": "fallbacks: Extra inputs are not permitted"}),
    );
    let declines = || refusal().category("cyber");
    let mut talk = Talk::start(Provider::Anthropic, [declines(), unknown, declines()]).await;

    assert_eq!(talk.reply().await.category.unwrap(), "cyber");

    let asks = talk
        .model
        .requests()
        .into_iter()
        .map(|it| it.body["fallbacks"] == "default");
    assert_eq!(Vec::from_iter(asks), [false, true, false]);
}
