//! The habits of servers that are compatible with Chat Completions, more or less.

use fake_model::{call, say};

use super::*;

const PROVIDER: Provider = Provider::OpenaiCompatible;

fn deltas(deltas: impl IntoIterator<Item = Value>) -> Turn {
    let chunks = deltas
        .into_iter()
        .map(|delta| json!({"choices": [{"delta": delta}]}));
    stream(chunks.chain([json!({"choices": [{"finish_reason": "stop"}]})]))
}

#[tokio::test]
async fn calls_are_told_apart_without_index_or_id() {
    let inputs = [json!({"path": {"deep": "a.txt"}}), json!({"path": "b.txt"})];
    let both = || call("read", inputs[0].clone()).and_call("read", inputs[1].clone());
    let piece = |index, id, name, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let interleaved = deltas([
        piece(0, "a", "read", json!(r#"{"path":"#)),
        piece(1, "b", "read", json!(r#"{"path":"#)),
        piece(0, "a", "read", json!(r#"{"deep":"a.txt"}}"#)),
        piece(1, "", "", json!(r#""b.txt"}"#)),
    ]);
    let objects_with_one_id = deltas(inputs.clone().map(|input| piece(0, "a", "read", input)));
    for turn in [
        both().same_index(),
        both().no_index(),
        both().no_ids(),
        both().same_index().no_ids(),
        both().no_index().no_ids(),
        interleaved,
        objects_with_one_id,
    ] {
        let mut talk = Talk::start(PROVIDER, [turn, say("Done.")]).await;
        assert_eq!(
            calls(&talk.reply().await),
            inputs.clone().map(|input| ("read", input))
        );
        talk.reply().await;
        talk.model.assert_finished();
    }
}

#[tokio::test]
async fn thinking_stays_out_of_the_text() {
    for (turn, reasoning, text) in [
        (say("<think>\nHm.\n</think>\n\nYes."), "Hm.", "Yes."),
        (say("Hm.\n</think>\n\nYes."), "Hm.", "Yes."),
        (say("<think>Hm, and").cut_off(), "Hm, and", ""),
        (
            say("Strip <think> and </think>."),
            "",
            "Strip <think> and </think>.",
        ),
        (
            deltas([json!({"reasoning": "Hm."}), json!({"content": "Yes."})]),
            "Hm.",
            "Yes.",
        ),
        (
            deltas([json!({"reasoning": "Hm.", "reasoning_content": "Hm."})]),
            "Hm.",
            "",
        ),
    ] {
        let reply = Talk::start(PROVIDER, [turn]).await.reply().await;
        assert_eq!((&*reply.reasoning, &*reply.text), (reasoning, text));
    }
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_with_their_calls() {
    let signed = json!({
        "id": "a", "type": "function", "function": {"name": "read", "arguments": "{ }"}, "extra_content": "sealed",
    });
    let turn = deltas([json!({"reasoning": "Hm.", "tool_calls": [signed]})]);
    let mut talk = Talk::start(PROVIDER, [turn, say("Done.")]).await;
    talk.reply().await;
    talk.reply().await;
    let expected =
        json!({"role": "assistant", "content": "", "reasoning": "Hm.", "tool_calls": [signed]});
    assert_eq!(talk.model.requests()[1].body["messages"][2], expected);
}

#[tokio::test]
async fn a_terse_stream_is_enough() {
    let chunk = json!({"choices": [{"delta": {"content": "Hello."}}]});
    for start in ["\u{feff}", ": waiting\n\n"] {
        let turn = raw(
            200,
            "text/event-stream",
            format!("{start}data: {chunk}\r\n\r\ndata: [DONE]\r\n\r\n"),
        );
        let reply = Talk::start(PROVIDER, [turn]).await.reply().await;
        assert_eq!((&*reply.text, reply.tokens), ("Hello.", None));
    }
}

#[tokio::test]
async fn silently_dropped_context_is_noticed_only_here_and_only_when_large() {
    on_each_protocol(async |provider| {
        let mut talk = Talk::start(provider, [say("One."), say("Two.")]).await;
        talk.model.silently_truncate(4096);
        talk.tell(&"word ".repeat(5000));
        talk.reply().await;
        talk.tell(&"word ".repeat(5000));
        if provider == PROVIDER {
            assert_mentions(
                &talk.failure().await,
                &["4096", "OLLAMA_CONTEXT_LENGTH", "PULLWRIGHT_CONTEXT_TOKENS"],
            );
        } else {
            assert_eq!(talk.reply().await.text, "Two.");
        }
    })
    .await;
}

#[tokio::test]
async fn reasoning_goes_back_as_it_came_and_is_never_the_answer() {
    let thought = |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    let detail = |text| json!({"type": "reasoning.text", "text": text, "index": 0});
    let sealed = json!({"type": "reasoning.encrypted", "data": "xyz", "index": 0});
    let block =
        |text, signature| json!({"type": "thinking", "thinking": text, "signature": signature});
    for (pieces, field, expected, words) in [
        (
            json!([{"reasoning_content": ""}]),
            "reasoning_content",
            json!(""),
            "",
        ),
        (
            json!([{"reasoning": "H"}, {"reasoning": "m"}]),
            "reasoning",
            json!("Hm"),
            "Hm",
        ),
        (
            json!([{"reasoning_details": [detail("H")]}, {"reasoning_details": [detail("m"), sealed]}]),
            "reasoning_details",
            json!([detail("Hm"), sealed]),
            "Hm",
        ),
        (
            json!([{"thinking_blocks": [block("Hm", "")]}, {"thinking_blocks": [block("Hm", "s")]}]),
            "thinking_blocks",
            json!([block("Hm", "s")]),
            "Hm",
        ),
        (
            json!([{"content": [thought("H")]}, {"content": [thought("m")]}]),
            "content",
            json!([thought("Hm"), {"type": "text", "text": "Done."}]),
            "Hm",
        ),
        (
            json!([{"content": "Hm</think>"}]),
            "content",
            json!("Hm</think>Done."),
            "Hm",
        ),
        (
            json!([{"content": "[THINK]Hm[/THINK]"}]),
            "content",
            json!("[THINK]Hm[/THINK]Done."),
            "Hm",
        ),
    ] {
        let mut pieces = pieces.as_array().unwrap().clone();
        pieces.push(json!({"content": [{"type": "text", "text": "Done."}]}));
        let mut talk = Talk::start(PROVIDER, [deltas(pieces), say("Yes.")]).await;

        let reply = talk.reply().await;
        talk.tell("Sure?");
        talk.reply().await;

        assert_eq!(
            (&*reply.text, &*reply.reasoning),
            ("Done.", words),
            "{expected}"
        );
        assert_eq!(
            talk.model.requests()[1].body["messages"][2][field],
            expected
        );
    }
}

#[tokio::test]
async fn a_persons_words_never_follow_a_tools_and_every_reply_has_its_reasoning() {
    let script = [call("read", json!({})).thinking("Hm."), say("Done.")];
    let mut talk = Talk::start(PROVIDER, script).await;
    talk.reply().await;
    talk.tell("Use 2.");
    talk.reply().await;

    let sent = talk.model.requests()[1].body["messages"].clone();
    assert_eq!(sent[4]["reasoning_content"], "");
    assert_eq!(sent[5], json!({"role": "user", "content": "Use 2."}));
}

#[tokio::test]
async fn an_error_shows_the_words_of_the_server_behind_a_gateway() {
    let upstream = json!([{"error": {"message": "A signature is missing"}}]).to_string();
    let error = json!({"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": upstream}}});
    for turn in [
        raw(400, "application/json", error.to_string()),
        stream([error.clone()]),
    ] {
        let failure = Talk::start(PROVIDER, [turn]).await.failure().await;
        assert_mentions(
            &failure,
            &["Provider returned error: A signature is missing"],
        );
    }
}
