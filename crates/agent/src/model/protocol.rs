//! The three protocols that providers speak.

use hyper::body::Bytes;

use super::wire::{Options, ReplyBuilder};
use super::{Prompt, Provider, anthropic, chat, responses};

/// A format for requests and streamed replies.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Messages,
    Responses,
    ChatCompletions,
}

impl Protocol {
    pub fn of(provider: Provider) -> Self {
        match provider {
            Provider::Anthropic | Provider::Claude => Self::Messages,
            Provider::Openai | Provider::Codex => Self::Responses,
            Provider::OpenaiCompatible => Self::ChatCompletions,
        }
    }

    /// The route for a reply, under `/v1`.
    pub fn route(self) -> &'static str {
        match self {
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::ChatCompletions => "chat/completions",
        }
    }

    /// The body of the request for a reply to `prompt`.
    pub fn request(self, options: &Options, prompt: Prompt<'_>) -> Bytes {
        match self {
            Self::Messages => anthropic::request(options, prompt),
            Self::Responses => responses::request(options, prompt),
            Self::ChatCompletions => chat::request(options, prompt),
        }
    }

    pub fn reply_builder(self) -> Box<dyn ReplyBuilder> {
        match self {
            Self::Messages => Box::new(anthropic::Builder::default()),
            Self::Responses => Box::new(responses::Builder::default()),
            Self::ChatCompletions => Box::new(chat::Builder::default()),
        }
    }
}
