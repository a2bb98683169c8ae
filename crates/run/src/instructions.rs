//! A repository's instructions for agents, in the forms that Claude Code, Codex and Copilot read.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_git::Git;
use pullwright_protocol::{InstructionFile, Oid, decode};
use regex::regex;
use serde::Serialize;

/// The most files of instructions that are read, and the most that those may import.
const MAX_FILES: usize = 200;
/// As in Claude Code.
const MAX_IMPORT_DEPTH: usize = 5;
const AGENTS: &str = "AGENTS.md";
/// Codex reads this in place of the above.
const OVERRIDE: &str = "AGENTS.override.md";

/// The text of one file.
#[derive(Clone, Serialize)]
pub struct Quote {
    pub path: String,
    pub text: String,
}

impl Quote {
    pub fn new(path: &str, content: &[u8]) -> Self {
        Self {
            path: path.into(),
            text: decode(content).replace("\r\n", "\n").trim().into(),
        }
    }

    pub fn cut(mut self, max_bytes: usize) -> Self {
        if self.text.len() > max_bytes {
            self.text.truncate(self.text.floor_char_boundary(max_bytes));
            self.text += &format!("\n[Cut here. Read the rest in {}.]", self.path);
        }
        self
    }
}

/// All of a repository's instructions.
#[derive(Default)]
pub struct Instructions {
    /// Those for all work, with their imports.
    pub general: Vec<Quote>,
    /// Those for some paths alone.
    pub scoped: Vec<InstructionFile>,
}

impl Instructions {
    /// `paths` are all of the files in `commit`.
    pub async fn read(git: &Git, commit: &Oid, paths: &[String]) -> Result<Self> {
        let mut found = Vec::from_iter(
            paths
                .iter()
                .map(String::as_str)
                .filter(|it| is_instructions(it)),
        );
        let overridden =
            HashSet::<_>::from_iter(found.iter().filter_map(|it| it.strip_suffix(OVERRIDE)));
        found.retain(|path| {
            !path
                .strip_suffix(AGENTS)
                .is_some_and(|it| overridden.contains(it))
        });
        found.sort_by_key(|path| (folder(path).matches('/').count(), path.starts_with('.')));
        found.truncate(MAX_FILES);

        let contents = git.files(commit, &found).await?;
        let mut general = Vec::new();
        let mut scoped = Vec::new();
        for path in found {
            let Some(content) = contents.get(path) else {
                continue;
            };
            let quote = Quote::new(path, content);
            match scope(&quote) {
                Some(patterns) => scoped.push(InstructionFile {
                    path: quote.path,
                    patterns,
                }),
                None => general.push(quote),
            }
        }
        let general = with_imports(git, commit, general).await?;
        Ok(Self { general, scoped })
    }
}

/// The files at `paths`, with their imports.
pub async fn quote(git: &Git, commit: &Oid, paths: &[&str]) -> Result<Vec<Quote>> {
    with_imports(git, commit, read(git, commit, paths).await?).await
}

/// `quotes` within `max_bytes` in all. Short ones stay whole, and the rest share what is left.
pub fn fit(quotes: &[Quote], mut max_bytes: usize) -> Vec<Quote> {
    let mut sizes = Vec::from_iter(quotes.iter().map(|quote| quote.text.len()));
    sizes.sort_unstable();
    let mut share = max_bytes;
    for (position, &size) in sizes.iter().enumerate() {
        share = max_bytes / (sizes.len() - position);
        if size > share {
            break;
        }
        max_bytes -= size;
    }
    quotes
        .iter()
        .map(|quote| quote.clone().cut(share))
        .collect()
}

fn is_instructions(path: &str) -> bool {
    let names = regex!(
        r"(?x) (?: ^ | / ) (?: AGENTS (?: \.override )? | CLAUDE ) \.md $
        | ^ \.github/ (?: copilot-instructions | instructions/ .* \.instructions ) \.md $
        | ^ \.claude/rules/ .* \.md $"
    );
    path.ends_with(".md") && names.is_match(path) && !path.contains("node_modules/")
}

/// The folder that a file of instructions is for: empty at the top, and else ending in a slash.
fn folder(path: &str) -> &str {
    if path.starts_with(".github/instructions/")
        || path.starts_with(".claude/")
        || path == ".github/copilot-instructions.md"
    {
        return "";
    }
    let parent = parent(path);
    parent.strip_suffix(".claude/").unwrap_or(parent)
}

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// The patterns of the paths that a file is for. `None` where it is for all.
fn scope(file: &Quote) -> Option<Vec<String>> {
    let folder = folder(&file.path);
    if !folder.is_empty() {
        let literal = regex!(r"[\\*?\[\]{}]").replace_all(folder, r"\$0");
        return Some(vec![format!("/{literal}")]);
    }
    let (front_matter, _) = file.text.strip_prefix("---\n")?.split_once("\n---")?;
    let value = regex!(r"(?m)^(?:applyTo|paths):(.*(?:\n\s*- .*)*)").captures(front_matter)?;
    // Commas set patterns apart, but not between braces.
    let words = regex!(r#"(?:\{[^}]*\}|[^\s,"'\[\]])+"#).find_iter(&value[1]);
    let patterns = Vec::from_iter(
        words
            .map(|it| it.as_str().to_owned())
            .filter(|it| it != "-"),
    );
    let is_for_all = patterns.is_empty() || patterns.iter().any(|it| it == "**" || it == "**/*");
    (!is_for_all).then_some(patterns)
}

async fn read(git: &Git, commit: &Oid, paths: &[&str]) -> Result<Vec<Quote>> {
    let contents = git.files(commit, paths).await?;
    let quotes = paths
        .iter()
        .filter_map(|path| Some(Quote::new(path, contents.get(path)?)));
    Ok(quotes.filter(|quote| !quote.text.contains('\0')).collect())
}

/// `quotes`, then the files that they import. A text stands once, though links and copies are common.
async fn with_imports(git: &Git, commit: &Oid, mut quotes: Vec<Quote>) -> Result<Vec<Quote>> {
    let mut seen = HashSet::<_>::from_iter(quotes.iter().map(|quote| quote.path.clone()));
    let mut scanned = 0;
    for _ in 0..MAX_IMPORT_DEPTH {
        let named = quotes[scanned..].iter().flat_map(imports);
        let room = MAX_FILES.saturating_sub(quotes.len());
        let new = Vec::from_iter(named.filter(|path| seen.insert(path.clone())).take(room));
        scanned = quotes.len();
        quotes.extend(read(git, commit, &Vec::from_iter(new.iter().map(String::as_str))).await?);
    }
    let mut texts = HashSet::new();
    quotes.retain(|quote| !quote.text.is_empty() && texts.insert(quote.text.clone()));
    Ok(quotes)
}

/// The paths in the repository that a file names with `@`, outside code.
fn imports(file: &Quote) -> Vec<String> {
    let prose = regex!(r"(?s)```.*?```|`[^`\n]*`").replace_all(&file.text, "");
    let named = regex!(r"(?:^|[\s(])@([\w./-]*\w)").captures_iter(&prose);
    named
        .filter_map(|found| resolve(parent(&file.path), &found[1]))
        .collect()
}

/// `relative` as a path from the top. `None` where it leads outside.
fn resolve(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
