//! Chat Completions, as the many compatible servers speak it.

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fault::Fault;
use super::wire::{self, Fold, Options, count, fields, filled, list, paragraphs, text};
use super::{
    Message, ModelError, Prompt, Reply, Stop, Tokens, estimate, estimate::BYTES_PER_TOKEN, sent,
};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    sent::body(prompt, || head(options, prompt), items)
}

fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    // OpenAI's reasoning models refuse the old name, and Ollama reads no other.
    let is_openai = options.thinks && options.model.starts_with("gpt-");
    let limit = if is_openai {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    let mut body = json!({
        "model": options.model,
        limit: options.output_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({"type": "function", "function": tool}))
            .collect();
    }
    body["messages"] = json!([{"role": "system", "content": filled(prompt.system)}]);
    body
}

fn items(turn: &[Message], images: &[Image]) -> Vec<Value> {
    match turn {
        [Message::Assistant(reply)] => vec![replay(reply)],
        [Message::Results(results)] => (results.iter())
            .map(|result| (&result.id, filled(&result.output)))
            .map(|(id, output)| json!({"role": "tool", "tool_call_id": id, "content": output}))
            .collect(),
        // Many chat templates refuse two user messages in a row.
        _ => vec![wire::user(
            &paragraphs(turn.iter().filter_map(said)),
            "text",
            images,
            image,
        )],
    }
}

fn said(message: &Message) -> Option<&str> {
    if let Message::User(said) = message {
        Some(said)
    } else {
        None
    }
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": wire::data_url(image)}})
}

fn replay(reply: &Reply) -> Value {
    let sent = reply.native.first().unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": reply.text});
    if reply.calls.is_empty() {
        message["content"] = filled(&reply.text).into();
        return message;
    }
    // Servers that reason across tool calls need it back, under the name that they gave it.
    for name in REASONING_FIELDS
        .into_iter()
        .filter(|name| sent[name].is_string())
    {
        message[name] = sent[name].clone();
    }
    let calls = reply.calls.iter().enumerate().map(|(position, call)| {
        let sent = &sent["tool_calls"][position];
        let arguments = wire::replayed_arguments(call, &sent["function"]["arguments"]);
        let mut item = Value::Object(fields(sent));
        item["id"] = call.id.as_str().into();
        item["type"] = "function".into();
        item["function"] = json!({"name": call.name, "arguments": arguments});
        item
    });
    message["tool_calls"] = calls.collect();
    message
}

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

#[derive(Default)]
pub struct Stream {
    content: String,
    reasoning: String,
    reasoning_field: Option<&'static str>,
    refusal: String,
    calls: Vec<PartialCall>,
    finish_reason: String,
    tokens: Option<Tokens>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Where Gemini puts its signature.
    extra_content: Option<Value>,
}

impl Stream {
    /// Servers repeat or omit both `index` and `id`, so neither alone tells where a call starts.
    fn push_call(&mut self, piece: &Value) {
        let (index, id, mut name) = (
            piece["index"].as_u64(),
            text(&piece["id"]),
            text(&piece["function"]["name"]).to_owned(),
        );
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(raw) => raw.clone(),
            value => value.to_string(),
        };
        let at_index = |call: &PartialCall| index.is_none() || call.index == index;
        let earlier = (self
            .calls
            .iter()
            .rposition(|call| at_index(call) && !id.is_empty() && call.id == id))
        .or_else(|| self.calls.iter().rposition(at_index));
        let continued = earlier.filter(|&position| {
            let call = &self.calls[position];
            let differs = |new: &str, old: &str| !new.is_empty() && !old.is_empty() && new != old;
            let is_other =
                differs(&name, &call.name) || (!name.is_empty() && differs(id, &call.id));
            let starts_again = arguments.trim_start().starts_with('{')
                && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            if name.is_empty() {
                name.clone_from(&call.name);
            }
            !is_other && !starts_again
        });
        let position = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall {
                index,
                ..PartialCall::default()
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        call.name = name;
        call.arguments.push_str(&arguments);
        call.extra_content = call
            .extra_content
            .take()
            .or_else(|| piece.get("extra_content").cloned());
    }
}

