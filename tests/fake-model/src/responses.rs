//! OpenAI's Responses protocol, for clients that store nothing.

use serde_json::{Value, json};

use crate::Request;
use crate::request::{Step, Verdict, content, list, require, text};
use crate::server::{Reply, pieces};
use crate::turn::Ending;

pub fn read(request: &mut Request) -> Verdict {
    let body = request.body.clone();
    request.system = text(&body["instructions"]).into();
    for tool in list(&body["tools"]) {
        require(
            tool["type"] == "function",
            "Missing required parameter: 'tools[].type'",
        )?;
        request.add_tool(&tool["name"], &tool["parameters"])?;
    }
    let items = list(&body["input"]);
    for (position, item) in items.iter().enumerate() {
        let id = text(&item["call_id"]).to_owned();
        for part in list(&item["content"]).iter().chain(list(&item["output"])) {
            match (text(&item["role"]), text(&part["type"])) {
                ("user" | "", "input_image") => request.add_image_url(&part["image_url"])?,
                ("user", kind) => {
                    require(kind == "input_text", &format!("Invalid value: '{kind}'"))?
                }
                (_, kind) => require(
                    kind != "input_image",
                    "Only a user or a tool may send an image",
                )?,
            }
        }
        let step = match (
            item["type"].as_str().unwrap_or("message"),
            text(&item["role"]),
        ) {
            ("message", _) if content(&item["content"]).is_empty() => {
                return Err(format!(
                    "Missing required parameter: 'input[{position}].content'"
                ));
            }
            ("message", "user") => Step::User(content(&item["content"])),
            ("additional_tools", _) | ("message", "developer") => {
                request.system += &content(&item["content"]);
                continue;
            }
            ("custom_tool_call", _) => Step::Call { id },
            ("custom_tool_call_output" | "function_call_output", _)
                if !item["output"].is_null() =>
            {
                Step::Result {
                    id,
                    output: content(&item["output"]),
                }
            }
            ("message", "assistant") => Step::Said,
            ("function_call", _) if item["arguments"].is_string() => Step::Call { id },
            ("reasoning", _) => {
                let is_valid = item["encrypted_content"]
                    == request.signature(position, &content(&item["summary"]));
                require(is_valid, "The encrypted content could not be verified")?;
                let is_followed = items
                    .get(position + 1)
                    .is_some_and(|next| next["id"].is_string());
                require(
                    is_followed,
                    "Item of type 'reasoning' was provided without its required following item",
                )?;
                Step::Thought
            }
            _ => return Err(format!("Invalid value: 'input[{position}]'")),
        };
        request.steps.push(step);
    }
    require(body["store"] == false, "store: this server keeps nothing")?;
    require(
        body.get("max_tokens").is_none(),
        "Unknown parameter: 'max_tokens'",
    )
}

pub fn events(reply: &Reply) -> Vec<Value> {
    let turn = reply.turn;
    let number = reply.number;
    let message = |part| json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "phase": "commentary", "content": [part]});
    let mut items = Vec::new();
    if turn.thinking.is_some() {
        let thinking = reply.shown_thinking;
        let item = json!({
            "type": "reasoning", "id": format!("rs_{number}"), "encrypted_content": reply.signature,
            "summary": [{"type": "summary_text", "text": thinking}],
        });
        items.push((item, "response.reasoning_summary_text.delta", thinking));
    }
    if !turn.text.is_empty() {
        let part = json!({"type": "output_text", "text": turn.text, "annotations": []});
        items.push((message(part), "response.output_text.delta", &turn.text));
    }
    if turn.ending == Ending::Refusal {
        let words = "I can't help with that.";
        items.push((
            message(json!({"type": "refusal", "refusal": words})),
            "response.refusal.delta",
            words,
        ));
    }
    for (position, (name, arguments)) in turn.calls.iter().enumerate() {
        // Codex reaches its tools through `exec`, which takes JavaScript.
        let (kind, field) = if name == "exec" {
            ("custom_tool_call", "input")
        } else {
            ("function_call", "arguments")
        };
        let item = json!({
            "type": kind, "id": format!("fc_{number}_{position}"),
            "call_id": format!("call_{number}_{position}"), "name": name, field: arguments,
        });
        items.push((item, "response.function_call_arguments.delta", arguments));
    }

    let mut response = json!({"id": format!("resp_{number}"), "error": null, "output": []});
    let mut events = vec![json!({"type": "response.created", "response": response})];
    for (index, (item, delta, whole)) in items.iter().enumerate() {
        let start = json!({"type": item["type"], "id": item["id"]});
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": start}),
        );
        events.extend(
            pieces(whole)
                .iter()
                .map(|piece| json!({"type": delta, "output_index": index, "delta": piece})),
        );
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let (status, reason) = match turn.ending {
        Ending::Complete | Ending::Refusal => ("completed", None),
        Ending::CutOff => ("incomplete", Some("max_output_tokens")),
        Ending::Reason(reason) => ("incomplete", Some(reason)),
        Ending::Overloaded => {
            response["error"] = json!({"code": "server_is_overloaded", "message": "Overloaded"});
            ("failed", None)
        }
        Ending::Disconnect => return events,
    };
    response["status"] = status.into();
    response["incomplete_details"] = reason.map(|reason| json!({"reason": reason})).into();
    response["output"] = items.into_iter().map(|(item, ..)| item).collect();
    response["usage"] = json!({"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens, "total_tokens": reply.input_tokens.saturating_add(reply.output_tokens)});
    response["usage"]["input_tokens_details"] = json!({"cached_tokens": reply.cached.read});
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events
}
