//! What is inferred from the files that real projects have.

use super::{Inferred, Tree, from_tree};

type Files<'a> = &'a [(&'a str, &'a str)];

const PYTEST: &str = "python -m pytest";
const A_TEST: (&str, &str) = ("tests/test_a.py", "");
const JEST: (&str, &str) = (
    "package.json",
    r#"{"scripts": {"test": "jest", "build": "tsc"}}"#,
);

fn infer(files: Files) -> Inferred {
    let texts = files
        .iter()
        .map(|(path, text)| (path.to_string(), text.to_string()));
    from_tree(&Tree {
        paths: files.iter().map(|(path, _)| path.to_string()).collect(),
        texts: texts.collect(),
    })
}

/// Asserts that set-up has these lines, in this order, and that the suite is `test`.
#[track_caller]
fn check(files: Files, setup: &[&str], test: &str) {
    let config = infer(files).config;
    let found = config.setup.unwrap_or_default();
    let mut lines = found.lines();
    for line in setup {
        assert!(lines.any(|it| it == *line), "{line:?} is not in:\n{found}");
    }
    assert_eq!(setup.is_empty(), found.is_empty(), "{found}");
    assert_eq!(config.test.unwrap_or_default(), test);
}

fn workflow(steps: &[&str]) -> String {
    let steps = String::from_iter(steps.iter().map(|step| format!("      - run: {step}\n")));
    format!(
        "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v5\n{steps}"
    )
}

#[test]
fn pythons_lock_file_picks_the_tool() {
    let project = (
        "pyproject.toml",
        "[project.optional-dependencies]\ntests = []\ndocs = []\n[dependency-groups]\ndev = []",
    );
    for (lock, line) in [
        (
            ("uv.lock", ""),
            "uv sync -q --active --inexact --python $VIRTUAL_ENV --frozen --extra tests --group dev",
        ),
        (
            ("poetry.lock", ""),
            "poetry install --no-interaction --all-extras",
        ),
        (
            ("pdm.lock", "[metadata]\ngroups = ['default', 'tests']"),
            "pdm sync --group tests",
        ),
        (("pdm.lock", "[metadata]\ngroups = ['default']"), "pdm sync"),
        (("Pipfile", ""), "pipenv install --dev --skip-lock"),
        (
            ("requirements.txt", ""),
            "pip install -q --group dev -e '.[tests]'",
        ),
    ] {
        check(
            &[project, lock, A_TEST],
            &["source .venv/bin/activate", line],
            PYTEST,
        );
    }
}

#[test]
fn what_tests_need_is_read_from_pdm_hatch_and_tox() {
    let package = "[project]\nname = 'a'\n";
    for (table, line) in [
        (
            "[tool.pdm.dev-dependencies]\ntest = ['six>=1']\ndoc = ['sphinx']",
            "pip install -q 'six>=1' -e .",
        ),
        (
            "[tool.hatch.envs.hatch-test]\nextra-dependencies = ['six']\nfeatures = ['cli']",
            "pip install -q six -e '.[cli]'",
        ),
        (
            "[tool.tox.env_run_base]\ndeps = ['six', 'mypy']",
            "pip install -q six -e .",
        ),
    ] {
        check(
            &[("pyproject.toml", &format!("{package}{table}")), A_TEST],
            &[line],
            PYTEST,
        );
    }
    let tox = "[testenv]\ndeps =\n  -r{toxinidir}/ci.txt\n  six  # why\n  py27: mock\nextras = a, b\n\
               commands = coverage run -m pytest --cov src -n 2 {posargs:tests}\n[testenv:docs]\ndeps = sphinx";
    check(
        &[
            ("setup.py", ""),
            ("tox.ini", tox),
            ("ci.txt", ""),
            ("src/a.py", ""),
            A_TEST,
        ],
        &["pip install -q -r ci.txt", "pip install -q six -e '.[a,b]'"],
        "python -m pytest tests",
    );
}

