//! Notices the ways in which a model goes wrong. Each is corrected, a few times at most.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    Dialogue, Goal,
    model::{Family, Message, Reply, Stop, ToolCall, ToolResult},
    tools,
};

const MAX_BAD_REPLIES: u32 = 3;
const WARN_AT_REPEATS: u32 = 2;
const STOP_AT_REPEATS: u32 = 8;
const REMEMBERED_CALLS: usize = 8;

/// A reply that can be neither acted on nor taken for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadReply {
    Refused,
    Truncated,
    CallAsText,
    Empty,
}

impl BadReply {
    /// What is wrong with `reply`, if anything.
    pub fn find(reply: &Reply) -> Option<Self> {
        match reply.stop {
            Stop::Refused => Some(Self::Refused),
            Stop::Truncated => Some(Self::Truncated),
            Stop::Paused => None,
            Stop::Complete if !reply.calls.is_empty() => None,
            Stop::Complete if reply.text.trim().is_empty() => Some(Self::Empty),
            Stop::Complete if is_call_as_text(&reply.text) => Some(Self::CallAsText),
            Stop::Complete => None,
        }
    }

    /// The message that tells the model what to do instead.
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

    /// What the user is told when the run stops over it.
    fn cause(self, reply: &Reply) -> String {
        let cause = match self {
            Self::Refused => return reply.refusal(),
            Self::Truncated => {
                "The model's replies keep hitting its output token limit. Ask for a smaller change."
            }
            Self::CallAsText => {
                "The model keeps writing tool calls as text. Choose one that can call tools, or turn on its \
                 server's tool call parser."
            }
            Self::Empty => "The model keeps sending empty replies. Choose another model.",
        };
        cause.into()
    }
}

/// Whether `text` is a tool call in the markup of a common chat template, in JSON, or as code.
fn is_call_as_text(text: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let dialogue = Dialogue {
            questions_left: Some(1),
            plans_first: true,
        };
        let specs = [Goal::Change, Goal::Review]
            .into_iter()
            .flat_map(|goal| tools::specs(goal, dialogue, Family::Gpt));
        let names: Vec<String> = specs.map(|tool| tool.name).collect();
        let names = names.join("|");
        Regex::new(&format!(
            r#"(?xm-u) ^\s* <\|?/?(\w+:)?(tool_call|function_calls|python_tag) | \[TOOL_CALLS\]
             | (?u: < \s* [｜|]+ \s* (DSML|tool▁call) ) | <\|tool_calls?_ | to=functions\.({names})
             | ^\*\*\*\ Begin\ Patch
             | (<function=|<invoke\ name="|^\s*<) ({names}) [">]
             | "(name|tool|function)" \s*:\s* "({names})" \s*,\s* "(arguments|parameters|input|args)"
             | \A\s* (```\w*\s*)? ({names}) \s* [({{]"#
        ))
        .expect("the pattern is valid")
    });
    CALL.is_match(text)
}

/// The counts that tell when a model has stopped making progress.
#[derive(Default)]
pub struct Watchdog {
    /// Bad replies in a row.
    bad_replies: u32,
    /// Calls in a row that were made a moment before, with the same result. A cycle counts too.
    repeats: u32,
    /// Hashes of the latest calls with their results, the newest first.
    recent: VecDeque<u64>,
    hasher: RandomState,
}

impl Watchdog {
    /// Counts a bad reply. Returns the reason to stop, once corrections have not helped.
    pub fn count_bad_reply(&mut self, bad: BadReply, reply: &Reply) -> Option<String> {
        self.bad_replies += 1;
        if bad == BadReply::Refused || self.bad_replies > MAX_BAD_REPLIES {
            return Some(bad.cause(reply));
        }
        None
    }

    /// Counts a call, and adds a warning to a result that is one repeat too many.
    pub fn count_call(&mut self, call: &ToolCall, result: &mut ToolResult) {
        let step = self
            .hasher
            .hash_one((&call.name, call.input.to_string(), &result.output));
        self.bad_replies = 0;
        if self.recent.contains(&step) {
            self.repeats += 1;
        } else {
            self.repeats = 0;
        }
        self.recent.push_front(step);
        self.recent.truncate(REMEMBERED_CALLS);
        if self.repeats >= WARN_AT_REPEATS {
            result.output += include_str!("../../prompts/repeating.md");
        }
    }

    /// The reason to stop, once warnings about repeats have not helped.
    pub fn stuck(&self) -> Option<String> {
        if self.repeats < STOP_AT_REPEATS {
            return None;
        }
        Some(
            "The model kept repeating the same calls with the same results. Give it more to go on."
                .into(),
        )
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
            "Next the test.\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"edit_file\">",
            "Now:<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file",
            "Now <|tool_calls_section_begin|>",
            "<minimax:tool_call>",
            "<|channel|>commentary to=functions.read_file",
            "*** Begin Patch\n*** Update File: a",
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
