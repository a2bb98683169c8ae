//! The words that scripts are written in.

use std::time::Duration;

use serde_json::Value;

/// What the model does with one request.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub(crate) text: String,
    pub(crate) thinking: Option<String>,
    /// Names, and arguments as they are sent.
    pub(crate) calls: Vec<(String, String)>,
    pub(crate) tokens: Option<(u64, u64)>,
    pub(crate) ending: Ending,
    pub(crate) indexing: Indexing,
    pub(crate) delay: Option<Duration>,
    pub(crate) pause: Option<Duration>,
    pub(crate) without_ids: bool,
    pub(crate) category: Option<&'static str>,
    pub(crate) fallback: Option<&'static str>,
    pub(crate) instead: Option<Instead>,
    pub(crate) headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Complete,
    CutOff,
    Refusal,
    Reason(&'static str),
    Overloaded,
    Disconnect,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Indexing {
    #[default]
    Counted,
    Same,
    Absent,
}

/// An answer that is no reply.
#[derive(Clone, Debug)]
pub(crate) enum Instead {
    Hang,
    Status(u16),
    SpendingCap,
    Raw {
        status: u16,
        content_type: &'static str,
        body: String,
    },
}

pub fn say(text: impl Into<String>) -> Turn {
    Turn::default().saying(text)
}

/// A JSON string as `input` is sent as it is: that is how to script arguments that are not JSON.
pub fn call(name: &str, input: Value) -> Turn {
    Turn::default().and_call(name, input)
}

/// Declines the task, with HTTP 200.
pub fn refusal() -> Turn {
    Turn::default().ending(Ending::Refusal)
}

/// Never answers.
pub fn hang() -> Turn {
    instead(Instead::Hang)
}

/// An HTTP error in the provider's shape.
pub fn status(status: u16) -> Turn {
    instead(Instead::Status(status))
}

pub fn rate_limited(seconds: u64) -> Turn {
    status(429).header("retry-after", seconds)
}

pub fn spending_cap() -> Turn {
    instead(Instead::SpendingCap)
}

/// Exactly this answer, whatever the protocol.
pub fn raw(status: u16, content_type: &'static str, body: impl Into<String>) -> Turn {
    instead(Instead::Raw {
        status,
        content_type,
        body: body.into(),
    })
}

fn instead(answer: Instead) -> Turn {
    Turn {
        instead: Some(answer),
        ..Turn::default()
    }
}

impl Turn {
    pub fn and_call(mut self, name: &str, input: Value) -> Self {
        self.calls.push((
            name.to_owned(),
            input
                .as_str()
                .map_or_else(|| input.to_string(), str::to_owned),
        ));
        self
    }

    pub fn saying(self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..self
        }
    }

    /// On Anthropic, empty thinking is sent as a redacted block.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        Self {
            thinking: Some(text.into()),
            ..self
        }
    }

    /// Messages: the category of a refusal.
    pub fn category(self, name: &'static str) -> Self {
        Self {
            category: Some(name),
            ..self
        }
    }

    /// Messages: the model begins a call and declines. Where the request allows it, `model` then plays this turn.
    pub fn by_fallback(self, model: &'static str) -> Self {
        Self {
            fallback: Some(model),
            ..self.category("cyber")
        }
    }

    /// The usage to report, instead of one token for four bytes.
    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self {
            tokens: Some((input, output)),
            ..self
        }
    }

    /// Waits this long before it answers at all.
    pub fn after(self, delay: Duration) -> Self {
        Self {
            delay: Some(delay),
            ..self
        }
    }

    /// Waits this long before each event.
    pub fn paced(self, pause: Duration) -> Self {
        Self {
            pause: Some(pause),
            ..self
        }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Hits the token limit halfway through the last call, or at the end where there is none.
    pub fn cut_off(mut self) -> Self {
        if let Some((_, arguments)) = self.calls.last_mut() {
            arguments.truncate(arguments.floor_char_boundary(arguments.len() / 2));
        }
        self.ending(Ending::CutOff)
    }

    /// Ends with this stop reason, in the protocol's own words.
    pub fn stop_reason(self, reason: &'static str) -> Self {
        self.ending(Ending::Reason(reason))
    }

    /// Streams the content, then an error event.
    pub fn then_overloaded(self) -> Self {
        self.ending(Ending::Overloaded)
    }

    /// Streams the content, then breaks the connection.
    pub fn then_disconnect(self) -> Self {
        self.ending(Ending::Disconnect)
    }

    /// Chat Completions: every call has index 0.
    pub fn same_index(self) -> Self {
        Self {
            indexing: Indexing::Same,
            ..self
        }
    }

    /// Chat Completions: calls have no index.
    pub fn no_index(self) -> Self {
        Self {
            indexing: Indexing::Absent,
            ..self
        }
    }

    /// Chat Completions: calls have no id.
    pub fn no_ids(self) -> Self {
        Self {
            without_ids: true,
            ..self
        }
    }

    fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}
