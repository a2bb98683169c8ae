//! The tools that each goal offers.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::{Goal, model::ToolSpec};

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
}

/// Our own tools for `goal`.
pub fn specs(goal: Goal) -> &'static [ToolSpec] {
    static CHANGE: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| load(Goal::Change));
    static FOLLOW_UP: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| load(Goal::FollowUp));
    static REVIEW: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| load(Goal::Review));
    match goal {
        Goal::Change => &CHANGE,
        Goal::FollowUp => &FOLLOW_UP,
        Goal::Review => &REVIEW,
    }
}

fn load(goal: Goal) -> Vec<ToolSpec> {
    let definitions: Definitions =
        toml::from_str(DEFINITIONS).expect("the bundled tools are valid");
    let mut tools = definitions.tool;
    let submit = tools.last_mut().expect("`submit` comes last");
    match goal {
        Goal::Change => {}
        Goal::FollowUp => submit.parameters["properties"]["replies"] = definitions.replies,
        Goal::Review => *submit = definitions.review,
    }
    tools
}
