//! The rules that a repository's rulesets put on a branch.

use anyhow::Context;
use pullwright_protocol::{RepoName, TextRule};
use serde::Deserialize;
use serde_json::Value;

use crate::{GitHub, client::pages, endpoints::in_path, is_lasting};

const MOST_RULES: usize = 500;

/// A rule that bears on a run's commit.
pub struct Rule {
    pub kind: RuleKind,
    ruleset: Option<u64>,
}

/// What a rule demands.
#[derive(PartialEq)]
pub enum RuleKind {
    /// The branch may not be made.
    NoCreation,
    BranchName(TextRule),
    Message(TextRule),
    Signature,
}

#[derive(Deserialize)]
struct RestRule {
    r#type: String,
    #[serde(default)]
    parameters: Value,
    ruleset_id: Option<u64>,
}

#[derive(Deserialize)]
struct RestRuleset {
    current_user_can_bypass: Option<String>,
}

impl RestRule {
    fn read(self) -> Option<Rule> {
        let text_rule = || serde_json::from_value(self.parameters).ok();
        let kind = match self.r#type.as_str() {
            "creation" => RuleKind::NoCreation,
            "branch_name_pattern" => RuleKind::BranchName(text_rule()?),
            "commit_message_pattern" => RuleKind::Message(text_rule()?),
            "required_signatures" => RuleKind::Signature,
            _ => return None,
        };
        Some(Rule {
            kind,
            ruleset: self.ruleset_id,
        })
    }
}

impl GitHub {
    /// The rules for a branch, which need not exist. A plan or a server without rulesets has none.
    pub async fn rules(&self, repo: &RepoName, branch: &str) -> anyhow::Result<Vec<Rule>> {
        let get = |page| async move {
            let path = format!("/rules/branches/{}?{page}", in_path(branch));
            self.get::<Vec<RestRule>>(Some(repo), &path).await
        };
        match pages(MOST_RULES, get).await {
            Ok(rules) => Ok(rules.into_iter().filter_map(RestRule::read).collect()),
            Err(error) if is_lasting(&error) => Ok(Vec::new()),
            Err(error) => Err(error).context("cannot read the repository's rules"),
        }
    }

    /// Whether this account may push against `rule`.
    pub async fn can_bypass(&self, repo: &RepoName, rule: &Rule) -> anyhow::Result<bool> {
        let Some(id) = rule.ruleset else {
            return Ok(false);
        };
        match self
            .get::<RestRuleset>(Some(repo), &format!("/rulesets/{id}"))
            .await
        {
            Ok(ruleset) => Ok(matches!(
                ruleset.current_user_can_bypass.as_deref(),
                Some("always" | "exempt")
            )),
            Err(error) if is_lasting(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
