//! Makes up the narrow command for a change that names none: one that runs just its changed tests.

use std::collections::BTreeSet;

use anyhow::Result;
use pullwright_protocol::{Oid, decode};
use regex::regex;
use serde_json::Value;

use crate::{Project, split::names::stem, words::quoted};

/// The most test files that one command names. More than that are left to the suite.
const MAX_FILES: usize = 50;
/// How deep one script of package.json may call others.
const MAX_SCRIPT_DEPTH: usize = 4;

/// A command that runs the tests in `paths`, as `tree` has them. `None` where their runner is unknown.
pub async fn narrow_command(
    project: &Project,
    tree: &Oid,
    paths: &[String],
) -> Result<Option<String>> {
    if paths.len() > MAX_FILES {
        return Ok(None);
    }
    let manifests = Vec::from_iter(paths.iter().flat_map(|path| manifests_above(path)));
    let wanted = Vec::from_iter(paths.iter().chain(&manifests).map(String::as_str));
    let files = project.custody.files(tree, &wanted).await?;
    let text = |path: &str| files.get(path).map(|bytes| decode(bytes).into_owned());
    let present = Vec::from_iter(
        paths
            .iter()
            .map(String::as_str)
            .filter(|path| files.contains_key(path)),
    );
    let matching = |pattern: &regex::Regex| {
        Vec::from_iter(
            present
                .iter()
                .copied()
                .filter(|path| pattern.is_match(path)),
        )
    };
    let suite = project.config.suite_command();

    let mut steps = Vec::new();
    steps.extend(python(
        &matching(regex!(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")),
        suite,
        &text,
    ));
    steps.extend(node(&matching(regex!(r"\.[cm]?[jt]sx?$")), &text));
    steps.extend(cargo(&matching(regex!(r"\.rs$")), &text));
    steps.extend(go(&matching(regex!(r"_test\.go$"))));
    steps.extend(with_files("prove -l", &matching(regex!(r"\.t$"))));
    if suite.is_none() {
        steps.extend(
            matching(regex!(r"\.sh$"))
                .iter()
                .map(|path| format!("bash {}", path_word(path))),
        );
    }
    Ok((!steps.is_empty()).then(|| steps.join("\n")))
}

/// Gives the text of a changed file, or of a manifest above one.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The manifests that may describe the file at `path`, the nearest first.
fn manifests_above(path: &str) -> Vec<String> {
    let name = if path.ends_with(".rs") {
        "Cargo.toml"
    } else {
        "package.json"
    };
    let folders = path
        .rmatch_indices('/')
        .map(|(end, _)| &path[..=end])
        .chain([""]);
    folders.map(|folder| format!("{folder}{name}")).collect()
}

/// `path` as one word of a command, which no program takes for an option.
fn path_word(path: &str) -> String {
    if regex!(r"^[\w.][\w./@+-]*$").is_match(path) {
        path.into()
    } else {
        quoted(&format!("./{path}"))
    }
}

fn with_files(command: &str, paths: &[&str]) -> Option<String> {
    let words = Vec::from_iter(paths.iter().map(|path| path_word(path)));
    (!words.is_empty()).then(|| format!("{command} {}", words.join(" ")))
}

fn python(paths: &[&str], suite: Option<&str>, text: Files) -> Option<String> {
    let uses_unittest = |path: &&str| text(path).is_some_and(|text| text.contains("TestCase"));
    let runner = match suite {
        Some(suite) if suite.contains("python -m pytest") => "python -m pytest",
        Some(suite) if suite.contains("pytest") => "python3 -m pytest",
        _ if paths.iter().all(uses_unittest) => "python3 -m unittest",
        _ => "python3 -m pytest",
    };
    with_files(runner, paths)
}

fn go(paths: &[&str]) -> Option<String> {
    let folder = |path: &&str| {
        format!(
            "./{}",
            path.rsplit_once('/').map_or("", |(folder, _)| folder)
        )
    };
    let packages = BTreeSet::from_iter(paths.iter().map(folder));
    with_files(
        "go test",
        &Vec::from_iter(packages.iter().map(String::as_str)),
    )
}

fn cargo(paths: &[&str], text: Files) -> BTreeSet<String> {
    let command = |path: &&str| {
        let manifest = manifests_above(path)
            .into_iter()
            .find(|it| text(it).is_some())?;
        let inside = &path[manifest.len() - "Cargo.toml".len()..];
        let mut command = "cargo test".to_owned();
        if manifest != "Cargo.toml" {
            command += &format!(" --manifest-path {}", path_word(&manifest));
        }
        if regex!(r"^tests/[^/]+$").is_match(inside) {
            command += &format!(" --test {}", path_word(stem(path)));
        }
        Some(command)
    };
    let mut commands = BTreeSet::from_iter(paths.iter().filter_map(command));
    if commands.contains("cargo test") {
        commands.retain(|command| !command.starts_with("cargo test --test"));
    }
    commands
}

/// The runner's step of the package's `test` script, with `paths` in place of the files that it names.
fn node(paths: &[&str], text: Files) -> Option<String> {
    let is_support = |path: &&str| {
        regex!(r"(^|/)_*(helpers?|fixtures?|support|mocks|utils?|types)_*/|(\.d|-d|\.tst)\.ts$")
            .is_match(path)
    };
    let paths = Vec::from_iter(paths.iter().copied().filter(|path| !is_support(path)));
    let script_of = |manifest: &String| {
        let package: Value = serde_json::from_str(&text(manifest)?).ok()?;
        Some((
            manifest.clone(),
            runner_step(&package["scripts"], "test", 0)?,
        ))
    };
    let found = manifests_above(paths.first()?).iter().find_map(script_of);
    let uses_own_runner = paths
        .iter()
        .all(|path| text(path).is_some_and(|text| text.contains("node:test")));
    let Some((manifest, step)) = found else {
        return with_files("node --test", &paths).filter(|_| uses_own_runner);
    };
    let folder = manifest.trim_end_matches("package.json");
    let inside = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(folder)));
    let command = with_files(&without_files(&step), &inside)?;
    if folder.is_empty() {
        return Some(command);
    }
    Some(format!("(cd {} && {command})", path_word(folder)))
}

