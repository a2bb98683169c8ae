//! `.pullwright.toml`, and what it shares with the operator's file.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::{AttemptCount, Verdict, parse_toml};

const ALWAYS_PROTECTED: [&str; 2] = ["/.github/workflows", "/.pullwright.toml"];

/// The settings for one repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepoConfig {
    pub setup: Option<String>,
    pub test: Option<String>,
    /// A glob for the JUnit files that the tests write.
    pub test_report: Option<String>,
    pub lint: Option<String>,
    pub image: Option<String>,
    pub env: Option<BTreeMap<String, String>>,
    pub services: Option<Vec<Service>>,
    pub protected: Option<Vec<Pattern>>,
    pub require: Option<Requirement>,
    /// Whether the App reviews each pull request from someone with write access.
    pub auto_review: Option<bool>,
    /// Whether it proves each push to such a pull request.
    pub auto_prove: Option<bool>,
    /// Whether it mends checks that fail on its own commits.
    pub repair_ci: Option<bool>,
    /// Whether each commit gets a `Signed-off-by` line.
    pub signoff: Option<bool>,
    /// Whether a person approves a plan before the work starts.
    pub plan: Option<bool>,
    pub attempts: Option<AttemptCount>,
    pub max_turns: Option<Positive>,
    pub max_cost: Option<Positive>,
    pub max_minutes: Option<Positive>,
    pub max_test_minutes: Option<Positive>,
}

/// A program that the tests need in the background, and the command that tells when it is up.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub run: String,
    pub ready: Option<String>,
}

/// The weakest verdict that is published without a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    Passing,
    Proven,
}

impl Requirement {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Passing => Verdict::Passing,
            Self::Proven => Verdict::Proven,
        }
    }
}

impl RepoConfig {
    pub const FILE: &str = ".pullwright.toml";

    /// Parses a repository's own file.
    pub fn read(file: &[u8]) -> Result<Self> {
        parse_toml(&format!("{}, and commit it", Self::FILE), file)
    }

    /// The command that installs the dependencies. A blank one turns set-up off.
    pub fn setup_command(&self) -> Option<&str> {
        unless_blank(&self.setup)
    }

    /// The command that runs the suite. A blank one turns that off.
    pub fn suite_command(&self) -> Option<&str> {
        unless_blank(&self.test)
    }

    pub fn lint_command(&self) -> Option<&str> {
        unless_blank(&self.lint)
    }

    /// These settings, with those of `other` where none is made.
    pub fn or(self, other: Self) -> Self {
        Self {
            setup: self.setup.or(other.setup),
            test: self.test.or(other.test),
            test_report: self.test_report.or(other.test_report),
            lint: self.lint.or(other.lint),
            image: self.image.or(other.image),
            env: self.env.or(other.env),
            services: self.services.or(other.services),
            protected: self.protected.or(other.protected),
            require: self.require.or(other.require),
            auto_review: self.auto_review.or(other.auto_review),
            auto_prove: self.auto_prove.or(other.auto_prove),
            repair_ci: self.repair_ci.or(other.repair_ci),
            signoff: self.signoff.or(other.signoff),
            plan: self.plan.or(other.plan),
            attempts: self.attempts.or(other.attempts),
            max_turns: self.max_turns.or(other.max_turns),
            max_cost: self.max_cost.or(other.max_cost),
            max_minutes: self.max_minutes.or(other.max_minutes),
            max_test_minutes: self.max_test_minutes.or(other.max_test_minutes),
        }
    }

    /// Those of `paths` whose change waits for a person.
    pub fn protects<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<Vec<&'a str>> {
        // Kept apart, so that no `!` pattern of the repository's can lift ours.
        let ours = matcher(ALWAYS_PROTECTED)?;
        let theirs = matcher(
            self.protected
                .iter()
                .flatten()
                .map(|pattern| pattern.0.as_str()),
        )?;
        let is_protected = |path: &&str| {
            [&ours, &theirs]
                .iter()
                .any(|matcher| matcher.matched_path_or_any_parents(path, false).is_ignore())
        };
        Ok(paths.filter(is_protected).collect())
    }
}

fn unless_blank(command: &Option<String>) -> Option<&str> {
    command.as_deref().filter(|text| !text.trim().is_empty())
}

fn matcher<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true)?.allow_unclosed_class(false);
    for pattern in patterns {
        let pattern = match pattern.strip_prefix("./") {
            Some(rest) => format!("/{rest}"),
            None => pattern.to_owned(),
        };
        builder.add_line(None, &pattern)?;
    }
    Ok(builder.build()?)
}

/// A pattern of paths, as in `.gitignore`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        matcher([text.as_str()])?;
        Ok(Self(text))
    }
}

/// A finite number above zero.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = anyhow::Error;

    fn try_from(number: f64) -> Result<Self> {
        ensure!(
            number > 0.0 && number.is_finite(),
            "expected a number above zero"
        );
        Ok(Self(number))
    }
}

impl FromStr for Positive {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim_start_matches('$');
        number.parse().unwrap_or(f64::NAN).try_into()
    }
}
