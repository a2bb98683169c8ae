//! The tools that each goal offers.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Dialogue, Goal,
    model::{Family, ToolSpec},
};

const DEFINITIONS: &str = concat!(
    include_str!("../../prompts/tools.toml"),
    include_str!("../../prompts/goals.toml")
);

/// The content of [`DEFINITIONS`].
#[derive(Deserialize)]
struct Definitions {
    /// The tools for a change. `submit` comes last.
    tool: Vec<ToolSpec>,
    /// The schema of the argument that `submit` gains in a follow-up.
    replies: Value,
    /// The tool that replaces `submit` in a review.
    review: ToolSpec,
    /// The tool that GPT models have too.
    patch: ToolSpec,
    ask: ToolSpec,
    plan: ToolSpec,
}

/// Our own tools for `goal`, and for a model of `family`.
pub fn specs(goal: Goal, dialogue: Dialogue, family: Family) -> Vec<ToolSpec> {
    static ALL: LazyLock<Definitions> =
        LazyLock::new(|| toml::from_str(DEFINITIONS).expect("the bundled tools are valid"));
    let mut tools = ALL.tool.clone();
    let submit = tools.last_mut().expect("`submit` comes last");
    match goal {
        Goal::Change | Goal::Plan => {}
        Goal::FollowUp => submit.parameters["properties"]["replies"] = ALL.replies.clone(),
        Goal::Review => *submit = ALL.review.clone(),
    }
    if dialogue.questions_left.is_some() {
        tools.push(ALL.ask.clone());
    }
    if dialogue.plans_first {
        tools.push(ALL.plan.clone());
    }
    if family == Family::Gpt {
        tools.push(ALL.patch.clone());
    }
    tools
}
