//! Names that are checked once, when they are parsed, and are safe in a path, URL or argument after
//! that.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The error for a text that is not the kind of name that was expected.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct Invalid {
    text: String,
    expected: &'static str,
}

/// Defines a string type that holds only texts that `$is_valid` accepts.
macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                let is_valid: fn(&str) -> bool = $is_valid;
                if is_valid(&text) { Ok(Self(text)) } else { Err(Invalid { text, expected: $expected }) }
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_name!(
    /// The id of a run.
    RunId,
    "the id of a run; `pullwright runs` lists them",
    |text| {
        (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }
);

checked_name!(
    /// The id of a git commit or tree.
    Oid,
    "a git object id",
    |text| matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
);

checked_name!(
    /// A repository's `owner/name` on GitHub.
    RepoName,
    "a repository's name, such as acme/widgets",
    |text| text.split_once('/').is_some_and(|(owner, name)| is_segment(owner) && is_segment(name))
);

/// Whether `text` can be the name of an owner or of a repository.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= 100
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl RepoName {
    pub fn owner(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().1
    }
}

/// An issue or a pull request: GitHub numbers both in one series.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssueRef {
    pub repo: RepoName,
    pub number: u32,
}

impl fmt::Display for IssueRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_name_cannot_leave_its_place_in_a_path() {
        let name: RepoName = "acme/widgets.rs".parse().unwrap();
        assert_eq!((name.owner(), name.name()), ("acme", "widgets.rs"));
        for text in [
            "acme",
            "acme/",
            "../widgets",
            "acme/..",
            "a/b/c",
            "a/b?c",
            "a /b",
        ] {
            assert!(text.parse::<RepoName>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_object_id_cannot_be_an_option_or_a_revision() {
        assert!("a".repeat(40).parse::<Oid>().is_ok());
        assert!(serde_json::from_str::<Oid>(r#""--upload-pack=x""#).is_err());
        assert!("HEAD".parse::<Oid>().is_err());
    }
}
