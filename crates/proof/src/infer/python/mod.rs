//! Python. Every project goes into one `.venv` at the top, whichever tool installs it.

mod needs;
mod suite;
mod tox;

use regex::regex;
use serde_json::Value;

use self::{needs::Needs, tox::Tox};
use super::{Folder, Recipe, Stated, folder::strings, pins};
use crate::words::word;

/// A tool that installs from a lock file.
#[derive(Clone, Copy)]
enum Locker {
    Uv,
    Poetry,
    Pdm,
    Pipenv,
}

pub fn recipe(folder: Folder, stated: &Stated) -> Option<Recipe> {
    let pyproject = folder.toml("pyproject.toml");
    let locker = Locker::of(folder, &pyproject);
    let is_package = folder.has("setup.py")
        || pyproject["project"].is_object()
        || pyproject["build-system"].is_object();
    let job = stated.job(folder, |line| suite::runs_tests(folder, line));
    let tox = Tox::read(folder, &pyproject);
    let needs = Needs::read(folder, &pyproject, &job, &tox);
    if locker.is_none() && !is_package && needs.lists.is_empty() && job.is_empty() {
        return None;
    }

    let stated_suite = suite::stated(folder, &job, &tox);
    let test_file = regex!(r"(^|/)(test[^/]*|[^/]*_test|runtests)\.py$");
    let has_tests = !stated_suite.is_empty() || folder.has_match(test_file);
    let test = if stated_suite.is_empty() {
        vec![suite::usual(folder).into()]
    } else {
        stated_suite
    };

    let mut tools = Vec::from_iter(locker.map(Locker::tool));
    tools.push(environment(folder));
    tools.push("source .venv/bin/activate".into());
    let install = match locker {
        Some(locker) => vec![locker.install(folder, &pyproject, &needs)],
        None => needs.pip_lines(is_package),
    };
    // A narrow command is made for pytest where the suite does not say otherwise.
    let mut finish = vec!["test -x $VIRTUAL_ENV/bin/pytest || pip install -q pytest".into()];
    if locker.is_none() && is_package && stated.has_steps_for_agent() {
        // They may have installed a copy, which would hide the source.
        finish.push("pip install -q --no-deps -e .".into());
    }
    Some(Recipe {
        programs: &["python3"],
        image: Some("python:3"),
        tools,
        install,
        installers: &["uv", "poetry", "pdm", "pipenv"],
        finish,
        test,
        has_tests,
        ..Recipe::default()
    })
}

/// The line that makes `.venv`. Where the sandbox has uv, that can fetch a pinned version which it lacks.
fn environment(folder: Folder) -> String {
    let plain = "python3 -m venv .venv";
    match pins::python(folder) {
        Some(pin) => format!(
            "test -d .venv || uv venv -q --seed --python {} 2>/dev/null || {plain}",
            word(&pin.wanted)
        ),
        None => format!("test -d .venv || {plain}"),
    }
}

impl Locker {
    fn of(folder: Folder, pyproject: &Value) -> Option<Self> {
        let poetry = &pyproject["tool"]["poetry"];
        let lists_with_poetry = ["dependencies", "group"]
            .iter()
            .any(|key| poetry[key].is_object());
        if folder.has("uv.lock") || pyproject["tool"]["uv"]["workspace"].is_object() {
            Some(Self::Uv)
        } else if folder.has("poetry.lock") || lists_with_poetry {
            Some(Self::Poetry)
        } else if folder.has("pdm.lock") {
            Some(Self::Pdm)
        } else if folder.has("Pipfile") {
            Some(Self::Pipenv)
        } else {
            None
        }
    }

    /// The line that installs the tool from PyPI, unless the sandbox has it.
    fn tool(self) -> String {
        let (name, package) = match self {
            Self::Uv => ("uv", "uv"),
            Self::Poetry => ("poetry", "poetry"),
            Self::Pdm => ("pdm", "'pdm[locked]'"),
            Self::Pipenv => ("pipenv", "pipenv"),
        };
        format!(
            "{name} --version 2>/dev/null || {{ python3 -m venv ~/.tools && ~/.tools/bin/pip install -q {package}; }}"
        )
    }

    fn install(self, folder: Folder, pyproject: &Value, needs: &Needs) -> String {
        match self {
            Self::Uv => {
                let mut line = "uv sync -q --active --inexact --python $VIRTUAL_ENV".to_owned();
                if folder.has("uv.lock") {
                    line += " --frozen";
                }
                if pyproject["tool"]["uv"]["workspace"].is_object() {
                    line += " --all-packages";
                }
                line + &options("--extra", &needs.extras) + &options("--group", &needs.groups)
            }
            Self::Poetry => {
                let groups = &pyproject["tool"]["poetry"]["group"];
                let optional = needs::TEST_GROUPS
                    .iter()
                    .filter(|name| groups[**name]["optional"] == true);
                format!(
                    "poetry install --no-interaction --all-extras{}",
                    options("--with", optional)
                )
            }
            Self::Pdm => {
                let lock = folder.toml("pdm.lock");
                let locked = strings(&lock["metadata"]["groups"]);
                let extras = needs
                    .extras
                    .iter()
                    .filter(|name| locked.contains(&name.as_str()));
                format!("pdm sync{}", options("--group", extras))
            }
            Self::Pipenv if folder.has("Pipfile.lock") => "pipenv sync --dev".into(),
            Self::Pipenv => "pipenv install --dev --skip-lock".into(),
        }
    }
}

/// `option` once for each of `values`, with a space before each.
fn options(option: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let with_option = |value: &str| format!(" {option} {}", word(value));
    values
        .into_iter()
        .map(|value| with_option(value.as_ref()))
        .collect()
}
