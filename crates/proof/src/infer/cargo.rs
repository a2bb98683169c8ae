//! Rust, with Cargo.

use serde_json::Value;

use super::{Folder, Recipe, Stated, stated::Line};
use crate::words::word;

pub fn recipe(folder: Folder, stated: &Stated) -> Option<Recipe> {
    if !folder.has("Cargo.toml") {
        return None;
    }
    let manifest = folder.toml("Cargo.toml");
    let job = stated.job(folder, is_plain_test);
    let in_ci = job.into_iter().find(|line| is_plain_test(line));
    let mut test = "cargo test".to_owned();
    // Beside a package at the top, Cargo would leave the members out.
    let workspace = &manifest["workspace"];
    let has_members = workspace["members"].is_array() && workspace["default-members"].is_null();
    let wants_members = in_ci.is_none_or(|line| line.has("--workspace") || line.has("--all"));
    if has_members && wants_members && manifest["package"].is_object() {
        test += " --workspace";
    }
    test.extend(in_ci.and_then(|line| features(&manifest, line)));
    Some(Recipe {
        programs: &["cargo"],
        image: Some("rust:1"),
        install: vec!["cargo fetch".into()],
        // This spares each sandbox compiling the dependencies. What does not compile is for the tests to report.
        finish: vec![format!("{test} --quiet --no-run || true")],
        test: vec![test],
        has_tests: true,
        ..Recipe::default()
    })
}

/// Whether a line of CI runs the usual tests.
fn is_plain_test(line: &Line) -> bool {
    let narrows = [
        "-p",
        "--package",
        "--target",
        "--no-default-features",
        "--manifest-path",
    ];
    line.words.starts_with(&["cargo".into(), "test".into()])
        && line.is_literal()
        && !narrows.iter().any(|option| line.has(option))
}

/// The option with which `line` turns features on, unless one of them is for nightly Rust.
fn features(manifest: &Value, line: &Line) -> Option<String> {
    let is_unstable = |name: &str| name.contains("nightly") || name.contains("unstable");
    let mut declared = manifest["features"].as_object().into_iter().flatten();
    match line.after(&["--features", "-F"]) {
        Some([names, ..]) if !is_unstable(names) => Some(format!(" --features {}", word(names))),
        None if line.has("--all-features") && !declared.any(|(name, _)| is_unstable(name)) => {
            Some(" --all-features".into())
        }
        _ => None,
    }
}
