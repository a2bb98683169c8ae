//! Several attempts at one task, side by side.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Oid, Usage, Verdict};

/// An attempt's number in its run, from 1. A run that makes no others has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AttemptId(pub u32);

impl AttemptId {
    pub const FIRST: Self = Self(1);
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for AttemptId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.parse::<AttemptCount>()?.get()))
    }
}

/// How many attempts a run makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(try_from = "i64")]
pub struct AttemptCount(u32);

impl AttemptCount {
    pub const ONE: Self = Self(1);
    /// Each one's tests run on every other's fix, so the work grows with the square of this.
    const MOST: i64 = 8;

    pub fn get(self) -> u32 {
        self.0
    }

    pub fn is_several(self) -> bool {
        self.0 > 1
    }

    pub fn ids(self) -> impl Iterator<Item = AttemptId> {
        (1..=self.0).map(AttemptId)
    }
}

impl TryFrom<i64> for AttemptCount {
    type Error = String;

    fn try_from(count: i64) -> Result<Self, String> {
        if !(1..=Self::MOST).contains(&count) {
            return Err(format!("attempts count from 1 to {}", Self::MOST));
        }
        Ok(Self(count as u32))
    }
}

impl FromStr for AttemptCount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().unwrap_or(0_i64).try_into()
    }
}

/// One attempt, as a person compares it with the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Attempt {
    pub attempt: AttemptId,
    pub model: String,
    pub usage: Usage,
    pub solution: Option<AttemptSolution>,
    /// For one with no solution: its question, its answer, or why it failed.
    pub remark: Option<String>,
}

/// An attempt's latest solution, in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AttemptSolution {
    pub tree: Oid,
    pub verdict: Verdict,
    pub warnings: usize,
    pub files: usize,
    pub additions: u64,
    pub deletions: u64,
    /// What a person should know before they approve it.
    pub holds: Vec<String>,
}

impl AttemptSolution {
    /// Its size, as people read it.
    pub fn size(&self) -> String {
        let files = if self.files == 1 { "file" } else { "files" };
        let (additions, deletions) = (self.additions, self.deletions);
        format!("+{additions} -{deletions} in {} {files}", self.files)
    }
}
