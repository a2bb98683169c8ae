//! The command that runs a Python project's tests, with no wrapper and no coverage tool.

use regex::regex;

use super::Tox;
use crate::{
    infer::{Folder, stated::Line},
    words::command,
};

const PYTEST: &str = "python -m pytest";
const MAX_COMMANDS: usize = 3;

/// Whether a line of CI runs the tests, by itself or through a tool.
pub fn runs_tests(folder: Folder, line: &Line) -> bool {
    let is_tool = line.after(&["tox", "nox"]).is_some() && !line.has("install");
    is_tool || plain(folder, line).is_some()
}

/// The commands that CI runs, or else tox. Empty where neither says.
pub fn stated(folder: Folder, job: &[&Line], tox: &Tox) -> Vec<String> {
    let calls_tox = job
        .iter()
        .any(|line| line.has("tox") && !line.has("install"));
    let mut commands = Vec::from_iter(job.iter().filter_map(|line| plain(folder, line)));
    if commands.is_empty() || calls_tox && !tox.commands.is_empty() {
        commands = tox
            .commands
            .iter()
            .filter_map(|line| plain(folder, line))
            .collect();
    }
    if commands.iter().any(|command| command == PYTEST) {
        return vec![PYTEST.into()];
    }
    commands.dedup();
    commands.truncate(MAX_COMMANDS);
    commands
}

/// The command that the project's files suggest.
pub fn usual(folder: Folder) -> &'static str {
    let settings = ["pyproject.toml", "setup.cfg", "tox.ini"].map(|name| folder.text(name));
    let uses_pytest = settings.iter().any(|text| text.contains("pytest"))
        || folder.has_match(regex!(r"(^|/)(conftest\.py|pytest\.ini)$"));
    if uses_pytest {
        PYTEST
    } else if folder.has("runtests.py") {
        "python runtests.py"
    } else if folder.has("tests/runtests.py") {
        "python tests/runtests.py"
    } else if folder.has("manage.py") {
        "python manage.py test"
    } else {
        PYTEST
    }
}

/// `line` as a command for this Python, where it starts a test runner.
fn plain(folder: Folder, line: &Line) -> Option<String> {
    let is_variable = |word: &&String| regex!(r"^[A-Z_]+=").is_match(word);
    let variables = Vec::from_iter(line.words.iter().take_while(is_variable));
    let program = line.words.get(variables.len())?;
    let launcher = regex!(
        r"(^|/)(python[\d.]*|py\.?test|coverage|uv|poetry|pdm|pipenv|hatch|xvfb-run|django-admin)$|\.py$"
    );
    if !launcher.is_match(program) || line.has("install") || line.has("add") {
        return None;
    }
    let is_script = |word: &String| {
        let is_django = word.ends_with("manage.py") && line.has("test") && folder.has(word);
        is_django || word.ends_with(".py") && folder.has_test_script(word)
    };
    let django = line
        .after(&["django", "django-admin"])
        .filter(|_| line.has("test"));
    let (runner, arguments) = if let Some(arguments) = line.after(&["pytest", "py.test"]) {
        (PYTEST, pytest_arguments(folder, arguments))
    } else if let Some(arguments) = line.after(&["unittest"]) {
        ("python -m unittest", literal(arguments))
    } else if let Some(arguments) = django {
        ("python -m django", literal(arguments))
    } else {
        let script = line.words.iter().position(is_script)?;
        ("python", literal(&line.words[script..]))
    };
    let variables = variables
        .into_iter()
        .filter(|it| regex!(r"^[A-Z_]+=[\w./:-]*$").is_match(it));
    let mut parts = Vec::from_iter(variables.cloned());
    parts.extend([runner.into(), command(&arguments)]);
    Some(parts.join(" ").trim_end().into())
}

/// `arguments`, less those that only CI can fill in, and those that stop early or write CI's own report.
fn literal(arguments: &[String]) -> Vec<String> {
    let unwanted = regex!(r"[${]|^(-f|--failfast|--cov.*|--testrunner.*|xmlrunner\..*)$");
    Vec::from_iter(
        arguments
            .iter()
            .filter(|word| !unwanted.is_match(word))
            .cloned(),
    )
}

/// Those of pytest's arguments that choose its tests.
fn pytest_arguments(folder: Folder, arguments: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut arguments = arguments.iter().peekable();
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next_if(|it| !it.starts_with('-'));
        match argument.as_str() {
            "-m" | "-k" | "-c" | "--ignore" | "--deselect" | "--ds" | "--pyargs" => {
                if let Some(value) = value().filter(|it| !it.contains(['$', '{'])) {
                    kept.extend([argument.clone(), value.clone()]);
                }
            }
            "--cov" | "--cov-config" | "--rootdir" => drop(value()),
            option
                if regex!(r"^--(doctest-|(ignore|deselect|ds|import-mode)=)[^${]*$")
                    .is_match(option) =>
            {
                kept.push(argument.clone());
            }
            path if folder.has(path) || folder.has_folder(path) && path != "." => {
                kept.push(argument.clone())
            }
            _ => {}
        }
    }
    kept
}
