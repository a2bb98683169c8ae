//! The model reads what a person who opened the page would read, and nothing else.

mod html;
pub mod markdown;
pub mod text;

use std::{fmt, sync::LazyLock};

use pullwright_secrets::mask_keys;
use regex::Regex;
use serde::Deserialize;

/// The tags in which a prompt encloses outside text. `repository` is not among them: it encloses no
/// outside text, and every Maven project has it.
const PROMPT_TAGS: &[&str] = &[
    "formatted_context",
    "pr_or_issue_body",
    "comments",
    "review_comments",
    "changed_files",
    "issue_number",
    "base_branch",
    "trigger_comment",
    "repository_instructions",
    "pull_request_template",
    "earlier_findings",
    "earlier_work",
    "failed_checks",
];

/// What a model could take for one of [`PROMPT_TAGS`], which is more than a browser would. A comparison
/// such as `i < comments.len()` is no tag. The group is all but the `<`.
static PROMPT_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("(?:{})", PROMPT_TAGS.join("|"));
    let end_tag = format!(r"\s*/\s*{name}(?-u:\b)");
    let start_tag = format!(r"{name}(?:[\s/>]|$)");
    let spaced_start_tag = format!(r"\s+{name}\s*(?:/?>|\s\w+=)");
    let pattern = format!("(?i)<({end_tag}|{start_tag}|{spaced_start_tag})");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Text from GitHub. Only the sanitiser turns it into prompt text.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Untrusted(String);

impl Untrusted {
    /// Prompt text from Markdown: what the page shows of it.
    pub fn sanitise(&self) -> String {
        // Parsing comes first: without its invisible characters, the text could parse another way.
        let visible = markdown::visible(&text::unix_lines(&self.0));
        Self(visible).sanitise_code()
    }

    /// Prompt text from a title, a branch name, a path or a login, which is not Markdown and fills one line.
    pub fn sanitise_line(&self) -> String {
        Self(text::one_line(&self.0)).sanitise_code()
    }

    /// Prompt text from what GitHub shows as it is: without invisible characters, tokens and prompt tags.
    pub fn sanitise_code(&self) -> String {
        let scrubbed = mask_keys(&text::without_invisibles(&self.0));
        PROMPT_TAG.replace_all(&scrubbed, "&lt;$1").into_owned()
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
