//! The model reads what a person who opened the page would read, and nothing else.

mod html;
pub mod markdown;
pub mod text;

use std::{fmt, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;

/// Not `repository`: it encloses no outside text, and every Maven project has it.
const PROMPT_TAGS: &str = "(?:formatted_context|pr_or_issue_body|comments|review_comments|changed_files|\
    issue_number|base_branch|trigger_comment|repository_instructions|pull_request_template|\
    earlier_findings|earlier_work|failed_checks)";

/// Text from GitHub. Only the sanitiser turns it into prompt text.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Untrusted(String);

impl Untrusted {
    /// For Markdown.
    pub fn sanitise(&self) -> String {
        // Parsing comes first: without its invisible characters, the text could parse another way.
        Self(markdown::visible(&text::unix_lines(&self.0))).sanitise_code()
    }

    /// For titles, branch names, paths and logins, which are not Markdown and fill one line.
    pub fn sanitise_line(&self) -> String {
        Self(text::one_line(&self.0)).sanitise_code()
    }

    /// For text that GitHub shows as it is.
    pub fn sanitise_code(&self) -> String {
        // A comparison such as `i < comments.len()` is no tag.
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            let tag = format!(
                r"(?i)<(\s*/\s*{PROMPT_TAGS}(?-u:\b)|{PROMPT_TAGS}(?:[\s/>]|$)|\s+{PROMPT_TAGS}\s*(?:/?>|\s\w+=))"
            );
            Regex::new(&tag).expect("the pattern is valid")
        });
        TAG.replace_all(&text::scrub(&self.0), "&lt;$1")
            .into_owned()
    }

    pub(crate) fn contains(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    /// What a pattern's first group matches. The pattern must admit nothing that needs sanitising.
    pub(crate) fn extract(&self, pattern: &Regex) -> Option<&str> {
        Some(pattern.captures(&self.0)?.get(1)?.as_str())
    }

    pub(crate) fn starts_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix)
    }
}

impl From<String> for Untrusted {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<Option<String>> for Untrusted {
    fn from(text: Option<String>) -> Self {
        Self(text.unwrap_or_default())
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Untrusted({} bytes)", self.0.len())
    }
}
