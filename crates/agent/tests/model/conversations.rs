//! Replies arrive whole, and whatever they hold can be sent back.

use fake_model::{call, refusal, say};

use super::*;

#[tokio::test]
async fn each_request_extends_the_last() {
    on_each_protocol(async |provider| {
        let first = call("read", json!({"path": "naïve ☃.txt"})).and_call("read", json!({}));
        let script = [
            first
                .thinking("Where is it?")
                .saying("Looking.")
                .tokens(120, 30),
            call("write", json!({"content": "a\n"})).thinking(""),
            say("Mended.").thinking("That was all."),
            say("Tested."),
        ];
        let mut talk = Talk::start(provider, script).await;

        let reply = talk.reply().await;
        assert_eq!(
            (&*reply.reasoning, &*reply.text, reply.stop),
            ("Where is it?", "Looking.", Stop::Complete)
        );
        assert_eq!(
            calls(&reply),
            [
                ("read", json!({"path": "naïve ☃.txt"})),
                ("read", json!({}))
            ]
        );
        assert_eq!(
            reply.tokens,
            Some(Tokens {
                input: 120,
                output: 30,
                ..Tokens::default()
            })
        );
        let streamed =
            ["Where i", "s it?", "Looking", "."].map(|piece| Progress::Text(piece.into()));
        assert_eq!(*talk.progress.lock().unwrap(), streamed);

        talk.reply().await;
        talk.tell("Be careful.");
        assert_eq!(talk.reply().await.text, "Mended.");
        talk.tell("Add a test.");
        talk.reply().await;

        let requests = talk.model.requests();
        assert!(
            requests.windows(2).all(|pair| pair[1].extends(&pair[0])),
            "{provider}"
        );
        assert_eq!(requests[3].system(), "Be brief.");
        assert_eq!(requests[3].tool_names(), ["read", "write"]);
        assert_eq!(
            requests[3].user_texts(),
            ["Fix it.", "Be careful.", "Add a test."]
        );
        assert_eq!(
            requests[3].results(),
            ["read done", "read done", "write done"]
        );
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn a_call_cut_off_at_the_limit_is_kept_and_can_be_answered() {
    on_each_protocol(async |provider| {
        let cut = call("write", json!({"content": "0123456789"}))
            .thinking("A long file.")
            .cut_off();
        let mut talk = Talk::start(provider, [cut, say("Sorry.")]).await;
        let reply = talk.reply().await;
        assert_eq!(
            (reply.stop, calls(&reply)),
            (Stop::Truncated, vec![("write", json!(r#"{"content":""#))])
        );
        talk.reply().await;
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn odd_replies_can_be_sent_back() {
    on_each_protocol(async |provider| {
        let odd = [
            say(""),
            say("").thinking("Endless thoughts").cut_off(),
            call("read", json!("")).saying("\n\n").thinking("Hm."),
            call("read", json!("{path: a}")),
            call("read", json!([1])),
            refusal().saying("Well").and_call("read", json!({})),
        ];
        let mut talk = Talk::start(provider, odd.into_iter().chain([say("Done.")])).await;
        let mut seen = Vec::new();
        for _ in 0..7 {
            let reply = talk.reply().await;
            seen.push((
                reply.stop,
                reply.calls.first().map(|call| call.input.clone()),
            ));
            talk.tell("Go on.");
            talk.tell("");
        }
        let expected = [
            (Stop::Complete, None),
            (Stop::Truncated, None),
            (Stop::Complete, Some(json!({}))),
            (Stop::Complete, Some(json!("{path: a}"))),
            (Stop::Complete, Some(json!([1]))),
            (Stop::Refused, None),
            (Stop::Complete, None),
        ];
        assert_eq!(seen, expected, "{provider}");
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn a_reply_without_its_native_form_is_rebuilt() {
    on_each_protocol(async |provider| {
        let mut talk = Talk::start(provider, [say("Done.")]).await;
        let calls = vec![ToolCall {
            id: "a".into(),
            name: "read".into(),
            input: json!({"path": "needle"}),
        }];
        talk.messages.extend([
            Message::Assistant(Reply {
                text: "Looking.".into(),
                calls,
                ..Reply::default()
            }),
            Message::Results(vec![ToolResult {
                id: "a".into(),
                output: String::new(),
                is_error: true,
                image: None,
            }]),
        ]);
        talk.reply().await;
        assert_mentions(
            &talk.model.requests()[0].raw,
            &["Looking.", "needle", "(empty)"],
        );
        talk.model.assert_finished();
    })
    .await;
}

#[tokio::test]
async fn anthropic_stop_reasons() {
    let script = [
        say("So far").stop_reason("pause_turn"),
        call("write", json!({})).stop_reason("schema_enforcement_failed"),
        say("Done.").stop_reason("stop_sequence"),
        say("No room").stop_reason("model_context_window_exceeded"),
    ];
    let mut talk = Talk::start(Provider::Anthropic, script).await;
    assert_eq!(talk.reply().await.stop, Stop::Paused);
    let reply = talk.reply().await;
    assert_eq!(
        (&*reply.text, reply.stop, reply.calls.len()),
        ("Done.", Stop::Complete, 0)
    );
    talk.tell("More.");
    assert_eq!(talk.ask().await, Err(ModelError::ContextOverflow));
    talk.model.assert_finished();
}

#[tokio::test]
async fn thinking_and_the_output_limit_fit_the_model() {
    for (name, context, thinking, limit) in [
        (
            "claude-opus-4-7-20260416",
            1_000_000,
            json!({"type": "adaptive", "display": "summarized"}),
            128_000,
        ),
        ("claude-haiku-4-5", 200_000, Value::Null, 40_000),
        ("unknown", 128_000, Value::Null, 16_000),
        ("unknown", 10_000, Value::Null, 2_000),
    ] {
        let mut talk = Talk::start(Provider::Anthropic, [say("Hello.")]).await;
        let url = talk.model.url().parse().unwrap();
        let endpoint = Endpoint::new(Provider::Anthropic, url, Some(KEY.into()));
        talk.client = client_at(endpoint, name, context);
        talk.reply().await;
        let body = &talk.model.requests()[0].body;
        assert_eq!(
            (&body["thinking"], &body["max_tokens"]),
            (&thinking, &json!(limit)),
            "{name}"
        );
        assert!(
            body["messages"][0]["content"][0]["cache_control"].is_object()
                && body["system"][0]["cache_control"].is_object()
        );
    }
}

#[tokio::test]
async fn cached_tokens_are_part_of_the_input() {
    on_each_protocol(async |provider| {
        let details = json!({"cached_tokens": 70, "cache_write_tokens": 20});
        let events = match provider {
            Provider::Anthropic | Provider::Claude => vec![
                json!({"type": "message_start", "message": {"usage": {
                    "input_tokens": 10, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20, "output_tokens": 5,
                }}}),
                json!({"type": "message_stop"}),
            ],
            Provider::Openai | Provider::Codex => vec![json!({"type": "response.completed", "response": {"usage": {
                "input_tokens": 100, "input_tokens_details": details, "output_tokens": 5,
            }}})],
            Provider::OpenaiCompatible => vec![json!({"choices": [{"finish_reason": "stop"}], "usage": {
                "prompt_tokens": 100, "prompt_tokens_details": details, "completion_tokens": 5,
            }})],
        };
        let tokens = Talk::start(provider, [stream(events)]).await.reply().await.tokens;
        assert_eq!(tokens, Some(Tokens { input: 100, cache_read: 70, cache_write: 20, output: 5 }));
    })
    .await;
}

#[tokio::test]
async fn responses_need_no_deltas_usage_or_encrypted_reasoning() {
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let terse = stream([
        done(json!({"type": "reasoning", "id": "rs_1", "summary": []})),
        done(
            json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "read", "arguments": "{}"}),
        ),
        json!({"type": "response.completed", "response": {}}),
    ]);
    let mut talk = Talk::start(Provider::Openai, [terse, say("Done.")]).await;
    let reply = talk.reply().await;
    assert_eq!(
        (calls(&reply), reply.tokens),
        (vec![("read", json!({}))], None)
    );
    talk.reply().await;
    talk.model.assert_finished();
}

#[tokio::test]
async fn values_of_the_wrong_type_do_no_harm() {
    on_each_protocol(async |provider| {
        let mut events = Vec::new();
        for junk in [json!(null), json!(u64::MAX), json!(-1), json!("x"), json!([[]]), json!({"type": 1})] {
            let call = json!({"index": junk, "id": junk, "function": junk});
            let usage = json!({"input_tokens": junk, "cache_read_input_tokens": junk, "prompt_tokens": junk});
            events.extend([
                json!({"type": "content_block_start", "index": junk, "content_block": junk}),
                json!({"type": "content_block_delta", "index": junk, "delta": {"type": "text_delta", "text": junk}}),
                json!({"type": "message_delta", "delta": junk, "usage": usage}),
                json!({"type": "response.output_item.done", "item": junk}),
                json!({"choices": [{"delta": {"content": 1, "tool_calls": [call, junk]}}]}),
                junk,
            ]);
        }
        events.extend([json!({"type": "message_stop"}), json!({"type": "response.completed"})]);
        events.push(json!({"choices": [{"finish_reason": "stop"}]}));
        let reply = Talk::start(provider, [stream(events)]).await.reply().await;
        assert_eq!((&*reply.text, reply.stop), ("", Stop::Complete));
    })
    .await;
}
