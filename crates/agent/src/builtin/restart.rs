//! The message with which a conversation begins again. It retells the latest steps as text, so no
//! call can lose its result and no signature its history.

use anyhow::Result;
use minijinja::{Environment, context};
use pullwright_sandbox::cut::cut;
use serde::Serialize;
use serde_json::Value;

use crate::model::Message;

const TEMPLATE: &str = include_str!("../../prompts/restart.md");
const LATEST_STEPS: usize = 4;

/// What a new conversation takes over from the old one.
pub struct Restart<'a> {
    pub instructions: &'a [String],
    pub summary: &'a str,
    /// The items of the model's latest plan, as it sent them.
    pub plan: &'a Value,
    pub messages: &'a [Message],
    /// The model's context window, in tokens.
    pub window: u64,
}

/// A tool call and its result, cut to size.
#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    input: String,
    output: String,
}

impl Restart<'_> {
    pub fn render(&self) -> Result<String> {
        let values = context! {
            instructions => self.instructions,
            summary => self.summary,
            plan => self.plan,
            steps => self.latest_steps(),
        };
        Ok(Environment::new().render_str(TEMPLATE, values)?)
    }

    fn latest_steps(&self) -> Vec<Step<'_>> {
        let mut answered = Vec::new();
        for pair in self.messages.windows(2) {
            if let [Message::Assistant(reply), Message::Results(results)] = pair {
                answered.extend(reply.calls.iter().zip(results));
            }
        }
        let older = answered.len().saturating_sub(LATEST_STEPS);
        let max_bytes = (self.window / 16).min(4000) as usize;
        let mut steps = Vec::new();
        for (call, result) in &answered[older..] {
            steps.push(Step {
                name: &call.name,
                input: cut(&call.input.to_string(), max_bytes),
                output: cut(&result.output, max_bytes),
            });
        }
        steps
    }
}