#[test]
fn ci_names_the_command_and_what_it_needs() {
    let ci = workflow(&[
        "python -m pip install -U pip coveralls 'Django~=${{ matrix.django }}' pytz .[extra]",
        "python download_test_data.py",
        "coverage run --branch runtests.py --parallel=${{ matrix.n }} | tee log",
    ]);
    check(
        &[
            ("setup.py", ""),
            ("runtests.py", ""),
            ("download_test_data.py", ""),
            (".github/workflows/ci.yml", &ci),
            A_TEST,
        ],
        &[
            "pip install -q pytz || true",
            "pip install -q -e '.[extra]'",
        ],
        "python runtests.py",
    );
    let ci = workflow(&["npm ci --legacy-peer-deps", "npm run build", "npm test"]);
    check(
        &[JEST, (".github/workflows/ci.yml", &ci)],
        &[
            "npm install --no-package-lock --no-audit --no-fund --legacy-peer-deps",
            "npm run build",
        ],
        "npm test",
    );
    let ci = workflow(&["cd src && sh 'run tests.sh' --all"]);
    let files = [
        ("src/run tests.sh", ""),
        ("src/Makefile", ""),
        (".github/workflows/ci.yml", &ci),
    ];
    check(&files, &[], "(cd src && sh 'run tests.sh' --all)");
}

#[test]
fn a_repositorys_steps_for_an_agent_replace_ours_and_its_dev_container_adds_to_them() {
    let steps = workflow(&[
        "sudo apt-get install jq",
        "npx playwright install --with-deps",
        "npm install --force",
        "npm run generate",
    ]);
    let config = infer(&[JEST, (".github/workflows/copilot-setup-steps.yml", &steps)]).config;
    assert_eq!(
        config.setup.unwrap(),
        "npm install --force\ntimeout 300 bash -ec 'npm run generate' || true"
    );

    let container = r#"{ // With comments
        "image": "example/node", "postCreateCommand": {"a": "npm install", "b": ["make", "types"], "c": "npm run dev"}, }"#;
    let files = [JEST, (".devcontainer/devcontainer.json", container)];
    check(
        &files,
        &["timeout 300 bash -ec 'make types' || true"],
        "npm test",
    );
    assert!(!infer(&files).config.setup.unwrap().contains("dev"));
    assert_eq!(infer(&files).config.image.unwrap(), "example/node");
}

#[test]
fn nodes_lock_file_picks_the_tool() {
    let global = |package| format!("npm install --global --force --prefix ~/.tools {package}");
    let pnpm = [JEST, ("pnpm-lock.yaml", "lockfileVersion: '6.0'")];
    check(
        &pnpm,
        &[&global("pnpm@8"), "pnpm install --frozen-lockfile"],
        "pnpm test",
    );
    let yarn = [JEST, ("yarn.lock", ""), (".yarnrc.yml", "yarnPath: a.cjs")];
    check(
        &yarn,
        &[&global("yarn"), "yarn install --immutable"],
        "yarn test",
    );
    let bun = [("package.json", "{}"), ("bun.lock", ""), ("a.test.ts", "")];
    check(
        &bun,
        &[&global("bun@latest"), "bun install --frozen-lockfile"],
        "bun test",
    );
    check(
        &[("package.json", "{}"), ("package-lock.json", "")],
        &["npm ci --no-audit --no-fund"],
        "",
    );
}

#[test]
fn a_workspaces_packages_are_built_in_order() {
    let package = |name: &str, needs: &str| {
        format!(
            r#"{{"name": "{name}", "main": "dist/index.js", "dependencies": {{"{needs}": "*"}},
                 "scripts": {{"build": "tsc", "test": "jest"}}}}"#
        )
    };
    let files = [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("packages/a/package.json", &package("a", "b")),
        ("packages/b/package.json", &package("b", "c")),
        ("packages/c/package.json", &package("c", "other")),
    ];
    let builds = [
        "(cd packages/c && npm run build)",
        "(cd packages/b && npm run build)",
    ];
    check(&files, &builds, "npm test --workspaces --if-present");
}

