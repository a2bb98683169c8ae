//! Turns gitleaks' rules, as `secrets_scanner` bundles them, into a table. So no process parses them.

use std::{env, error::Error, fmt::Write, fs, path::Path};

use serde::Deserialize;

/// How gitleaks ends a token. It would miss one before a comma or a bracket.
const TOKEN_END: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
/// The start of a word, also after an escaped line break or a terminal's colour code.
const TOKEN_START: &str = r"(?:\b|\\[nrt]|[0-9]m)(";
/// The mark of a rule that guesses from a variable's name, and so matches ordinary code.
const ASSIGNMENT: &str = "(?:=|>|:{1,3}=";

/// Rules that match commits' ids, base64 or code, or that `formats.rs` has a closer one for.
const UNSUITED: [&str; 12] = [
    "curl-auth-header",
    "curl-auth-user",
    "facebook-access-token",
    "jwt-base64",
    "microsoft-teams-webhook",
    "my-internal-api-key",
    "private-key",
    "sidekiq-sensitive-url",
    "sourcegraph-access-token",
    "square-access-token",
    "twilio-api-key",
    "vault-service-token",
];

#[derive(Deserialize)]
struct RuleSet {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    id: String,
    #[serde(default)]
    regex: String,
    #[serde(default)]
    keywords: Vec<String>,
    /// The files that it is for, where it is not for all text.
    path: Option<String>,
}

impl Rule {
    /// Whether it knows a token by its shape alone.
    fn is_format(&self) -> bool {
        !self.id.starts_with("kingfisher.")
            && !UNSUITED.contains(&self.id.as_str())
            && self.path.is_none()
            && !self.regex.is_empty()
            && !self.regex.contains(ASSIGNMENT)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    let set: RuleSet = toml::from_str(secrets_scanner::rules::BUNDLED_RULES)?;
    let mut table = String::new();
    for rule in set.rules.iter().filter(|rule| rule.is_format()) {
        let Rule { id, keywords, .. } = rule;
        let pattern = rule
            .regex
            .replace(TOKEN_END, "")
            .replacen(r"\b(", TOKEN_START, 1);
        writeln!(
            table,
            "Format {{ name: {id:?}, keywords: &{keywords:?}, pattern: {pattern:?} }},"
        )?;
    }
    let file = Path::new(&env::var("OUT_DIR")?).join("gitleaks.rs");
    Ok(fs::write(file, format!("&[{table}]"))?)
}
