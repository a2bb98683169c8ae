//! A review of a pull request.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a model thinks of a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Review {
    pub summary: String,
    #[serde(default)]
    pub findings: Vec<ReviewFinding>,
}

/// A review's comment on one or more lines of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReviewFinding {
    pub path: String,
    /// The line's number in the pull request's version of the file, from 1.
    pub line: u32,
    /// The first line, where the finding is about several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_line: Option<u32>,
    pub body: String,
    /// The text that should replace those lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

/// The lines that a finding is about, with a few around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Excerpt {
    /// The number of its first line, from 1.
    pub start_line: u32,
    pub text: String,
}