#[test]
fn projects_in_sub_folders_count_where_the_top_has_no_tests() {
    let below = [
        ("backend/pyproject.toml", "[project]"),
        ("backend/test_a.py", ""),
        ("my app/package.json", JEST.1),
        ("my app/inner/package.json", JEST.1),
        ("examples/one/package.json", JEST.1),
        ("Makefile", "test:\n"),
    ];
    check(
        &below,
        &[
            "(cd backend && pip install -q -e .)",
            "(cd 'my app' && npm install --no-package-lock --no-audit --no-fund)",
        ],
        "(cd backend && python -m pytest)\n(cd 'my app' && npm test)",
    );
    let top = [("go.mod", ""), ("a_test.go", "")];
    check(
        &[&below[..2], &top].concat(),
        &["go mod download"],
        "go test ./...",
    );
}

#[test]
fn other_ecosystems_get_set_up_and_a_suite() {
    let npm = "npm install --no-package-lock --no-audit --no-fund";
    check(
        &[("package.json", "{}"), ("Makefile", "test:")],
        &[npm],
        "make -k test",
    );
    let java = ("src/test/ATest.java", "");
    check(
        &[("pom.xml", ""), java],
        &["mvn -B -q -DskipTests test"],
        "mvn -B -ntp --fail-at-end test",
    );
    check(
        &[("build.gradle.kts", ""), java],
        &["gradle --no-daemon -q testClasses"],
        "gradle --no-daemon --continue cleanTest test",
    );
    check(
        &[("Gemfile", ""), ("spec/a_spec.rb", "")],
        &["bundle install --quiet"],
        "bundle exec rspec",
    );
    check(
        &[("composer.json", "{}"), ("phpunit.xml.dist", "")],
        &["composer install --no-interaction --no-progress"],
        "composer exec -- phpunit --log-junit .phpunit-report.xml",
    );
    check(
        &[
            (
                "CMakeLists.txt",
                "option(ZIP_BUILD_TESTS \"\" OFF)\noption(ZIP_FUZZ_TESTS)\nenable_testing()",
            ),
            ("Makefile", "test:\n"),
        ],
        &["cmake -S . -B build -DZIP_BUILD_TESTS=ON"],
        "cmake --build build --parallel $(nproc)\nctest --test-dir build --output-on-failure",
    );
    check(
        &[("Makefile", "test := 1\nall: a\nlint check: all\n")],
        &["make all"],
        "make -k check",
    );
    check(
        &[("Cargo.toml", "[package]\n[workspace]\nmembers = ['a']")],
        &["cargo fetch"],
        "cargo test --workspace",
    );
    check(
        &[("go.work", "use (\n\t.\n\t./b\n)"), ("b/b_test.go", "")],
        &["go mod download"],
        "go test ./... ./b/...",
    );
}

#[test]
fn a_pin_picks_the_images_tag() {
    let python = |range| format!("[project]\nrequires-python = '{range}'");
    for (files, image) in [
        (&[JEST, (".nvmrc", "v22.3.0\n")][..], "node:22"),
        (&[JEST, (".nvmrc", "lts/*")], "node:lts"),
        (
            &[("package.json", r#"{"engines": {"node": ">=18 <40"}}"#)],
            "node:24",
        ),
        (
            &[JEST, (".tool-versions", "ruby 3.1\nnodejs 18.2.0")],
            "node:18",
        ),
        (&[("pyproject.toml", &python(">=3.9"))], "python:3"),
        (&[("pyproject.toml", &python(">=3.9,<3.13"))], "python:3.12"),
        (
            &[
                ("pyproject.toml", &python(">=3.9")),
                (".python-version", "3.10.4"),
            ],
            "python:3.10",
        ),
    ] {
        assert_eq!(infer(files).config.image.unwrap(), image);
    }
}

#[test]
fn files_that_are_malformed_or_only_configure_a_linter_suggest_nothing() {
    let nested = "[".repeat(100_000);
    let aliases = (0..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)
    });
    let files = [
        ("pyproject.toml", "[tool.ruff]"),
        (".devcontainer.json", &nested),
        (".github/workflows/a.yml", &nested),
        (".github/workflows/b.yml", &aliases),
        (".github/workflows/c.yml", "jobs: [1]"),
    ];
    check(&files, &[], "");
}
