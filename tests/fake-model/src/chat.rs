//! Chat Completions, as strict as the stricter compatible servers.

use serde_json::{Value, json};

use crate::Request;
use crate::request::{Step, Verdict, content, list, require, text};
use crate::server::{Reply, pieces};
use crate::turn::{Ending, Indexing};

pub fn read(request: &mut Request) -> Verdict {
    let body = request.body.clone();
    for tool in list(&body["tools"]) {
        require(
            tool["type"] == "function",
            "Missing required parameter: 'tools[].type'",
        )?;
        request.add_tool(&tool["function"]["name"], &tool["function"]["parameters"])?;
    }
    let mut last_role = "";
    for message in list(&body["messages"]) {
        let role = text(&message["role"]);
        let said = content(&message["content"]);
        let calls = list(&message["tool_calls"]);
        require(
            !said.is_empty() || !calls.is_empty(),
            "a message must have content or tool_calls",
        )?;
        require(
            message["tool_calls"] != json!([]),
            "Invalid 'tool_calls': empty array",
        )?;
        require(
            role != last_role || role == "tool",
            "Conversation roles must alternate",
        )?;
        require(
            (last_role, role) != ("tool", "user"),
            "Unexpected role 'user' after role 'tool'",
        )?;
        for part in list(&message["content"]) {
            match (role, text(&part["type"])) {
                (_, "text") | ("assistant", "thinking") => {}
                ("user", "image_url") => request.add_image_url(&part["image_url"]["url"])?,
                (_, kind) => return Err(format!("Invalid part '{kind}' for role '{role}'")),
            }
        }
        match role {
            "system" if last_role.is_empty() => request.system = said,
            "user" => request.steps.push(Step::User(said)),
            "assistant" => request.steps.push(Step::Said),
            "tool" => request.steps.push(Step::Result {
                id: text(&message["tool_call_id"]).into(),
                output: said,
            }),
            _ => return Err(format!("Unexpected role '{role}'")),
        }
        for call in calls {
            let arguments: Value =
                serde_json::from_str(text(&call["function"]["arguments"])).unwrap_or_default();
            require(
                call["type"] == "function" && arguments.is_object(),
                "invalid tool call arguments",
            )?;
            request.steps.push(Step::Call {
                id: text(&call["id"]).into(),
            });
        }
        last_role = role;
    }
    require(
        last_role != "assistant",
        "Expected the last role to be user or tool",
    )
}

pub fn events(reply: &Reply, include_usage: bool) -> Vec<Value> {
    let turn = reply.turn;
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let thinking = pieces(turn.thinking.as_deref().unwrap_or_default());
    deltas.extend(
        thinking
            .iter()
            .map(|piece| json!({"reasoning_content": piece})),
    );
    deltas.extend(
        pieces(&turn.text)
            .iter()
            .map(|piece| json!({"content": piece})),
    );
    for (position, (name, arguments)) in turn.calls.iter().enumerate() {
        let mut start = json!({"type": "function", "function": {"name": name, "arguments": ""}});
        if !turn.without_ids {
            start["id"] = format!("call_{}_{position}", reply.number).into();
        }
        let rest = pieces(arguments)
            .into_iter()
            .map(|piece| json!({"function": {"arguments": piece}}));
        for mut piece in [start].into_iter().chain(rest) {
            match turn.indexing {
                Indexing::Counted => piece["index"] = position.into(),
                Indexing::Same => piece["index"] = 0.into(),
                Indexing::Absent => {}
            }
            deltas.push(json!({"tool_calls": [piece]}));
        }
    }

    let chunk = |delta, reason: Option<&str>| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    let mut events: Vec<Value> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    let reason = match turn.ending {
        Ending::Complete if turn.calls.is_empty() => "stop",
        Ending::Complete => "tool_calls",
        Ending::CutOff => "length",
        Ending::Refusal => "content_filter",
        Ending::Reason(reason) => reason,
        Ending::Overloaded => return [events, vec![error(503, "", "Overloaded")]].concat(),
        Ending::Disconnect => return events,
    };
    events.push(chunk(json!({}), Some(reason)));
    if include_usage {
        let usage = json!({
            "prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached.read},
        });
        events.push(json!({"object": "chat.completion.chunk", "choices": [], "usage": usage}));
    }
    events.push("[DONE]".into());
    events
}

pub fn error(status: u16, code: &str, message: &str) -> Value {
    let kind = match status {
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    let code = if code.is_empty() { None } else { Some(code) };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}
