//! The message with which a conversation begins again. It retells the latest steps as text, so no
//! call can lose its result and no signature its history.

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, context};
use pullwright_protocol::PlanItem;
use pullwright_sandbox::cut::cut;
use serde::Serialize;

use crate::model::Message;

const TEMPLATE: &str = include_str!("../../prompts/restart.md");
const LATEST_STEPS: usize = 4;

/// What a new conversation takes over from the old one.
pub struct Restart<'a> {
    pub instructions: &'a [String],
    pub summary: &'a str,
    pub plan: &'a [PlanItem],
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
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        Ok(environment.render_str(TEMPLATE, values)?)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Reply, ToolCall, ToolResult};

    #[test]
    fn every_part_is_rendered() {
        let call = ToolCall {
            id: "1".into(),
            name: "read_file".into(),
            input: json!({"path": "a"}),
        };
        let result = ToolResult {
            id: "1".into(),
            output: "Hello.".into(),
            is_error: false,
            image: None,
        };
        let reply = Reply {
            calls: vec![call],
            ..Reply::default()
        };
        let restart = Restart {
            instructions: &["Fix it.".into()],
            summary: "Half done.",
            plan: &[("Look", true), ("Mend", false)].map(|(text, done)| PlanItem {
                text: text.into(),
                done,
            }),
            messages: &[Message::Assistant(reply), Message::Results(vec![result])],
            window: 100_000,
        };

        let text = restart.render().unwrap();

        for part in [
            "Fix it.",
            "Half done.",
            "- [x] Look\n- [ ] Mend\n",
            "read_file with {\"path\":\"a\"}, which returned:\nHello.",
        ] {
            assert!(text.contains(part), "{part:?} is not in: {text}");
        }
    }
}
