//! Shows the model the instructions for a part of the repository, when it first works there.

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pullwright_protocol::InstructionFile;
use pullwright_sandbox::WORKSPACE;
use regex::regex;
use serde_json::Value;

use super::EngineHost;
use crate::{instructions, pipeline::Tenure, prompt};

/// The arguments that hold a file's text, whose words are no paths that the model works on.
const TEXT_ARGUMENTS: [&str; 5] = ["content", "old", "new", "old_string", "new_string"];
const PATH_TOOLS: [&str; 7] = [
    "read_file",
    "edit_file",
    "write_file",
    "apply_patch",
    "list_files",
    "search_code",
    "run_command",
];
/// The most words of one call that are taken for paths.
const MAX_WORDS: usize = 500;

/// The files of instructions that the model has not been shown.
pub struct Scopes {
    unreached: Vec<(String, Gitignore)>,
    reached: Vec<String>,
}

impl Scopes {
    pub fn of(tenure: &Tenure<'_>) -> Self {
        let files = tenure.run.base.iter().flat_map(|base| &base.instructions);
        let matcher = |file: &InstructionFile| {
            let mut builder = GitignoreBuilder::new(".");
            for pattern in &file.patterns {
                // A broken pattern matches nothing, as for the tools that it was written for.
                let _ = builder.add_line(None, pattern);
            }
            Some((file.path.clone(), builder.build().ok()?))
        };
        Self {
            unreached: files.filter_map(matcher).collect(),
            reached: Vec::new(),
        }
    }

    /// Notes which of them a call of the tool `name` has reached.
    pub fn note_call(&mut self, name: &str, input: &Value) {
        if self.unreached.is_empty() || !PATH_TOOLS.contains(&name) {
            return;
        }
        let paths = paths_in(input);
        let is_reached = |(_, matcher): &mut (String, Gitignore)| {
            paths
                .iter()
                .any(|path| matcher.matched_path_or_any_parents(path, true).is_ignore())
        };
        let reached = self.unreached.extract_if(.., is_reached);
        self.reached.extend(reached.map(|(path, _)| path));
    }
}

/// Whether the conversation begins again at `entry`, and so forgets what it was shown.
pub fn is_restart(entry: &Value) -> bool {
    entry["restart"].is_string()
}

/// What may be a path in a call's arguments, from the top of the repository.
fn paths_in(input: &Value) -> Vec<&str> {
    let arguments = input.as_object().into_iter().flatten();
    let arguments = arguments.filter(|(name, _)| !TEXT_ARGUMENTS.contains(&name.as_str()));
    let texts = arguments.filter_map(|(_, value)| value.as_str());
    let words = texts.flat_map(|text| {
        // A patch's own lines, unlike its headers, are a file's text.
        let lines = text.lines().filter(|line| !line.starts_with(['+', '-']));
        let words = lines.flat_map(|line| regex!(r#"[\s"'`;&|<>()=:]+"#).split(line));
        words.chain(Some(text).filter(|text| !text.contains('\n')))
    });
    let inside = words.map(|word| {
        let word = word
            .strip_prefix(WORKSPACE)
            .and_then(|it| it.strip_prefix('/'))
            .unwrap_or(word);
        word.trim_start_matches("./")
    });
    let relative =
        inside.filter(|word| !word.is_empty() && !word.starts_with('/') && !word.starts_with(".."));
    relative.take(MAX_WORDS).collect()
}

impl EngineHost<'_> {
    /// The instructions that the model has reached since it was last told, as the base branch has them.
    pub async fn reached_instructions(&self) -> Result<Option<String>> {
        let mut paths = std::mem::take(&mut self.turn.lock().await.scopes.reached);
        if paths.is_empty() {
            return Ok(None);
        }
        let tenure = self.tenure;
        // An earlier stretch of the same conversation may have been told.
        let entries = tenure.lease.conversation(self.id).await?;
        let remembered = entries.iter().rev().take_while(|entry| !is_restart(entry));
        let texts = remembered
            .filter_map(|entry| entry["notice"].as_str().or(entry["instruction"].as_str()));
        let told = Vec::from_iter(texts);
        paths.retain(|path| {
            !told
                .iter()
                .any(|text| text.contains(&format!("from=\"{path}\"")))
        });

        let base = tenure.base()?;
        let git = tenure
            .runner
            .reader(&tenure.custody()?.mirror, &base.repository);
        let paths = Vec::from_iter(paths.iter().map(String::as_str));
        let quotes = instructions::quote(&git, base.trusted_commit(), &paths).await?;
        if quotes.is_empty() {
            return Ok(None);
        }
        let window = tenure.runner.engines.context_tokens(&tenure.model()?);
        prompt::instructions(&quotes, window).map(Some)
    }
}
