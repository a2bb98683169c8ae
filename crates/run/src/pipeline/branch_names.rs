//! The names that a run's new branch can have.

use pullwright_protocol::{BranchForm, Operator, TextRule};
use regex::regex;

use super::Tenure;

/// What teams most often allow, from the one that fits a run best.
const COMMON_FOLDERS: [&str; 5] = ["fix", "bugfix", "feature", "feat", "pullwright"];

/// Such as `swe/issue-7-`, before the time.
pub fn usual(tenure: &Tenure<'_>) -> BranchForm {
    BranchForm {
        before: format!("{}{}", tenure.runner.branch_prefix, stem(tenure)),
        after: String::new(),
    }
}

/// The same with no folder, since git cannot make `swe/x` beside a branch `swe`.
pub fn flat(tenure: &Tenure<'_>) -> BranchForm {
    let mut form = usual(tenure);
    form.before = form.before.replace('/', "-");
    form
}

fn stem(tenure: &Tenure<'_>) -> String {
    match &tenure.spec().issue {
        Some(issue) => format!("issue-{}-", issue.number),
        None => "task-".into(),
    }
}

/// Other forms to try. Those that meet `rules` at the time `now` come first.
pub fn others(tenure: &Tenure<'_>, rules: &[&TextRule], now: i64) -> Vec<BranchForm> {
    let mut starts = Vec::new();
    let mut middle = String::new();
    let mut after = String::new();
    let mut folders = Vec::from(COMMON_FOLDERS);
    for rule in rules.iter().filter(|rule| !rule.negate) {
        let pattern = rule.pattern.as_str();
        match rule.operator {
            Operator::StartsWith if pattern.ends_with(char::is_alphanumeric) => {
                starts.push(format!("{pattern}/"))
            }
            Operator::StartsWith => starts.push(pattern.into()),
            Operator::Contains => middle += &format!("{pattern}-"),
            Operator::EndsWith => after = pattern.into(),
            Operator::Regex => folders.extend(
                regex!(r"[[:alpha:]]{2,}")
                    .find_iter(pattern)
                    .map(|it| it.as_str()),
            ),
        }
    }
    starts.push(tenure.runner.branch_prefix.clone());
    for separator in ['/', '-'] {
        starts.extend(folders.iter().map(|folder| format!("{folder}{separator}")));
    }

    let stem = stem(tenure);
    let number_first = stem.trim_start_matches("issue-");
    let mut forms = Vec::new();
    for stem in [stem.as_str(), number_first] {
        forms.extend(starts.iter().map(|start| BranchForm {
            before: format!("{start}{middle}{stem}"),
            after: after.clone(),
        }));
    }
    forms.sort_by_cached_key(|form| !rules.iter().all(|rule| rule.allows(&form.at(now))));
    forms
}
