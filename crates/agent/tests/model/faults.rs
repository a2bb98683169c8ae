//! Transient faults are tried again. Permanent ones stop at once, with the cause and the remedy.

use fake_model::{call, rate_limited, say, spending_cap, status};

use super::*;

fn at_once(turn: Turn) -> Turn {
    turn.header("retry-after-ms", 0)
}

#[tokio::test]
async fn a_partial_reply_is_dropped_and_asked_for_again() {
    let partial = || call("write", json!({"content": "half"})).saying("Partly");
    let broken = [
        partial().then_overloaded(),
        partial().then_disconnect(),
        stream([]),
        stream([json!({})]),
    ];
    let cases = broken.map(|broken| {
        on_each_protocol(async move |provider| {
            let mut talk = Talk::start(provider, [broken.clone(), say("Whole.")]).await;
            let reply = talk.reply().await;
            assert_eq!(reply.text, "Whole.");
            assert!(reply.calls.is_empty());
            assert_eq!(talk.retries().len(), 1);
            let requests = talk.model.requests();
            assert_eq!(requests[0].raw, requests[1].raw);
        })
    });
    futures::future::join_all(cases).await;
}

#[tokio::test]
async fn a_rate_limit_is_waited_out() {
    on_each_protocol(async |provider| {
        let mut talk = Talk::start(provider, [rate_limited(1), say("Done.")]).await;
        talk.reply().await;
        assert_mentions(&talk.retries()[0], &["rate limit", "1.0 s"]);
    })
    .await;
}

#[tokio::test]
async fn transient_faults_are_tried_again_but_not_for_ever() {
    on_each_protocol(async |provider| {
        let advised = at_once(status(400).header("x-should-retry", true));
        let script = [408, 409, 429, 500, 502, 503, 504].map(|code| at_once(status(code)));
        let mut talk = Talk::start(
            provider,
            script.into_iter().chain([advised, at_once(status(529))]),
        )
        .await;
        assert_mentions(
            &talk.failure().await,
            &["overloaded", "Gave up after 9 tries"],
        );
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn permanent_faults_stop_at_once_and_name_the_remedy() {
    on_each_protocol(async |provider| {
        let key = provider.key_variable();
        let url = provider.url_variable();
        let tomorrow = (chrono::Utc::now() + chrono::Days::new(1)).format("%a, %d %b %Y %T GMT");
        for (turn, words) in [
            (spending_cap(), ["spending cap", key]),
            (
                stream([json!({"type": "error", "code": "insufficient_quota"})]),
                ["spending cap", key],
            ),
            (status(401), ["rejected the key", key]),
            (status(402), ["no credit", key]),
            (status(403), ["denied access", key]),
            (status(404), ["PULLWRIGHT_MODEL", url]),
            (status(400), ["refused the request", "Scripted error 400"]),
            (
                status(500).header("x-should-retry", false),
                ["failed", "500"],
            ),
            (rate_limited(3600), ["rate limit", "3600 s"]),
            (
                status(429).header("retry-after", tomorrow),
                ["rate limit", "too long"],
            ),
            (
                status(307).header("location", "/v1/messages"),
                ["redirect", url],
            ),
            (raw(200, "text/html", "<html>"), ["HTML page", url]),
            (
                raw(200, "application/json", "{}"),
                ["instead of a stream", url],
            ),
        ] {
            let mut talk = Talk::start(provider, [turn]).await;
            assert_mentions(&talk.failure().await, &words);
            assert_eq!(talk.model.requests().len(), 1);
        }
    })
    .await;
}

#[tokio::test]
async fn an_endless_reply_is_cut_short() {
    let line = format!(": {}\n", "x".repeat(1 << 16));
    let mut talk = Talk::start(
        Provider::Openai,
        [raw(200, "text/event-stream", line.repeat(520))],
    )
    .await;
    assert_mentions(&talk.failure().await, &["more than 32 MB"]);
}

#[tokio::test]
async fn a_prompt_over_the_context_is_an_overflow() {
    on_each_protocol(async |provider| {
        let llama =
            json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "Too long"}});
        let script = [status(413), raw(400, "application/json", llama.to_string()), stream([llama])];
        let mut talk = Talk::start(provider, script).await;
        for _ in 0..3 {
            assert_eq!(talk.ask().await, Err(ModelError::ContextOverflow));
        }
        talk.model.context(10);
        assert_eq!(talk.ask().await, Err(ModelError::ContextOverflow));
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn a_wrong_key_is_named_but_never_shown() {
    on_each_protocol(async |provider| {
        let mut talk = Talk::start(provider, []).await;
        assert_eq!(talk.client.check().await, Ok(Listing::Unlisted));
        talk.client = client(provider, &base_url(provider, &talk.model), "sk-mistyped");
        for message in [
            talk.failure().await,
            talk.client.check().await.unwrap_err().to_string(),
        ] {
            assert_mentions(&message, &[provider.key_variable(), "[key]"]);
            assert!(!message.contains("mistyped"));
        }
    })
    .await;
}

#[tokio::test]
async fn a_misplaced_v1_is_pointed_out() {
    on_each_protocol(async |provider| {
        let mut talk = Talk::start(provider, []).await;
        let wrong = talk.model.url()
            + if provider == Provider::Anthropic {
                "/v1/"
            } else {
                ""
            };
        talk.client = client(provider, &wrong, KEY);
        let remedy = format!(
            "{} should probably be {}.",
            provider.url_variable(),
            base_url(provider, &talk.model)
        );
        assert_mentions(&talk.failure().await, &[&remedy]);
        assert_mentions(
            &talk.client.check().await.unwrap_err().to_string(),
            &[&remedy],
        );

        let without_models = client(provider, &format!("{}/gateway", talk.model.url()), KEY);
        assert_eq!(without_models.check().await, Ok(Listing::Unlisted));
    })
    .await;
}

#[tokio::test]
async fn a_refused_connection_names_the_url_setting() {
    // Bound but not listening, so the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut talk = Talk::start(Provider::OpenaiCompatible, []).await;
    let address = socket.local_addr().unwrap();
    talk.client = client(
        Provider::OpenaiCompatible,
        &format!("http://me:hunter2@{address}/v1"),
        KEY,
    );
    assert_mentions(
        &talk.failure().await,
        &[
            &format!("http://{address}/v1"),
            "4 tries",
            "OPENAI_BASE_URL",
        ],
    );
}
