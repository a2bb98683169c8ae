//! The ways in which a model goes wrong. Each is corrected, a few times at most.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    Goal,
    model::{Message, Reply, Stop, ToolCall, ToolResult},
    tools,
};

const MAX_SLIPS: u32 = 3;
const WARN_AT_REPEATS: u32 = 2;
const STOP_AT_REPEATS: u32 = 8;
const REMEMBERED_CALLS: usize = 8;

/// A reply that can be neither acted on nor taken for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slip {
    Refused,
    Truncated,
    CallAsText,
    Empty,
}

impl Slip {
    pub fn find(reply: &Reply) -> Option<Self> {
        match reply.stop {
            Stop::Refused => Some(Self::Refused),
            Stop::Truncated => Some(Self::Truncated),
            Stop::Paused => None,
            Stop::Complete if !reply.calls.is_empty() => None,
            Stop::Complete if reply.text.trim().is_empty() => Some(Self::Empty),
            Stop::Complete => is_call_as_text(&reply.text).then_some(Self::CallAsText),
        }
    }

    pub fn correction(self, reply: &Reply) -> Message {
        let text = match self {
            Self::Truncated => include_str!("../../prompts/truncated.md"),
            Self::Refused | Self::CallAsText | Self::Empty => {
                include_str!("../../prompts/no-call.md")
            }
        };
        if reply.calls.is_empty() {
            Message::User(text.into())
        } else {
            tools::not_run(&reply.calls, text)
        }
    }

    fn cause(self) -> &'static str {
        match self {
            Self::Refused => {
                "The model refused to go on. Reword the task, or choose another model."
            }
            Self::Truncated => {
                "The model's replies keep hitting its output token limit. Ask for a smaller change."
            }
            Self::CallAsText => {
                "The model keeps writing tool calls as text. Choose one that can call tools, or turn on its \
                 server's tool call parser."
            }
            Self::Empty => "The model keeps sending empty replies. Choose another model.",
        }
    }
}

/// The markup of the common chat templates, a call as JSON, or one as code.
fn is_call_as_text(text: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let specs = [Goal::Change, Goal::Review]
            .into_iter()
            .flat_map(tools::specs);
        let names = Vec::from_iter(specs.map(|tool| tool.name.as_str())).join("|");
        Regex::new(&format!(
            r#"(?xm-u) ^\s* <\|?/?(tool_call|function_calls|python_tag) | \[TOOL_CALLS\]
             | (<function=|<invoke\ name="|^\s*<) ({names}) [">]
             | "(name|tool|function)" \s*:\s* "({names})" \s*,\s* "(arguments|parameters|input|args)"
             | \A\s* (```\w*\s*)? ({names}) \s* [({{]"#
        ))
        .expect("the pattern is valid")
    });
    CALL.is_match(text)
}

#[derive(Default)]
pub struct Faults {
    /// In a row.
    slips: u32,
    /// Calls in a row that were made a moment before, with the same result. A cycle counts too.
    repeats: u32,
    recent: VecDeque<u64>,
    hasher: RandomState,
}

impl Faults {
    /// Returns the reason to stop, once corrections have not helped.
    pub fn slipped(&mut self, slip: Slip) -> Option<String> {
        self.slips += 1;
        (slip == Slip::Refused || self.slips > MAX_SLIPS).then(|| slip.cause().into())
    }

    /// Adds a warning to a result that is one repeat too many.
    pub fn watch(&mut self, call: &ToolCall, result: &mut ToolResult) {
        let step = self
            .hasher
            .hash_one((&call.name, call.input.to_string(), &result.output));
        self.slips = 0;
        self.repeats = if self.recent.contains(&step) {
            self.repeats + 1
        } else {
            0
        };
        self.recent.push_front(step);
        self.recent.truncate(REMEMBERED_CALLS);
        if self.repeats >= WARN_AT_REPEATS {
            result.output += include_str!("../../prompts/repeating.md");
        }
    }

    pub fn stuck(&self) -> Option<String> {
        let cause =
            "The model kept repeating the same calls with the same results. Give it more to go on.";
        (self.repeats >= STOP_AT_REPEATS).then(|| cause.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_written_as_text_are_told_from_answers() {
        for call in [
            "<tool_call>\n{\"name\": \"x\"}\n</tool_call>",
            "I will look.\n```json\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}\n```",
            "submit_review({\"summary\": \"Fine.\"})",
            "[TOOL_CALLS]read_file{}",
            "Next: <function=run_command><parameter=command>ls",
            "<read_file>\n<path>a</path>",
            "```python\nread_file(path=\"a\")\n```",
        ] {
            assert!(is_call_as_text(call), "{call}");
        }
        for answer in [
            "The form calls `submit(data)` twice.",
            "Use {\"name\": \"submit\"} as the id.",
            "Fixed.",
        ] {
            assert!(!is_call_as_text(answer), "{answer}");
        }
    }
}
