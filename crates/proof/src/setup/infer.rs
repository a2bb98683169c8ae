//! Set-up and test commands for a repository that names none, from the files at its top.

use pullwright_protocol::RepoConfig;

/// The files that say how a project is built.
pub const MANIFESTS: [&str; 12] = [
    "uv.lock",
    "poetry.lock",
    "pyproject.toml",
    "setup.py",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    ".yarnrc.yml",
    "Cargo.toml",
    "go.mod",
];

/// The lists that pip installs from.
pub const REQUIREMENTS: [&str; 9] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
];

/// The names under which Python projects list what their tests need, the likeliest first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

/// Gives the text of one of the files above, where the repository has it.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one language's part of a repository needs.
struct Recipe {
    setup: Vec<String>,
    test: Option<&'static str>,
    /// Docker's official image for the language.
    image: &'static str,
}

/// The settings that a repository's files suggest. A polyglot gets each language's commands.
pub fn infer(file: impl Fn(&str) -> Option<String>) -> RepoConfig {
    let python = python(&file);
    let node = node(&file);
    let cargo = file("Cargo.toml").map(|_| Recipe {
        setup: vec!["cargo fetch".into()],
        test: Some("cargo test"),
        image: "rust:1",
    });
    let go = file("go.mod").map(|_| Recipe {
        setup: vec!["go mod download".into()],
        test: Some("go test ./..."),
        image: "golang:1",
    });
    // Node comes last, since many projects in other languages have a package.json.
    let main = [&cargo, &go, &python, &node].into_iter().flatten().next();
    let image = main.map(|recipe| recipe.image.into());

    let mut setup = Vec::new();
    let mut test = Vec::new();
    for recipe in [python, node, cargo, go].into_iter().flatten() {
        setup.extend(recipe.setup);
        test.extend(recipe.test.map(String::from));
    }
    let in_turn = |commands: Vec<String>| (!commands.is_empty()).then(|| commands.join(" && "));
    RepoConfig {
        image,
        setup: in_turn(setup),
        test: in_turn(test),
        ..RepoConfig::default()
    }
}

fn python(file: Files) -> Option<Recipe> {
    let pyproject = file("pyproject.toml").unwrap_or_default();
    let pyproject = pyproject.parse::<toml::Table>().unwrap_or_default();
    let project = pyproject.get("project");
    let extras = test_groups(project.and_then(|project| project.get("optional-dependencies")));
    let groups = test_groups(pyproject.get("dependency-groups"));

    let setup = if file("uv.lock").is_some() {
        let wanted = options("--extra", &extras) + &options("--group", &groups);
        vec![python_tool("uv"), format!("uv sync --frozen{wanted}")]
    } else if file("poetry.lock").is_some() {
        let install =
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --all-extras";
        vec![python_tool("poetry"), install.into()]
    } else {
        let is_package = file("setup.py").is_some()
            || project.is_some()
            || pyproject.contains_key("build-system");
        // The first fitting group is enough, and `dev` often holds far more than tests need.
        let extra = is_package.then(|| *extras.first().unwrap_or(&"test"));
        pip(file, extra, groups.first().copied())?
    };
    Some(Recipe {
        setup,
        test: Some("python -m pytest"),
        image: "python:3",
    })
}

/// Commands that install the lists, the package itself with `extra`, and `group`. `None` with no list or package.
fn pip(file: Files, extra: Option<&str>, group: Option<&str>) -> Option<Vec<String>> {
    let lists = Vec::from_iter(REQUIREMENTS.into_iter().filter(|name| file(name).is_some()));
    let mut wanted = options("-r", &lists);
    if let Some(extra) = extra {
        wanted += &format!(" -e '.[{extra}]'");
    }
    if wanted.is_empty() {
        return None;
    }
    let mut commands = vec!["python3 -m venv .venv".to_owned()];
    if let Some(group) = group {
        commands.push(".venv/bin/pip install -q 'pip>=25.1'".into());
        wanted += &format!(" --group {group}");
    }
    commands.push(format!(".venv/bin/pip install -q{wanted} pytest"));
    Some(commands)
}

/// Those of [`TEST_GROUPS`] that `table` has.
fn test_groups(table: Option<&toml::Value>) -> Vec<&'static str> {
    let has = |name: &&str| table.is_some_and(|table| table.get(name).is_some());
    TEST_GROUPS.into_iter().filter(has).collect()
}

/// `flag` once for each of `values`, with a space before each.
fn options(flag: &str, values: &[&str]) -> String {
    values
        .iter()
        .map(|value| format!(" {flag} {value}"))
        .collect()
}

/// A command that installs a tool from PyPI, unless the sandbox has it.
fn python_tool(name: &str) -> String {
    format!(
        "{{ command -v {name} || {{ python3 -m venv ~/.tools && ~/.tools/bin/pip install -q {name}; }}; }}"
    )
}

fn node(file: Files) -> Option<Recipe> {
    let has = |name| file(name).is_some();
    let package: serde_json::Value =
        serde_json::from_str(&file("package.json")?).unwrap_or_default();
    // Corepack brings the version that the project names.
    let uses_corepack = package["packageManager"].is_string() || has(".yarnrc.yml");
    let install_tool = |name| {
        let name = if uses_corepack { "corepack" } else { name };
        format!("npm install --global --prefix ~/.tools {name}")
    };
    let (setup, test) = if has("pnpm-lock.yaml") {
        (
            vec![
                install_tool("pnpm"),
                "pnpm install --frozen-lockfile".into(),
            ],
            "pnpm test",
        )
    } else if has("yarn.lock") {
        let frozen = if has(".yarnrc.yml") {
            "--immutable"
        } else {
            "--frozen-lockfile"
        };
        (
            vec![install_tool("yarn"), format!("yarn install {frozen}")],
            "yarn test",
        )
    } else if has("package-lock.json") || has("npm-shrinkwrap.json") {
        (vec!["npm ci --no-audit --no-fund".into()], "npm test")
    } else {
        (
            vec!["npm install --no-package-lock --no-audit --no-fund".into()],
            "npm test",
        )
    };
    // `npm init` writes a script that only says that there are no tests.
    let has_tests = package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"));
    Some(Recipe {
        setup,
        test: has_tests.then_some(test),
        image: "node:lts",
    })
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
