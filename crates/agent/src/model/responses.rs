//! OpenAI's Responses protocol, with nothing stored at the provider.

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Value, json};

use super::fault::Fault;
use super::wire::{self, Fold, Options, count, fields, filled, list, paragraphs, text};
use super::{Message, Prompt, Reply, Stop, Tokens, ToolCall, sent};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    sent::body(
        prompt,
        || head(options, prompt),
        |turn, images| wire::illustrated(turn, images).flat_map(items).collect(),
    )
}

fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let mut body = json!({
        "model": options.model,
        "max_output_tokens": options.output_tokens,
        "stream": true,
        "store": false,
        "instructions": prompt.system,
    });
    if options.thinks {
        // Some models do not reason unless asked, and older deployments withhold the encrypted form.
        body["reasoning"] = json!({"effort": "medium"});
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            // Strict mode would make every optional argument a required one.
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body["input"] = json!([]);
    body
}

fn items((message, images): (&Message, &[Image])) -> Vec<Value> {
    match message {
        Message::User(said) => vec![wire::user(said, "input_text", images, image)],
        Message::Assistant(reply) if reply.text.trim().is_empty() && reply.calls.is_empty() => vec![],
        Message::Assistant(reply) => replay(reply),
        Message::Results(results) => (results.iter())
            .map(|result| (&result.id, filled(&result.output)))
            .map(|(id, output)| json!({"type": "function_call_output", "call_id": id, "output": output}))
            .collect(),
    }
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": wire::data_url(image), "detail": "auto"})
}

fn replay(reply: &Reply) -> Vec<Value> {
    let mut calls = reply.calls.iter();
    let mut items: Vec<Value> = (reply.native.iter())
        .filter_map(|item| match text(&item["type"]) {
            "function_call" => calls.next().map(|call| function_call(call, item)),
            _ => Some(item.clone()),
        })
        .collect();
    // Reasoning is refused without the item that it led to.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    if !items.is_empty() && !items.iter().any(is_bare_reasoning) {
        return items;
    }
    let said = (!reply.text.trim().is_empty())
        .then(|| json!({"role": "assistant", "content": reply.text}));
    said.into_iter()
        .chain(
            reply
                .calls
                .iter()
                .map(|call| function_call(call, &Value::Null)),
        )
        .collect()
}

/// Only an id, which the provider cannot look up. The items after it are tied to it by their own ids.
fn is_bare_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
        && item["encrypted_content"].is_null()
        && list(&item["content"]).is_empty()
}

fn function_call(call: &ToolCall, sent: &Value) -> Value {
    let mut item = Value::Object(fields(sent));
    item["type"] = "function_call".into();
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    item["arguments"] = wire::replayed_arguments(call, &sent["arguments"]);
    item
}

#[derive(Default)]
pub struct Stream {
    items: Vec<Value>,
    ending: Option<Value>,
}

impl Fold for Stream {
    fn push(&mut self, event: &Value) -> String {
        match text(&event["type"]) {
            "response.output_text.delta"
            | "response.reasoning_text.delta"
            | "response.reasoning_summary_text.delta" => return text(&event["delta"]).to_owned(),
            "response.output_item.done" if event["item"].is_object() => {
                self.items.push(event["item"].clone())
            }
            "response.completed" | "response.incomplete" => self.ending = Some(event.clone()),
            _ => {}
        }
        String::new()
    }

    fn is_whole(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self) -> Result<Reply, Fault> {
        let ending = self.ending.unwrap_or_default();
        let (response, mut native) = (&ending["response"], self.items);
        // An item that was cut off may have had no event of its own.
        native.extend(list(&response["output"]).iter().skip(native.len()).cloned());
        let of_type = |kind| native.iter().filter(move |item| item["type"] == kind);
        let parts = |kind| {
            of_type(kind)
                .flat_map(|item| list(&item["summary"]).iter().chain(list(&item["content"])))
        };
        let stop = match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Stop::Refused,
            _ if parts("message").any(|part| part["type"] == "refusal") => Stop::Refused,
            "" if ending["type"] == "response.completed" => Stop::Complete,
            _ => Stop::Truncated,
        };
        let usage = &response["usage"];
        Ok(Reply {
            text: paragraphs(
                parts("message").flat_map(|part| [text(&part["text"]), text(&part["refusal"])]),
            ),
            reasoning: paragraphs(parts("reasoning").map(|part| text(&part["text"]))),
            calls: of_type("function_call")
                .map(|item| {
                    wire::call(
                        text(&item["call_id"]),
                        text(&item["name"]),
                        &item["arguments"],
                    )
                })
                .collect(),
            stop,
            tokens: usage.is_object().then(|| Tokens {
                input: count(&usage["input_tokens"]),
                cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
                cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
                output: count(&usage["output_tokens"]),
            }),
            native,
        })
    }
}