impl Fold for Stream {
    fn push(&mut self, event: &Value) -> String {
        let (usage, choice) = (&event["usage"], &event["choices"][0]);
        if count(&usage["prompt_tokens"]) > 0 {
            self.tokens = Some(Tokens {
                input: count(&usage["prompt_tokens"]),
                cache_read: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                cache_write: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
                output: count(&usage["completion_tokens"]),
            });
        }
        if self.finish_reason.is_empty() {
            self.finish_reason = text(&choice["finish_reason"]).to_owned();
        }
        let delta = &choice["delta"];
        for piece in list(&delta["tool_calls"]) {
            self.push_call(piece);
        }
        // Some servers send the same reasoning under both names.
        let field = REASONING_FIELDS
            .into_iter()
            .find(|name| !text(&delta[name]).is_empty());
        let (reasoning, content) = (
            field.map_or("", |name| text(&delta[name])),
            text(&delta["content"]),
        );
        self.reasoning_field = self.reasoning_field.or(field);
        self.reasoning.push_str(reasoning);
        self.content.push_str(content);
        self.refusal.push_str(text(&delta["refusal"]));
        [reasoning, content].concat()
    }

    fn is_whole(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    fn finish(self) -> Result<Reply, Fault> {
        let stop = match self.finish_reason.as_str() {
            "length" => Stop::Truncated,
            "content_filter" => Stop::Refused,
            "error" | "abort" => {
                return Err(Fault::passing("The model server gave up on its reply."));
            }
            _ if !self.refusal.is_empty() => Stop::Refused,
            _ => Stop::Complete,
        };
        let sent_calls = self.calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let mut item = json!({"id": call.id, "type": "function", "function": function});
            if let Some(extra) = &call.extra_content {
                item["extra_content"] = extra.clone();
            }
            item
        });
        let mut sent = json!({"tool_calls": sent_calls.collect::<Value>()});
        if let Some(name) = self.reasoning_field {
            sent[name] = self.reasoning.as_str().into();
        }
        let (thought, said) = split_thinking(&self.content);
        Ok(Reply {
            text: paragraphs([said, &self.refusal].into_iter()),
            reasoning: paragraphs([&self.reasoning, thought].into_iter()),
            calls: (self.calls.into_iter())
                .map(|call| wire::call(&call.id, &call.name, &call.arguments.into()))
                .collect(),
            stop,
            tokens: self.tokens,
            native: vec![sent],
        })
    }
}

/// Parts leading `<think>` text from the answer. Some templates write the opening tag themselves.
fn split_thinking(content: &str) -> (&str, &str) {
    let parts = match content.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").or(Some((rest, ""))),
        None => content
            .split_once("\n</think>")
            .filter(|(thought, _)| !thought.contains("<think>")),
    };
    parts.map_or(("", content), |(thought, said)| {
        (thought.trim(), said.trim_start())
    })
}

/// Ollama drops what does not fit its context and answers anyway; only its count gives that away.
/// Tokenizers differ, so the estimate is low and the shortfall must be large.
pub fn check_nothing_dropped(
    prompt: Prompt<'_>,
    bytes: usize,
    reply: &Reply,
) -> Result<(), ModelError> {
    let Some(Tokens {
        input: read @ 1000..,
        ..
    }) = reply.tokens
    else {
        return Ok(());
    };
    // A request has no more letters than bytes, which mostly saves counting them.
    if read >= estimate::tokens(bytes) * 2 / 3 {
        return Ok(());
    }
    let letters = |text: &str| text.bytes().filter(u8::is_ascii_alphanumeric).count() as u64;
    let messages = prompt.messages.iter().map(|message| match message {
        Message::User(said) => letters(said),
        Message::Assistant(reply) => {
            let inputs = reply
                .calls
                .iter()
                .map(|call| letters(&wire::replayed_input(call).to_string()));
            letters(&reply.text) + inputs.sum::<u64>()
        }
        Message::Results(results) => results.iter().map(|result| letters(&result.output)).sum(),
    });
    let tools = prompt.tools.iter().map(|tool| letters(&tool.description));
    let sent = (letters(prompt.system) + messages.chain(tools).sum::<u64>()) / BYTES_PER_TOKEN;
    if read >= sent * 2 / 3 || sent - read <= 2000 {
        return Ok(());
    }
    Err(ModelError::Fatal(format!(
        "The model server read only {read} tokens of a prompt of at least {sent}, and silently dropped \
         the rest. Raise its context size (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more), \
         and set PULLWRIGHT_CONTEXT_TOKENS to the same number."
    )))
}
