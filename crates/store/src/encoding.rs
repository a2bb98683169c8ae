//! How values are written in columns: a structure as JSON, a plain enum as its bare name.

use chrono::{DateTime, Utc};
use pullwright_protocol::IssueRef;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Result, StoreError};

pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    Ok(serde_json::from_str(json)?)
}

/// Reads a column that may be NULL.
pub fn from_optional_json<T: DeserializeOwned>(json: Option<String>) -> Result<Option<T>> {
    from_json(json.as_deref().unwrap_or("null"))
}

/// The name of a variant that has no fields.
pub fn to_name(variant: impl Serialize) -> Result<String> {
    Ok(serde_json::from_value(serde_json::to_value(variant)?)?)
}

pub fn from_name<T: DeserializeOwned>(name: String) -> Result<T> {
    Ok(serde_json::from_value(Value::String(name))?)
}

/// This machine's time, in milliseconds.
pub fn now() -> i64 {
    Utc::now().timestamp_millis()
}

pub fn from_millis(millis: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp_millis(millis)
        .ok_or_else(|| StoreError::Damaged(format!("the time {millis}")))
}

/// `owner/name#7`, in lower case, since GitHub's names are the same in any.
pub fn thread_key(issue: &IssueRef) -> String {
    issue.to_string().to_lowercase()
}

pub fn from_thread_key(key: &str) -> Option<IssueRef> {
    let (repo, number) = key.split_once('#')?;
    Some(IssueRef {
        repo: repo.parse().ok()?,
        number: number.parse().ok()?,
    })
}
