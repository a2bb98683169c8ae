//! Which of a change's files hold nothing but tests or their data.

use anyhow::{Result, ensure};
use pullwright_protocol::{Change, ChangeStatus};

use super::names::{file_name, is_build_file, is_code, is_manifest, is_prose, is_test};
use crate::{Claim, Project};

/// The most files that are looked up to see whether only tests use them.
const MAX_DATA_FILES: usize = 20;

/// A change's paths, by what they are for.
pub struct Files<'a> {
    pub tests: Vec<&'a str>,
    pub fix: Vec<&'a str>,
    /// A warning, where only the author's word tells the fix from the tests.
    pub doubt: Option<String>,
}

pub async fn sort<'a>(project: &Project, claim: &Claim<'a>) -> Result<Files<'a>> {
    let named = named(claim);
    let paths = claim.diff.changes.iter().flat_map(Change::paths);
    let (tests, fix) = paths.partition(|path| is_test(path) || named.contains(path));
    let mut files = Files {
        tests,
        fix,
        doubt: None,
    };

    if files.fix.is_empty() && !named.is_empty() {
        (files.tests, files.fix) = files.tests.iter().partition(|path| named.contains(path));
        files.doubt = files
            .fix
            .first()
            .map(|path| format!("The fix is in {path}, which is named like a test."));
        return Ok(files);
    }
    if files.tests.is_empty() {
        files.move_to_tests(&run_by_command(claim));
    }
    if files.fix.iter().any(|path| is_code(path)) {
        let data = test_data(project, claim, &files.fix).await?;
        files.move_to_tests(&data);
    }
    Ok(files)
}

/// Fails where the claim calls a file a test that is not part of its change.
pub fn check_named(claim: &Claim<'_>) -> Result<()> {
    for path in named(claim) {
        let is_changed = claim
            .diff
            .changes
            .iter()
            .flat_map(Change::paths)
            .any(|it| it == path);
        ensure!(
            is_changed,
            "test_files names {path}, which the change does not touch. Name only changed files, by their paths from the repository's root."
        );
    }
    Ok(())
}

fn named<'a>(claim: &Claim<'a>) -> Vec<&'a str> {
    let relative = |path: &'a String| {
        path.trim_start_matches("/workspace/")
            .trim_start_matches("./")
    };
    claim.test_files.iter().map(relative).collect()
}

impl<'a> Files<'a> {
    /// Takes `paths` for tests, unless that leaves no fix.
    fn move_to_tests(&mut self, paths: &[&'a str]) {
        if paths.len() < self.fix.len() {
            self.fix.retain(|path| !paths.contains(path));
            self.tests.extend(paths);
        }
    }
}

/// The new programs that the narrow command names.
fn run_by_command<'a>(claim: &Claim<'a>) -> Vec<&'a str> {
    let words = Vec::from_iter(
        claim
            .command
            .unwrap_or_default()
            .split([' ', ';', '\n', '\'', '"']),
    );
    let is_run =
        |path: &&str| is_code(path) && words.iter().any(|word| file_name(word) == file_name(path));
    let added = claim
        .diff
        .changes
        .iter()
        .filter(|change| change.status == ChangeStatus::Added);
    added
        .map(|change| change.path.as_str())
        .filter(is_run)
        .collect()
}

/// Those of `paths` that are no code, and that tests name and nothing else does: golden files, and tables of cases.
async fn test_data<'a>(
    project: &Project,
    claim: &Claim<'_>,
    paths: &[&'a str],
) -> Result<Vec<&'a str>> {
    let may_be_data = |path: &&&str| {
        !(is_code(path) || is_prose(path) || is_manifest(path) || is_build_file(path))
    };
    let mut data = Vec::new();
    for &path in paths.iter().filter(may_be_data).take(MAX_DATA_FILES) {
        // A test may name the file, or read its whole folder.
        let mut users = Vec::new();
        for name in path.rsplit('/').take(2) {
            if users.is_empty() {
                users = project.custody.files_that_mention(claim.tree, name).await?;
                users.retain(|user| !is_prose(user) && user != path);
            }
        }
        if !users.is_empty() && users.iter().all(|user| is_test(user)) {
            data.push(path);
        }
    }
    Ok(data)
}
