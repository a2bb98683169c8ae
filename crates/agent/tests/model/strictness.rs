//! The other tests prove little unless the scripted model refuses what the real services refuse.

use fake_model::{call, say};

use super::*;

/// Spoils the second request of a good conversation, and returns the complaint.
async fn complaint(provider: Provider, spoil: impl Fn(&mut Value)) -> String {
    let script = [
        call("read", json!({})).thinking("Hm."),
        say("Done."),
        say("Accepted."),
    ];
    let mut talk = Talk::start(provider, script).await;
    talk.reply().await;
    talk.reply().await;
    let mut body = talk.model.requests().remove(1).body;
    spoil(&mut body);
    let route = match provider {
        Provider::Anthropic | Provider::Claude => "messages",
        Provider::Openai | Provider::Codex => "responses",
        Provider::OpenaiCompatible => "chat/completions",
    };
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let request = http
        .post(format!("{}/v1/{route}", talk.model.url()))
        .bearer_auth(KEY);
    let response = request
        .header("anthropic-version", "2023-06-01")
        .json(&body)
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 400, "{body}");
    response.text().await.unwrap()
}

#[tokio::test]
async fn altered_requests_are_refused() {
    use Provider::{Anthropic, Openai, OpenaiCompatible};
    let block = |kind, data| json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}});
    for (provider, place, value, words) in [
        (Anthropic, "/max_tokens", Value::Null, "max_tokens"),
        (Anthropic, "/tools/0/input_schema", Value::Null, "schema"),
        (
            Anthropic,
            "/system/0/text",
            json!("Be long."),
            "different conversation",
        ),
        (
            Anthropic,
            "/messages/0/content/0/text",
            json!("Break it."),
            "different conversation",
        ),
        (
            Anthropic,
            "/messages/0/content/0/text",
            json!(" "),
            "non-whitespace",
        ),
        (
            Anthropic,
            "/messages/1/content/0/thinking",
            json!("Aha."),
            "invalid signature",
        ),
        (
            Anthropic,
            "/messages/1/content/0",
            json!({"type": "text", "text": "Hm."}),
            "without the thinking",
        ),
        (
            Anthropic,
            "/messages/1/content/1/input",
            json!("{"),
            "dictionary",
        ),
        (
            Anthropic,
            "/messages/2/content/0/tool_use_id",
            json!("other"),
            "no call",
        ),
        (
            Anthropic,
            "/messages/2/content",
            json!("Go on."),
            "without results",
        ),
        (
            Anthropic,
            "/messages/2",
            json!({"role": "assistant", "content": "Well"}),
            "prefill",
        ),
        (Openai, "/model", Value::Null, "model"),
        (Openai, "/tools/0/name", json!("a.b"), "must match"),
        (
            Openai,
            "/input/0/content",
            json!("Break it."),
            "could not be verified",
        ),
        (
            Openai,
            "/input/1/encrypted_content",
            Value::Null,
            "could not be verified",
        ),
        (
            Openai,
            "/input/1",
            json!({"role": "assistant", "content": "Hm."}),
            "without the thinking",
        ),
        (
            Openai,
            "/input/2",
            json!({"role": "user", "content": "Go on."}),
            "following item",
        ),
        (
            Openai,
            "/input/3",
            json!({"role": "user", "content": "Go on."}),
            "without results",
        ),
        (
            OpenaiCompatible,
            "/tools/0",
            json!({"type": "function", "name": "read"}),
            "must match",
        ),
        (
            OpenaiCompatible,
            "/messages/2/tool_calls",
            Value::Null,
            "must have content",
        ),
        (
            OpenaiCompatible,
            "/messages/2/tool_calls/0/function/arguments",
            json!("{"),
            "arguments",
        ),
        (
            OpenaiCompatible,
            "/messages/3/tool_call_id",
            json!("other"),
            "no call",
        ),
        (
            OpenaiCompatible,
            "/messages/3/role",
            json!("user"),
            "without results",
        ),
        (
            Anthropic,
            "/messages/0/content/0",
            json!({"type": "image", "source": {}}),
            "source.type",
        ),
        (
            Anthropic,
            "/messages/0/content/0",
            block("image/bmp", "AAAA"),
            "media type",
        ),
        (
            Anthropic,
            "/messages/0/content/0",
            block("image/png", "?"),
            "invalid base64",
        ),
        (
            Openai,
            "/input/0/content",
            json!([{"type": "input_image", "image_url": {}}]),
            "data URL",
        ),
        (
            Openai,
            "/input/0/content",
            json!([{"type": "text", "text": "Fix it."}]),
            "Invalid value",
        ),
        (
            OpenaiCompatible,
            "/messages/1/content",
            json!([{"text": "Fix it."}]),
            "Invalid part",
        ),
    ] {
        let spoil = |body: &mut Value| *body.pointer_mut(place).unwrap() = value.clone();
        assert_mentions(&complaint(provider, spoil).await, &[words]);
    }
    assert_mentions(
        &complaint(Anthropic, |body| body["temperature"] = json!(0)).await,
        &["temperature"],
    );
}

#[tokio::test]
#[should_panic(expected = "request 1: the script has ended")]
async fn a_request_past_the_script_fails_the_test() {
    let mut talk = Talk::start(Provider::Anthropic, []).await;
    talk.failure().await;
    talk.model.assert_finished();
}
