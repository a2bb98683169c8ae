//! What a repository's rulesets demand of a run's commit. It is stored with the run's base.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// The rules that a run's commit must meet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Demands {
    /// How to name a new branch, where the usual name cannot be pushed.
    pub branch: Option<BranchForm>,
    pub message: Vec<TextRule>,
    pub signature: bool,
}

/// A new branch's name, less the time that makes it unique.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchForm {
    pub before: String,
    pub after: String,
}

impl BranchForm {
    pub fn at(&self, time: i64) -> String {
        format!("{}{time}{}", self.before, self.after)
    }
}

/// A ruleset's demand on a name or a message, in GitHub's own form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextRule {
    pub operator: Operator,
    pub pattern: String,
    #[serde(default)]
    pub negate: bool,
}

/// How a text is compared with a rule's pattern.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    StartsWith,
    EndsWith,
    Contains,
    Regex,
}

impl TextRule {
    /// Whether `text` meets it. An expression that we cannot read is left for GitHub to judge.
    pub fn allows(&self, text: &str) -> bool {
        let matches = match self.operator {
            Operator::StartsWith => text.starts_with(&self.pattern),
            Operator::EndsWith => text.ends_with(&self.pattern),
            Operator::Contains => text.contains(&self.pattern),
            Operator::Regex => match Regex::new(&self.pattern) {
                Ok(regex) => regex.is_match(text),
                Err(_) => return true,
            },
        };
        matches != self.negate
    }
}

/// Such as ``must start with `fix` ``.
impl fmt::Display for TextRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let must = if self.negate { "must not" } else { "must" };
        let verb = match self.operator {
            Operator::StartsWith => "start with",
            Operator::EndsWith => "end with",
            Operator::Contains => "contain",
            Operator::Regex => "match",
        };
        write!(f, "{must} {verb} `{}`", self.pattern)
    }
}
