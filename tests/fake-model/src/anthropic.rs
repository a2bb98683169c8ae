//! Anthropic's Messages protocol.

use serde_json::{Value, json};

use crate::Request;
use crate::cache::Cached;
use crate::request::{Step, Verdict, content, list, require, text};
use crate::server::{Reply, pieces};
use crate::turn::Ending;

pub fn read(request: &mut Request) -> Verdict {
    let body = request.body.clone();
    request.system = content(&body["system"]);
    for tool in list(&body["tools"]) {
        request.add_tool(&tool["name"], &tool["input_schema"])?;
    }
    let messages = list(&body["messages"]);
    for (position, message) in messages.iter().enumerate() {
        read_message(request, position, message)
            .map_err(|complaint| format!("messages.{position}: {complaint}"))?;
    }
    require(
        body["max_tokens"].as_u64() > Some(0),
        "max_tokens: Field required",
    )?;
    for name in ["temperature", "top_p", "top_k"] {
        require(
            body.get(name).is_none(),
            &format!("{name}: Extra inputs are not permitted"),
        )?;
    }
    if let Some(thinking) = body.get("thinking") {
        let is_old = text(&body["model"]).contains("-4-5");
        require(
            (thinking["type"] == "adaptive") != is_old,
            "thinking.type: not supported for this model",
        )?;
    }
    require(
        request.raw.matches(r#""cache_control":"#).count() <= 4,
        "A maximum of 4 cache_control blocks",
    )?;
    let is_prefill = messages
        .last()
        .is_some_and(|last| last["role"] == "assistant")
        && !request.follows_pause;
    require(
        !is_prefill,
        "This model does not support assistant message prefill",
    )
}

fn read_message(request: &mut Request, position: usize, message: &Value) -> Verdict {
    let plain = [json!({"type": "text", "text": message["content"]})];
    let blocks = if message["content"].is_string() {
        &plain
    } else {
        list(&message["content"])
    };
    let last = blocks
        .last()
        .ok_or("all messages must have non-empty content")?;
    require(
        !text(&last["type"]).ends_with("thinking"),
        "the final block cannot be `thinking`",
    )?;
    for block in blocks {
        let step = match (text(&message["role"]), text(&block["type"])) {
            (_, "text") if text(&block["text"]).trim().is_empty() => {
                return Err("text content blocks must contain non-whitespace text".into());
            }
            ("user", "text") => Step::User(text(&block["text"]).into()),
            ("user", "image") => {
                request.add_image_block(block)?;
                continue;
            }
            ("user", "tool_result") => {
                let mut images = list(&block["content"])
                    .iter()
                    .filter(|part| part["type"] == "image");
                images.try_for_each(|image| request.add_image_block(image))?;
                let output = content(&block["content"]);
                require(
                    block["is_error"] != true || !output.is_empty(),
                    "content cannot be empty if is_error",
                )?;
                Step::Result {
                    id: text(&block["tool_use_id"]).into(),
                    output,
                }
            }
            ("system", _) | ("assistant", "fallback") => continue,
            ("assistant", "text") => Step::Said,
            ("assistant", "tool_use") => {
                require(
                    block["input"].is_object(),
                    "tool_use.input: Input should be a valid dictionary",
                )?;
                Step::Call {
                    id: text(&block["id"]).into(),
                }
            }
            ("assistant", kind @ ("thinking" | "redacted_thinking")) => {
                let signature = &block[if kind == "thinking" {
                    "signature"
                } else {
                    "data"
                }];
                let is_valid = *signature == request.signature(position, text(&block["thinking"]));
                require(
                    is_valid,
                    "invalid signature, or bound to a different conversation",
                )?;
                Step::Thought
            }
            (role, kind) => return Err(format!("unexpected `{kind}` block for role `{role}`")),
        };
        request.steps.push(step);
    }
    Ok(())
}

pub fn events(reply: &Reply) -> Vec<Value> {
    let turn = reply.turn;
    let deltas = |kind: &str, field: &str, whole: &str| -> Vec<Value> {
        pieces(whole)
            .into_iter()
            .map(|piece| json!({"type": kind, field: piece}))
            .collect()
    };
    let mut blocks = Vec::new();
    if let Some(model) = turn.fallback {
        let declined =
            json!({"type": "tool_use", "id": "toolu_declined", "name": "run_command", "input": {}});
        let trigger = json!({"type": "refusal", "category": turn.category});
        let handover = json!({"type": "fallback", "from": {"model": reply.model}, "to": {"model": model}, "trigger": trigger});
        blocks.extend([(declined, vec![]), (handover, vec![])]);
    }
    match turn.thinking.as_deref() {
        Some("") => blocks.push((
            json!({"type": "redacted_thinking", "data": reply.signature}),
            vec![],
        )),
        Some(_) => {
            let mut deltas = deltas("thinking_delta", "thinking", reply.shown_thinking);
            deltas.push(json!({"type": "signature_delta", "signature": reply.signature}));
            blocks.push((
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                deltas,
            ));
        }
        None => {}
    }
    if !turn.text.is_empty() {
        blocks.push((
            json!({"type": "text", "text": ""}),
            deltas("text_delta", "text", &turn.text),
        ));
    }
    for (position, (name, arguments)) in turn.calls.iter().enumerate() {
        let id = format!("toolu_{}_{position}", reply.number);
        let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }

    let Cached { read, written } = reply.cached;
    let usage = json!({
        "input_tokens": reply.input_tokens.saturating_sub(read + written), "output_tokens": 1,
        "cache_read_input_tokens": (read > 0).then_some(read), "cache_creation_input_tokens": written,
    });
    let message = json!({"id": format!("msg_{}", reply.number), "type": "message", "model": reply.model, "role": "assistant", "content": [], "usage": usage});
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "ping"}),
    ];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match turn.ending {
        Ending::Complete if turn.calls.is_empty() => "end_turn",
        Ending::Complete => "tool_use",
        Ending::CutOff => "max_tokens",
        Ending::Refusal => "refusal",
        Ending::Reason(reason) => reason,
        Ending::Overloaded => return [events, vec![error(529, "Overloaded")]].concat(),
        Ending::Disconnect => return events,
    };
    let mut usage = json!({"input_tokens": null, "output_tokens": reply.output_tokens});
    if let Some(model) = turn.fallback {
        let used = |kind, model| json!({"type": kind, "model": model, "input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens});
        usage["iterations"] = json!([
            used("message", &*reply.model),
            used("fallback_message", model)
        ]);
    }
    let mut delta = json!({"stop_reason": reason});
    if turn.ending == Ending::Refusal {
        delta["stop_details"] = json!({"type": "refusal", "category": turn.category});
    }
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

pub fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        409 => "conflict_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_0"})
}
