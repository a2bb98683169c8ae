//! Set-up and test commands for a repository that names none, from the files at its top.

use crate::RepoConfig;

pub const MANIFESTS: &str = "uv.lock poetry.lock pyproject.toml setup.py package.json package-lock.json \
    npm-shrinkwrap.json pnpm-lock.yaml yarn.lock .yarnrc.yml Cargo.toml go.mod";
pub const REQUIREMENTS: &str = "requirements.txt requirements-dev.txt requirements_dev.txt dev-requirements.txt \
    requirements-test.txt test-requirements.txt requirements/dev.txt requirements/test.txt requirements/tests.txt";

/// `file` gives the text of one of the files above. A polyglot gets each language's commands.
pub fn infer(file: impl Fn(&str) -> Option<String>) -> RepoConfig {
    let has = |name| file(name).is_some();
    let cargo = has("Cargo.toml").then(|| (vec!["cargo fetch".into()], Some("cargo test")));
    let go = has("go.mod").then(|| (vec!["go mod download".into()], Some("go test ./...")));
    let (setups, tests): (Vec<_>, Vec<_>) = [python(&file), node(&file), cargo, go]
        .into_iter()
        .flatten()
        .unzip();
    let joined = |commands: Vec<String>| {
        commands
            .into_iter()
            .reduce(|all, next| format!("{all} && {next}"))
    };
    // Docker's official images. Node's comes last, since many projects in other languages have a package.json.
    let images = [
        (has("Cargo.toml"), "rust:1"),
        (has("go.mod"), "golang:1"),
        (python(&file).is_some(), "python:3"),
        (has("package.json"), "node:lts"),
    ];
    RepoConfig {
        image: images
            .into_iter()
            .find_map(|(fits, image)| fits.then(|| image.into())),
        setup: joined(setups.concat()),
        test: joined(tests.into_iter().flatten().map(String::from).collect()),
        ..RepoConfig::default()
    }
}

type Commands = Option<(Vec<String>, Option<&'static str>)>;

fn python(file: &impl Fn(&str) -> Option<String>) -> Commands {
    let tool = |name| {
        format!(
            "{{ command -v {name} || {{ python3 -m venv ~/.tools && ~/.tools/bin/pip install -q {name}; }}; }}"
        )
    };
    let pyproject = file("pyproject.toml")
        .and_then(|text| text.parse::<toml::Table>().ok())
        .unwrap_or_default();
    let names = |table: Option<&toml::Value>| {
        Vec::from_iter(
            ["test", "tests", "testing", "dev"]
                .into_iter()
                .filter(|name| table.is_some_and(|it| it.get(name).is_some())),
        )
    };
    let extras = names(
        pyproject
            .get("project")
            .and_then(|project| project.get("optional-dependencies")),
    );
    let groups = names(pyproject.get("dependency-groups"));
    let options = |flag: &str, names: &[&str]| {
        String::from_iter(names.iter().map(|name| format!(" --{flag} {name}")))
    };

    let setup = if file("uv.lock").is_some() {
        vec![
            tool("uv"),
            format!(
                "uv sync --frozen{}{}",
                options("extra", &extras),
                options("group", &groups)
            ),
        ]
    } else if file("poetry.lock").is_some() {
        vec![
            tool("poetry"),
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --all-extras"
                .into(),
        ]
    } else {
        let lists = REQUIREMENTS
            .split_whitespace()
            .filter(|name| file(name).is_some());
        let mut wanted = String::from_iter(lists.map(|name| format!(" -r {name}")));
        if file("setup.py").is_some()
            || ["project", "build-system"]
                .iter()
                .any(|key| pyproject.contains_key(*key))
        {
            // The first fitting group is enough, and `dev` often holds far more than tests need.
            wanted += &format!(" -e '.[{}]'", extras.first().unwrap_or(&"test"));
        }
        let group = options("group", &groups[..groups.len().min(1)]);
        let newer_pip = (!group.is_empty()).then(|| ".venv/bin/pip install -q 'pip>=25.1'".into());
        let install = format!(".venv/bin/pip install -q{wanted}{group} pytest");
        (!wanted.is_empty()).then_some(())?;
        ["python3 -m venv .venv".into()]
            .into_iter()
            .chain(newer_pip)
            .chain([install])
            .collect()
    };
    Some((setup, Some("python -m pytest")))
}

fn node(file: &impl Fn(&str) -> Option<String>) -> Commands {
    let package: serde_json::Value =
        serde_json::from_str(&file("package.json")?).unwrap_or_default();
    // Corepack brings the version that the project names.
    let tool = |name| {
        let package = if package["packageManager"].is_string() || file(".yarnrc.yml").is_some() {
            "corepack"
        } else {
            name
        };
        format!("npm install --global --prefix ~/.tools {package}")
    };
    let (setup, test) = if file("pnpm-lock.yaml").is_some() {
        (
            vec![tool("pnpm"), "pnpm install --frozen-lockfile".into()],
            "pnpm test",
        )
    } else if file("yarn.lock").is_some() {
        let frozen = if file(".yarnrc.yml").is_some() {
            "--immutable"
        } else {
            "--frozen-lockfile"
        };
        (
            vec![tool("yarn"), format!("yarn install {frozen}")],
            "yarn test",
        )
    } else if file("package-lock.json")
        .or(file("npm-shrinkwrap.json"))
        .is_some()
    {
        (vec!["npm ci --no-audit --no-fund".into()], "npm test")
    } else {
        (
            vec!["npm install --no-package-lock --no-audit --no-fund".into()],
            "npm test",
        )
    };
    Some((
        setup,
        package["scripts"]["test"].is_string().then_some(test),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(files: &[(&str, &str)]) -> (String, String) {
        let config = infer(|name| {
            files
                .iter()
                .find(|(path, _)| *path == name)
                .map(|(_, text)| text.to_string())
        });
        (
            config.setup.unwrap_or_default(),
            config.test.unwrap_or_default(),
        )
    }

    #[test]
    fn the_lock_file_picks_the_tool() {
        let project = (
            "pyproject.toml",
            "[project.optional-dependencies]\ntests = []\ndocs = []\n[dependency-groups]\ndev = []",
        );
        let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
        for (files, setup, test) in [
            (
                &[project, ("uv.lock", "")][..],
                "uv sync --frozen --extra tests --group dev",
                "python -m pytest",
            ),
            (
                &[project, ("poetry.lock", "")],
                "poetry install --no-interaction --all-extras",
                "python -m pytest",
            ),
            (
                &[project, ("requirements.txt", "")],
                "-r requirements.txt -e '.[tests]' --group dev pytest",
                "python -m pytest",
            ),
            (
                &[package, ("pnpm-lock.yaml", "")],
                "~/.tools pnpm && pnpm install --frozen-lockfile",
                "pnpm test",
            ),
            (
                &[package, ("yarn.lock", ""), (".yarnrc.yml", "")],
                "corepack && yarn install --immutable",
                "yarn test",
            ),
            (
                &[("package.json", "{}"), ("package-lock.json", "")],
                "npm ci --no-audit --no-fund",
                "",
            ),
            (
                &[("Cargo.toml", ""), ("go.mod", "")],
                "cargo fetch && go mod download",
                "cargo test && go test ./...",
            ),
        ] {
            let found = commands(files);
            assert!(found.0.ends_with(setup) && found.1 == test, "{found:?}");
        }
    }

    #[test]
    fn a_file_that_only_configures_a_linter_needs_no_set_up() {
        assert_eq!(
            commands(&[("pyproject.toml", "[tool.ruff]")]),
            Default::default()
        );
    }
}
