//! Tells a change's tests from its fix, and makes the trees that have one without the other.

mod edits;
mod files;
pub mod names;
mod patch;
mod python;
mod rust;
mod settings;

use anyhow::Result;
use pullwright_git::patch::{self as diffs, Hunk};
use pullwright_protocol::{Change, ChangeStatus, Oid};

use self::names::{is_build_file, stem};
pub use self::{
    edits::Edits,
    rust::transplant,
    settings::{changed_settings, settings_warning},
};
use crate::{Claim, Project};

/// A change, taken apart.
pub struct Split {
    /// The base, plus only the change's tests.
    pub before: Oid,
    /// The change, with the base's tests. `None` where it changes and deletes none of those.
    pub old: Option<Oid>,
    pub edits: Edits,
    /// The files that hold some of the fix.
    pub fix_files: Vec<String>,
    /// The diff from `before` to the change, with no context.
    pub fix: String,
    /// The diff that adds the tests which share a file with the fix.
    pub inner_tests: String,
    /// A warning, where only the author's word tells the fix from the tests.
    pub doubt: Option<String>,
}

/// New content for files that hold both tests and code.
#[derive(Default)]
struct Mixed<'a> {
    /// With the new tests, and the old code.
    before: Vec<(&'a str, Vec<u8>)>,
    /// With the old tests, and the new code.
    old: Vec<(&'a str, Vec<u8>)>,
}

/// Fails, with words for its author, where a claim's `test_files` or `test_patch` do not fit its change.
pub async fn check_claim(project: &Project, claim: &Claim<'_>) -> Result<()> {
    files::check_named(claim)?;
    patch::apply(&project.custody, claim, &project.commit).await?;
    Ok(())
}

pub async fn split(project: &Project, claim: &Claim<'_>) -> Result<Split> {
    let Project {
        custody,
        commit: base,
        ..
    } = project;
    let files = files::sort(project, claim).await?;
    let (whole_files, old) = tokio::try_join!(
        custody.graft(base, claim.tree, &files.tests),
        custody.graft(claim.tree, base, &files.tests),
    )?;

    let mut mixed = rust_tests(project, claim, &files.fix).await?;
    add_test_hunks(project, claim, &files, &mut mixed).await?;
    let mut before = custody.rewrite(&whole_files, &mixed.before).await?;
    let mut old = custody.rewrite(&old, &mixed.old).await?;

    // One that does not fit was refused when it was submitted, unless the files have changed since.
    if let Ok(Some((patched, diff))) = patch::apply(custody, claim, base).await {
        let mut paths = Vec::from_iter(diff.changes.iter().flat_map(Change::paths));
        paths.retain(|path| files.fix.contains(path));
        before = custody.graft(&before, &patched, &paths).await?;
        old = custody.revert(&old, &diff.shown).await.unwrap_or(old);
    }

    let (tests, fix, inner_tests, test_files, rewritten) = tokio::try_join!(
        custody.changed_lines(base, &before),
        custody.changed_lines(&before, claim.tree),
        custody.diff(&whole_files, &before),
        custody.changes(base, &before),
        custody.changes(&old, claim.tree),
    )?;
    let paths = Vec::from_iter(test_files.iter().flat_map(Change::paths));
    let sources = custody.files(&before, &paths).await?;
    let edits = Edits::new(&paths, &diffs::files(&tests), &diffs::files(&fix), &sources);
    let only_adds_files = rewritten.iter().all(|change| {
        change.status == ChangeStatus::Added || is_build_file(&change.path) && change.deletions == 0
    });
    Ok(Split {
        before,
        old: (!only_adds_files).then_some(old),
        edits,
        fix_files: files.fix.into_iter().map(String::from).collect(),
        fix,
        inner_tests: inner_tests.shown,
        doubt: files.doubt,
    })
}

/// Takes apart the Rust files that hold their own tests.
async fn rust_tests<'a>(project: &Project, claim: &Claim<'a>, fix: &[&str]) -> Result<Mixed<'a>> {
    let mut changes = Vec::from_iter(&claim.diff.changes);
    changes.retain(|change| change.path.ends_with(".rs") && fix.contains(&change.path.as_str()));
    let paths = Vec::from_iter(changes.iter().flat_map(|change| change.paths()));
    let (olds, news) = tokio::try_join!(
        project.custody.files(&project.commit, &paths),
        project.custody.files(claim.tree, &paths),
    )?;
    let mut mixed = Mixed::default();
    for change in changes {
        let old_path = change.old_path.as_deref().unwrap_or(&change.path);
        let old = olds
            .get(old_path)
            .and_then(|bytes| str::from_utf8(bytes).ok());
        let new = news
            .get(change.path.as_str())
            .and_then(|bytes| str::from_utf8(bytes).ok());
        let (Some(old), Some(new)) = (old, new) else {
            continue;
        };
        if let Some(text) = rust::transplant(old, new) {
            mixed.before.push((old_path, text.into()));
        }
        if let Some(text) = rust::transplant(new, old) {
            mixed.old.push((&change.path, text.into()));
        }
    }
    Ok(mixed)
}

/// Takes apart the files in which whole hunks are tests: a build file's rules for them, and Python's doc tests.
async fn add_test_hunks<'a>(
    project: &Project,
    claim: &Claim<'_>,
    files: &files::Files<'a>,
    mixed: &mut Mixed<'a>,
) -> Result<()> {
    let mut paths = files.fix.clone();
    paths.retain(|path| is_build_file(path) || path.ends_with(".py"));
    if paths.is_empty() {
        return Ok(());
    }
    let (diff, olds, news) = tokio::try_join!(
        project.custody.changed_lines(&project.commit, claim.tree),
        project.custody.files(&project.commit, &paths),
        project.custody.files(claim.tree, &paths),
    )?;
    let names_a_test = |line: &&str| {
        line.to_lowercase().contains("test")
            || files.tests.iter().any(|path| line.contains(stem(path)))
    };
    for file in diffs::files(&diff) {
        let path = file.path.as_str();
        let (Some(old), Some((&path, new))) = (olds.get(path), news.get_key_value(path)) else {
            continue;
        };
        let examples = python::Examples::new(old, new);
        let is_for_tests = |hunk: &&Hunk| {
            if is_build_file(path) {
                hunk.added.iter().chain(&hunk.removed).any(names_a_test)
            } else {
                examples.hold(hunk)
            }
        };
        let (for_tests, for_fix): (Vec<_>, Vec<_>) = file.hunks.iter().partition(is_for_tests);
        if !for_tests.is_empty() {
            mixed.before.push((path, without_hunks(old, new, &for_fix)));
            mixed.old.push((path, without_hunks(old, new, &for_tests)));
        }
    }
    Ok(())
}

/// `new`, with `hunks` of its diff from `old` taken back.
pub fn without_hunks(old: &[u8], new: &[u8], hunks: &[&Hunk]) -> Vec<u8> {
    let is_line_end = |byte: &u8| *byte == b'\n';
    let old = Vec::from_iter(old.split_inclusive(is_line_end));
    let new = Vec::from_iter(new.split_inclusive(is_line_end));
    let mut lines = Vec::<&[u8]>::new();
    let mut copied = 0;
    for hunk in hunks {
        lines.extend(new.get(copied..hunk.new.start).unwrap_or_default());
        lines.extend(old.get(hunk.old.clone()).unwrap_or_default());
        copied = hunk.new.end;
    }
    lines.extend(new.get(copied..).unwrap_or_default());
    lines.concat()
}
