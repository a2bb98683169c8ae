//! Fills templates, and words what a run posts.

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use pullwright_github::outbound;
use pullwright_protocol::Proof;
use pullwright_sandbox::cut::shorten;

const MAX_TITLE_CHARS: usize = 72;
/// The most of one block, such as a command's output, that is posted.
const POSTED_BYTES: usize = 2500;

/// Fills `template`. A name that `values` lacks is an error, so a misspelt one never drops words in silence.
pub fn render(template: &str, values: Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    Ok(templates.render_str(template, values)?.trim().into())
}

/// The start of a text, as a title.
pub(crate) fn headline(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    let line = line.trim().replace(char::is_control, " ");
    match line.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// A proof, for a pull request's body, a comment or a check run. It stays under 16,000 characters.
pub fn proof_markdown(proof: &Proof) -> Result<String> {
    let block = |language, text: &str| {
        outbound::markdown(&outbound::code_block(
            language,
            &shorten(text, POSTED_BYTES),
        ))
    };
    let runs = proof.runs().map(
        |(name, run)| context!(name, passed => run.passed, output => block("text", &run.output)),
    );
    let warnings = (!proof.warnings.is_empty()).then(|| block("text", &proof.warnings.join("\n")));
    // A recipe that is cut would not run.
    let repeat = proof
        .repeat
        .as_deref()
        .filter(|text| text.len() <= POSTED_BYTES);
    let values = context!(
        verdict => proof.verdict,
        reason => proof.reason,
        command => proof.command.as_deref().map(|command| block("sh", command)),
        warnings,
        runs => Vec::from_iter(runs),
        repeat => repeat.map(|text| block("sh", text)),
    );
    render(include_str!("../prompts/proof.md"), values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_name_in_a_template_is_an_error() {
        assert_eq!(render("{{ title }}", context!(title => "A")).unwrap(), "A");
        for template in ["{{ titel }}", "{% if titel %}A{% endif %}"] {
            assert!(
                render(template, context!(title => "A")).is_err(),
                "{template}"
            );
        }
    }
}
