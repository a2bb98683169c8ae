//! The tools that each goal offers.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::{Goal, model::ToolSpec};

#[derive(Deserialize)]
struct Definitions {
    tool: Vec<ToolSpec>,
    replies: Value,
    review: ToolSpec,
}

pub fn specs(goal: Goal) -> &'static [ToolSpec] {
    static SPECS: LazyLock<[Vec<ToolSpec>; 3]> = LazyLock::new(|| {
        let text = concat!(
            include_str!("../../prompts/tools.toml"),
            include_str!("../../prompts/goals.toml")
        );
        let Definitions {
            tool: change,
            replies,
            review,
        } = toml::from_str(text).expect("the bundled tools are valid");
        let (submit, common) = change.split_last().expect("`submit` comes last");
        let mut replying = submit.clone();
        replying.parameters["properties"]["replies"] = replies;
        let (follow_up, review) = ([common, &[replying]].concat(), [common, &[review]].concat());
        [change, follow_up, review]
    });
    let [change, follow_up, review] = &*SPECS;
    match goal {
        Goal::Change => change,
        Goal::FollowUp => follow_up,
        Goal::Review => review,
    }
}
