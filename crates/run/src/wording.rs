//! Fills templates, and words what a run posts.

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use pullwright_github::outbound;
use pullwright_protocol::{LineRange, Proof};
use pullwright_sandbox::cut::shorten;
use serde::Serialize;

const MAX_TITLE_CHARS: usize = 72;
/// The most of one block, such as a command's output, that is posted.
const POSTED_BYTES: usize = 2000;
const POSTED_LIST_BYTES: usize = 800;
const POSTED_TESTS: usize = 10;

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

/// Tells of a branch that will get no pull request.
pub(crate) fn left_behind(branch: &str) -> String {
    format!(
        "The branch {branch} was pushed, and has no pull request. Delete it if you do not need it."
    )
}

/// One of a proof's lists, cut to size.
#[derive(Serialize)]
pub struct List {
    pub name: &'static str,
    pub count: usize,
    /// One entry a line.
    pub lines: String,
}

/// A proof's lists that are not empty, with at most `most` entries of each.
pub fn listed(proof: &Proof, most: usize) -> Vec<List> {
    let untested = Vec::from_iter(proof.untested_changes.iter().map(LineRange::to_string));
    let mut lists = Vec::from_iter(proof.tests.named());
    if !untested.is_empty() {
        lists.push(("Changes that no fixed test holds", &untested));
    }
    let cut = |(name, entries): (&'static str, &[String])| {
        let mut lines = Vec::from_iter(
            entries
                .iter()
                .take(most)
                .map(|entry| entry.replace('\n', "; ")),
        );
        if entries.len() > most {
            lines.push(format!("and {} more", entries.len() - most));
        }
        List {
            name,
            count: entries.len(),
            lines: lines.join("\n"),
        }
    };
    lists.into_iter().map(cut).collect()
}

/// How much of a proof is posted.
#[derive(Clone, Copy, PartialEq)]
pub enum ProofText {
    /// The verdict, the warnings and the lists.
    Short,
    /// With each command's output too.
    Whole,
}

/// A proof, for a pull request's body, a comment or a check run. It stays under 24,000 characters.
pub fn proof_markdown(proof: &Proof, text: ProofText) -> Result<String> {
    let block = |language, text: &str, bytes| {
        outbound::markdown(&outbound::code_block(language, &shorten(text, bytes)))
    };
    let lines = |lines: &[String]| {
        (!lines.is_empty()).then(|| block("text", &lines.join("\n"), POSTED_BYTES))
    };
    let runs = proof.runs().map(
        |(name, run)| context!(name, passed => run.passed, output => block("text", &run.output, POSTED_BYTES)),
    );
    let lists = listed(proof, POSTED_TESTS).into_iter().map(|list| List {
        lines: block("text", &list.lines, POSTED_LIST_BYTES),
        ..list
    });
    // A recipe that is cut would not run.
    let repeat = proof
        .repeat
        .as_deref()
        .filter(|text| text.len() <= POSTED_BYTES);
    let values = context!(
        headline => outbound::markdown(&proof.headline()).trim(),
        is_whole => text == ProofText::Whole,
        command => proof.command.as_deref().map(|command| block("sh", command, POSTED_LIST_BYTES)),
        warnings => lines(&proof.warnings),
        notes => lines(&proof.notes),
        lists => Vec::from_iter(lists),
        runs => Vec::from_iter(runs),
        repeat => repeat.map(|text| block("sh", text, POSTED_BYTES)),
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