fn is_runner(word: &str) -> bool {
    regex!(r"(^|/)(jest|vitest|_?mocha|ava|tape|tap|borp)(\.js)?$").is_match(word)
        || word == "--test"
}

/// The last step of the script `name`, or of one that it calls, that starts a test runner.
fn runner_step(scripts: &Value, name: &str, depth: usize) -> Option<String> {
    let steps = Vec::from_iter(scripts[name].as_str()?.split("&&").map(str::trim));
    let direct = steps
        .iter()
        .rev()
        .find(|step| step.split_whitespace().any(is_runner) && !step.contains(" run "));
    let direct = direct.or(steps.iter().find(|step| step.contains("vitest run")));
    let called = |step: &&str| {
        let found = regex!(r"^(?:npm|pnpm|yarn)(?: run)? ([\w:-]+)").captures(step)?;
        runner_step(scripts, &found[1], depth + 1)
    };
    match direct {
        Some(step) => Some(step.to_string()),
        None if depth < MAX_SCRIPT_DEPTH => steps.iter().find_map(called),
        None => None,
    }
}

/// `step` without its coverage tool and its files, as a command that works outside a script.
fn without_files(step: &str) -> String {
    let words = Vec::from_iter(
        regex!(r#"(?:[^\s'"]|'[^']*'|"[^"]*")+"#)
            .find_iter(step)
            .map(|word| word.as_str()),
    );
    let is_variable = |word: &&str| regex!(r"^[A-Z_]+=").is_match(word);
    let runner = words.iter().position(|word| is_runner(word)).unwrap_or(0);
    let start = words[..runner]
        .iter()
        .rposition(|word| ["node", "tsx"].contains(word))
        .unwrap_or(runner);

    let mut kept = Vec::from_iter(words[..start].iter().copied().filter(is_variable));
    if words.get(start) != Some(&"node") {
        kept.extend(["npx", "--no-install"]);
    }
    let takes_a_path = regex!(
        r"^(-r|-c|--(require|import|loader|config|file|rootDir|root|dir|project|ignore|exclude|reporter)|-R)$"
    );
    for (index, word) in words.iter().enumerate().skip(start) {
        let is_path = !word.starts_with('-')
            && regex!(r"[/*]|\.[cm]?[jt]s\b|^(tests?|spec|src|lib)$").is_match(word);
        let is_file = index > runner && is_path && !takes_a_path.is_match(words[index - 1]);
        if !is_file && !word.starts_with("--coverage") {
            kept.push(word);
        }
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packages_own_runner_and_options_are_kept() {
        for (scripts, command) in [
            (r#""test": "xo && c8 ava && tsd""#, "npx --no-install ava"),
            (
                r#""test": "npm run lint && npm run unit", "unit": "c8 --100 node --test""#,
                "node --test",
            ),
            (
                r#""test": "mocha --require test/env.js -R spec test/ test/more/""#,
                "npx --no-install mocha --require test/env.js -R spec",
            ),
            (
                r#""test": "nyc tape 'test/**/*.js'""#,
                "npx --no-install tape",
            ),
            (
                r#""test": "cross-env TZ=UTC jest --coverage""#,
                "TZ=UTC npx --no-install jest",
            ),
            (
                r#""test": "pnpm lint && vitest run""#,
                "npx --no-install vitest run",
            ),
        ] {
            let package = |_: &str| Some(format!(r#"{{"scripts": {{{scripts}}}}}"#));
            assert_eq!(
                node(&["a b.js"], &package),
                Some(format!("{command} './a b.js'"))
            );
        }
        let endless = |_: &str| Some(r#"{"scripts": {"test": "npm test"}}"#.into());
        assert_eq!(node(&["a.js"], &endless), None);
    }
}
