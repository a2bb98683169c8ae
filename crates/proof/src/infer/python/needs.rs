//! What a Python project's tests need, from wherever it has written that down.

use std::collections::BTreeSet;

use regex::regex;
use serde_json::Value;

use super::{Tox, options};
use crate::{
    infer::{Folder, folder::strings, stated::Line},
    words::{command, word},
};

/// The names under which projects list what their tests need, the likeliest first.
pub const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

/// What to install, besides the project itself.
#[derive(Default)]
pub struct Needs {
    /// Files of requirements.
    pub lists: BTreeSet<String>,
    pub extras: BTreeSet<String>,
    /// Dependency groups.
    pub groups: BTreeSet<String>,
    packages: BTreeSet<String>,
    /// Those that CI names. Some may be for other jobs of a matrix, and clash.
    packages_in_ci: BTreeSet<String>,
}

impl Needs {
    /// What CI and tox install, and what the project lists under the usual names.
    pub fn read(folder: Folder, pyproject: &Value, job: &[&Line], tox: &Tox) -> Self {
        let mut needs = Self::default();
        for line in job {
            needs.add_line(folder, pyproject, line);
        }
        needs.packages_in_ci = std::mem::take(&mut needs.packages);
        for requirement in &tox.deps {
            needs.add_requirement(folder, requirement);
        }
        needs.extras.extend(tox.extras.iter().cloned());
        needs.groups.extend(tox.groups.iter().cloned());
        let has_no_list =
            needs.lists.is_empty() && needs.extras.is_empty() && needs.groups.is_empty();
        // `dev` often holds far more than tests need.
        let names = if has_no_list {
            &TEST_GROUPS
        } else {
            &TEST_GROUPS[..3]
        };
        needs.add_usual(folder, pyproject, names);
        if folder.has("requirements.txt") {
            needs.lists.insert("requirements.txt".into());
        }
        needs
            .groups
            .retain(|name| !pyproject["dependency-groups"][name].is_null());
        needs
    }

    /// Takes in a command of CI, if it installs something.
    fn add_line(&mut self, folder: Folder, pyproject: &Value, line: &Line) {
        let is_pip = line.after(&["pip", "pip3"]).is_some() && line.has("install");
        let uses_other_source = line
            .words
            .iter()
            .any(|it| regex!(r"^(-[if]|--\S*(index|links)\S*)$").is_match(it));
        if uses_other_source || !is_pip && line.after(&["uv", "pdm"]).is_none() {
            return;
        }
        if line.has("--all-extras") {
            let extras = pyproject["project"]["optional-dependencies"].as_object();
            self.extras
                .extend(extras.into_iter().flat_map(|it| it.keys().cloned()));
        }
        let arguments = line.after(&["install", "sync", "run"]).unwrap_or_default();
        let mut words = arguments.iter().flat_map(|it| match it.split_once('=') {
            Some((option, value)) if it.starts_with("--") => vec![option, value],
            _ => vec![it.as_str()],
        });
        while let Some(argument) = words.next() {
            let mut value = || {
                words
                    .next()
                    .filter(|it| !it.contains('$'))
                    .map(String::from)
            };
            match argument {
                "-r" | "--requirement" => self.lists.extend(value().filter(|it| folder.has(it))),
                "--extra" => self.extras.extend(value()),
                "--group" => self.groups.extend(value()),
                "-c" | "--constraint" | "--no-binary" | "--only-binary" | "--python"
                | "--upgrade-strategy" | "--resolution" | "--progress-bar" => drop(value()),
                _ if is_pip => self.add_requirement(folder, argument),
                _ => {}
            }
        }
    }

    /// Takes in one line of a list of requirements. Tools that no test imports are left out.
    fn add_requirement(&mut self, folder: Folder, text: &str) {
        let text = text.replace("{toxinidir}/", "").replace("{toxinidir}", ".");
        let for_ci_alone = regex!(
            r"(?ix)^( pip | wheel | build | twine | tox(-\w+)* | nox | uv | poetry | pdm | hatch | pipenv | virtualenv
                    | coveralls | codecov | pre-commit | flake8(-\w+)* | black | isort | ruff | mypy | pylint )([^\w-]|$)"
        );
        if let Some(list) = text.strip_prefix("-r").map(str::trim) {
            self.lists.extend(folder.has(list).then(|| list.into()));
        } else if let Some(found) = regex!(r"^(?:-e *)?\./?\[([\w, -]+)\]$").captures(&text) {
            self.extras
                .extend(found[1].split(',').map(|it| it.trim().into()));
        } else if regex!(r"^\w[\w.-]*(\[[\w, -]+\])? *([<>=!~;][^${]*)?$").is_match(&text)
            && !for_ci_alone.is_match(&text)
            && !folder.has_folder(&text)
        {
            self.packages.insert(text);
        }
    }

    /// Adds, of each kind of list, the first that has one of `names`.
    fn add_usual(&mut self, folder: Folder, pyproject: &Value, names: &[&'static str]) {
        let first_in = |table: &Value| names.iter().copied().find(|name| !table[name].is_null());
        let setup = [folder.text("setup.py"), folder.text("setup.cfg")].concat();
        let keys = regex!(r#"(?m)["'](\w+)["']\]?\s*[:=]|^(\w+) *="#).captures_iter(&setup);
        let keys = Vec::from_iter(keys.map(|key| key.extract::<1>().1[0]));
        let in_setup = names.iter().copied().find(|name| keys.contains(name));
        let extra = first_in(&pyproject["project"]["optional-dependencies"]).or(in_setup);
        self.extras.extend(extra.map(String::from));
        self.groups
            .extend(first_in(&pyproject["dependency-groups"]).map(String::from));

        let lists = names.iter().copied().flat_map(|name| {
            [
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
                format!("requirements/{name}.txt"),
                format!("{name}/requirements.txt"),
            ]
        });
        self.lists
            .extend(lists.filter(|name| folder.has(name)).take(1));

        let tools = &pyproject["tool"];
        let pdm = &tools["pdm"]["dev-dependencies"];
        let mut requirements = strings(&tools["uv"]["dev-dependencies"]);
        requirements.extend(
            first_in(pdm)
                .into_iter()
                .flat_map(|name| strings(&pdm[name])),
        );
        let hatch_file = folder.toml("hatch.toml");
        for environments in [&tools["hatch"]["envs"], &hatch_file["envs"]] {
            for name in ["default", "test", "tests", "hatch-test"] {
                let environment = &environments[name];
                requirements.extend(strings(&environment["dependencies"]));
                requirements.extend(strings(&environment["extra-dependencies"]));
                self.extras.extend(
                    strings(&environment["features"])
                        .into_iter()
                        .map(String::from),
                );
            }
        }
        for requirement in requirements {
            self.add_requirement(folder, requirement);
        }
    }

    /// The lines with which pip installs all of it. The project comes last, so that no copy hides its source.
    pub fn pip_lines(&self, is_package: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.groups.is_empty() {
            lines.push("pip install -q 'pip>=25.1'".into());
        }
        // Lists with hashes allow nothing beside them.
        if !self.lists.is_empty() {
            lines.push(format!("pip install -q{}", options("-r", &self.lists)));
        }
        if !self.packages_in_ci.is_empty() {
            let packages = Vec::from_iter(self.packages_in_ci.iter().cloned());
            lines.push(format!("pip install -q {} || true", command(&packages)));
        }
        let mut rest = options("--group", &self.groups);
        for package in &self.packages {
            rest += &format!(" {}", word(package));
        }
        if is_package && self.extras.is_empty() {
            rest += " -e .";
        } else if is_package {
            let extras = Vec::from_iter(self.extras.iter().map(String::as_str));
            rest += &options("-e", [format!(".[{}]", extras.join(","))]);
        }
        if !rest.is_empty() {
            lines.push(format!("pip install -q{rest}"));
        }
        lines
    }
}
