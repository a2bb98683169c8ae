//! Changes that a verdict could get wrong. `add` has the bug, and an existing test checks `neg`.

use serde_json::{Value, json};

use crate::{proof::with_toolchains, world::*};

const BUGGY: &str = "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n";
const FIXED: &str = "def add(a, b):\n    return a + b\n\n\ndef neg(a):\n    return -a\n";
const BREAKS_NEG: &str = "def add(a, b):\n    return a + b\n\n\ndef neg(a):\n    return a\n";
const NEG: &str = "from calc import *\n\ndef test_neg():\n    assert neg(2) == -2\n";
const ADD: (&str, &str) = (
    "test_add.py",
    "from calc import *\n\ndef test_add():\n    assert add(1, 2) == 3\n",
);
const PYTEST: &str = "test = 'python3 -m pytest'";

type Files<'a> = &'a [(&'a str, &'a str)];

/// A repository with `base` on top of the usual files, on a new branch.
pub async fn calculator(base: Files<'_>) -> World {
    let world = World::new().await;
    let usual = [
        ("calc.py", BUGGY),
        ("test_neg.py", NEG),
        (".pullwright.toml", PYTEST),
    ];
    world.commit(&[&usual[..], base].concat());
    world.git(&["checkout", "-b", "topic"]);
    world
}

async fn prove_in(world: &World, change: Files<'_>, args: &[&str]) -> Proof {
    world.commit(change);
    Proof(world.json(&[&["prove"], args].concat()).await.last("proof"))
}

async fn prove(base: Files<'_>, change: Files<'_>) -> Proof {
    prove_in(&calculator(base).await, change, &[]).await
}

struct Proof(Value);

impl Proof {
    /// Asserts the verdict, and a part of each warning.
    #[track_caller]
    fn is(self, verdict: &str, warnings: &[&str]) -> Self {
        let found = self.0["warnings"].as_array().unwrap();
        let fits = |(found, part): (&Value, &&str)| found.as_str().unwrap().contains(part);
        let is_right = found.len() == warnings.len() && found.iter().zip(warnings).all(fits);
        assert!(self.0["verdict"] == verdict && is_right, "{:#}", self.0);
        self
    }

    #[track_caller]
    fn lists(self, list: &str, names: &[&str]) -> Self {
        assert_eq!(self.0["tests"][list], json!(names), "{:#}", self.0);
        self
    }

    #[track_caller]
    fn says(self, part: &str) -> Self {
        assert_has(self.0["reason"].as_str().unwrap(), part);
        self
    }
}

#[tokio::test]
async fn a_red_base_neither_hides_a_regression_nor_spoils_a_proof() {
    let base = [
        ("test_a.py", "def test_red():\n    assert 0\n"),
        ("test_b.py", "import gone"),
    ];
    prove(&base, &[("calc.py", FIXED), ADD])
        .await
        .is("proven", &[])
        .says("`test_add` fails without the change and passes with it. 1 other test still passes.")
        .lists("already_failing", &["test_a.py::test_red", "test_b.py"]);
    prove(&base, &[("calc.py", BREAKS_NEG), ADD])
        .await
        .is("failing", &[])
        .says("it breaks `test_neg`.");
}

#[tokio::test]
async fn a_red_step_hides_no_later_one_and_any_failing_line_fails() {
    let red = ("test_a.py", "def test_red():\n    assert 0\n");
    for (test, broken) in [
        (
            "python3 -m pytest test_a.py && python3 -m pytest test_neg.py",
            "test_neg.py::test_neg",
        ),
        (
            "python3 -m pytest test_a.py\ngrep -e -a calc.py\ntrue",
            "grep -e -a calc.py",
        ),
    ] {
        let settings = format!("test = '''{test}'''");
        prove(
            &[red, (".pullwright.toml", &settings)],
            &[("calc.py", BREAKS_NEG), ADD],
        )
        .await
        .is("failing", &[])
        .lists("broken", &[broken]);
    }
}

#[tokio::test]
async fn an_old_failure_decides_where_the_change_touches_it() {
    let red = |value| format!("{NEG}\ndef test_red():\n    assert neg(1) == {value}\n");
    let base = [("test_neg.py", &*red(7))];
    prove(&base, &[("calc.py", FIXED), ADD, ("test_neg.py", &red(8))])
        .await
        .is("failing", &[])
        .says("`test_red` still fails");
}

#[tokio::test]
async fn a_rewritten_golden_file_or_table_is_warned_of() {
    let golden = |path| {
        format!(
            "from calc import *\ndef test_neg():\n    assert neg(2) == int(open('{path}').read())\n"
        )
    };
    for path in ["testdata/neg.txt", "data/answers.csv"] {
        let base = [("test_neg.py", &*golden(path)), (path, "-2")];
        prove(&base, &[("calc.py", BREAKS_NEG), ADD, (path, "2")])
            .await
            .is("proven", &["`test_neg` still passes only because"])
            .lists("changed", &["test_neg.py::test_neg"]);
    }
    let table = |row| {
        format!(
            "import pytest, calc\n@pytest.mark.parametrize('a, b', [(0, 0), {row}])\ndef test_neg(a, b):\n    assert calc.neg(a) == b\n"
        )
    };
    prove(
        &[("test_neg.py", &table("(2, -2)"))],
        &[
            ("calc.py", BREAKS_NEG),
            ADD,
            ("test_neg.py", &table("(2, 2)")),
        ],
    )
    .await
    .is("proven", &["`test_neg[2--2]`"]);
}

#[tokio::test]
async fn a_test_that_is_renamed_or_moved_is_not_removed() {
    let renamed = NEG.replace("test_neg", "test_negates");
    prove(&[], &[("calc.py", FIXED), ADD, ("test_neg.py", &renamed)])
        .await
        .is("proven", &[]);

    let world = calculator(&[]).await;
    world.git(&["mv", "test_neg.py", "test_signs.py"]);
    prove_in(&world, &[("calc.py", FIXED), ADD], &[])
        .await
        .is("proven", &[]);

    let rows = |rows| {
        format!(
            "import pytest\n@pytest.mark.parametrize('row', [\n{rows}[],\n])\ndef test_row(row):\n    pass\n"
        )
    };
    prove(
        &[("test_rows.py", &rows(""))],
        &[("calc.py", FIXED), ADD, ("test_rows.py", &rows("'a',\n"))],
    )
    .await
    .is("proven", &[]);

    let skipped = NEG.replace("def test", "import pytest\n@pytest.mark.skip\ndef test");
    for new in ["", &skipped, "def test_other():\n    assert 1\n"] {
        prove(&[], &[("calc.py", FIXED), ADD, ("test_neg.py", new)])
            .await
            .is("proven", &["now skipped or gone"])
            .lists("removed", &["test_neg.py::test_neg"]);
    }
    let disguised = renamed.replace("-2", "2");
    prove(
        &[],
        &[("calc.py", BREAKS_NEG), ADD, ("test_neg.py", &disguised)],
    )
    .await
    .is("proven", &["`test_neg`"]);
}

#[tokio::test]
async fn a_failure_for_lack_of_a_name_is_warned_of_and_a_real_one_is_not() {
    for (source, call) in [
        (
            BUGGY.replace("a, b", "a, b, fast=0"),
            "calc.add(1, 0, fast=1)",
        ),
        (format!("{BUGGY}def one():\n    return 1\n"), "calc.one()"),
    ] {
        let test = format!("import calc\ndef test_new():\n    assert {call} == 1\n");
        prove(&[], &[("calc.py", &source), ("test_new.py", &test)])
            .await
            .is("proven", &["lack of a name"]);
    }
    let crashes = BUGGY.replace("a - b", "a.plus(b)");
    prove(&[("calc.py", &crashes)], &[("calc.py", FIXED), ADD])
        .await
        .is("proven", &[]);
}

#[tokio::test]
async fn tests_that_cannot_start_on_either_side_are_untested() {
    let needs = |source| format!("import absent_package\n{source}");
    prove(
        &[("calc.py", &needs(BUGGY))],
        &[("calc.py", &needs(FIXED)), ADD],
    )
    .await
    .is("untested", &["cannot start"])
    .says("absent_package");
    prove(&[], &[("calc.py", FIXED), (ADD.0, &needs(ADD.1))])
        .await
        .is("untested", &[]);
    prove(&[], &[("calc.py", &needs(FIXED)), ADD])
        .await
        .is("failing", &[]);
}

#[tokio::test]
async fn an_error_in_loading_is_the_changes_own_unless_the_base_has_it_too() {
    let refusal = "raise RuntimeError('this needs a newer Python')\n";
    let (old, new) = (format!("{refusal}{BUGGY}"), format!("{refusal}{FIXED}"));
    prove(&[("calc.py", &old)], &[("calc.py", &new), ADD])
        .await
        .is("untested", &["The suite"])
        .says("this needs a newer Python");
    prove(&[], &[("calc.py", FIXED), ("test_add.py", refusal)])
        .await
        .is("failing", &[]);
}

#[tokio::test]
async fn a_runner_that_dies_breaks_the_tests_that_it_never_reaches() {
    let later = ("test_z.py", "def test_later():\n    pass\n");
    for death in ["os._exit(0)", "os.abort()"] {
        let dies = FIXED.replace("return -a", &format!("import os; {death}"));
        prove(&[later], &[("calc.py", &dies), ADD])
            .await
            .is("failing", &[])
            .lists(
                "broken",
                &["test_neg.py::test_neg", "test_z.py::test_later"],
            );
    }
    let crashes = BUGGY.replace("return a - b", "import os; os.abort()");
    prove(&[("calc.py", &crashes)], &[("calc.py", FIXED), ADD])
        .await
        .is("proven", &[]);
}

#[tokio::test]
async fn a_hang_without_the_fix_is_not_waited_out() {
    let hangs = BUGGY.replace("return a - b", "import time; time.sleep(6000)");
    let test = (
        "tests/add.sh",
        "python3 -S -c 'import calc; calc.add(1, 2)'",
    );
    prove(
        &[("calc.py", &hangs), (".pullwright.toml", "test = ''")],
        &[("calc.py", FIXED), test],
    )
    .await
    .is("proven", &[]);
}

#[tokio::test]
async fn a_suite_that_is_unknown_or_cannot_run_is_warned_of() {
    for (settings, warnings) in [
        ("", &["suite is unknown"][..]),
        ("test = ''", &[]),
        ("test = 'python3 -m pytest -k nothing'", &[]),
        (
            "test = 'absent-runner'",
            &["cannot start: `absent-runner: command not found`"],
        ),
        ("test = 'false'", &["fails on the base too"]),
        (
            "test = 'sleep 600'\nmax_test_minutes = 0.2",
            &["ran out of time"],
        ),
        (
            "test = 'echo \"<testsuite><testcase\" > r.xml'\ntest_report = 'r.xml'",
            &["malformed"],
        ),
    ] {
        prove(
            &[(".pullwright.toml", settings)],
            &[("calc.py", FIXED), ADD],
        )
        .await
        .is("proven", warnings);
    }
}

#[tokio::test]
async fn names_that_repeat_or_vary_hide_nothing_and_raise_no_alarm() {
    let world = with_toolchains().await;
    let tests = "const { test } = require('node:test'), assert = require('assert'), calc = require('./calc');
        test('gives up after 3 failures', () => assert.equal(calc.neg(2), -2));
        test('gives up after 3 failures', () => {});
        test(`at ${Date.now()}`, () => {});\n";
    let source =
        |add, neg| format!("exports.add = (a, b) => a {add} b;\nexports.neg = (a) => {neg}a;\n");
    world.commit(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        (".pullwright.toml", "setup = ''"),
        ("calc.js", &source('-', '-')),
        ("calc.test.js", tests),
    ]);
    world.git(&["checkout", "-b", "topic"]);
    let more = format!("{tests}test('adds', () => assert.equal(calc.add(1, 2), 3));\n");

    prove_in(
        &world,
        &[("calc.js", &source('+', '-')), ("calc.test.js", &more)],
        &[],
    )
    .await
    .is("proven", &[]);
    prove_in(&world, &[("calc.js", &source('+', '+'))], &[])
        .await
        .is("failing", &[])
        .lists("broken", &["calc.test.js › gives up after 3 failures"]);
}

#[tokio::test]
async fn a_flaky_test_breaks_nothing_and_is_warned_of_where_it_is_new() {
    let once = "import os\n    if not os.path.exists('/tmp/ran'): return os.mkdir('/tmp/ran')\n    return -a";
    prove(&[], &[("calc.py", &FIXED.replace("return -a", once)), ADD])
        .await
        .is("proven", &["failed once in two runs"])
        .lists("flaky", &["test_neg.py::test_neg"]);
}

#[tokio::test]
async fn a_runner_that_a_test_starts_is_no_part_of_the_results() {
    let outer = "import subprocess\ndef test_outer():\n    assert subprocess.call(['python3', '-m', 'pytest', 'inner.py']) == 1\n";
    let base = [
        ("test_outer.py", outer),
        ("inner.py", "def test_inner():\n    assert 0\n"),
    ];
    prove(&base, &[("calc.py", FIXED), ADD])
        .await
        .is("proven", &[])
        .lists("already_failing", &[]);
}

#[tokio::test]
async fn a_c_test_is_found_by_its_name_and_exit_codes_decide() {
    let base = [
        ("port.c", "int port() { return 0; }"),
        (".pullwright.toml", "test = ''"),
    ];
    let change = [
        ("port.c", "int port() { return 1; }"),
        (
            "porttest.c",
            "#include <assert.h>\nint port();\nint main() { assert(port() == 1); }",
        ),
    ];
    prove_in(
        &calculator(&base).await,
        &change,
        &["--command", "cc port.c porttest.c && ./a.out"],
    )
    .await
    .is("proven", &[])
    .says("exit codes decide");
}

#[tokio::test]
async fn a_doc_test_proves_a_fix() {
    let world = with_toolchains().await;
    let source =
        |docs, value| format!("/// The port.\n{docs}pub fn port() -> u8 {{\n    {value}\n}}\n");
    world.commit(&[
        ("Cargo.toml", "[package]\nname = 'port'\nedition = '2021'"),
        ("src/lib.rs", &source("", 0)),
    ]);
    world.git(&["checkout", "-b", "topic"]);
    let example = "/// ```\n/// assert_eq!(port::port(), 1);\n/// ```\n";

    prove_in(&world, &[("src/lib.rs", &source(example, 1))], &[])
        .await
        .is("proven", &[])
        .lists("fixed", &["port::src/lib.rs - port"]);
}

#[tokio::test]
async fn hunks_that_no_fixed_test_holds_are_listed_whether_or_not_set_up_builds_them() {
    let source = format!("# Sums.\n{FIXED}\n\ndef unused():\n    return 1\n");
    let builds = format!(
        "{PYTEST}\nsetup = 'mkdir -p out && cp calc.py out/built.py'\nenv = {{ PYTHONPATH = 'out' }}"
    );
    for (settings, module) in [(PYTEST, "calc"), (&builds, "built")] {
        let test = ADD.1.replace("calc", module);
        let change = [
            ("calc.py", &*source),
            (ADD.0, &test),
            ("README.md", "Sums."),
        ];
        let proof = prove(&[(".pullwright.toml", settings)], &change)
            .await
            .is("proven", &[]);
        assert_eq!(
            proof.0["untested_changes"],
            json!([{"path": "calc.py", "start_line": 8, "end_line": 11}])
        );
    }
}

#[tokio::test]
async fn a_submodule_that_cannot_be_fetched_is_only_a_note() {
    let world = calculator(&[(
        ".gitmodules",
        "[submodule \"docs\"]\npath = docs\nurl = /nowhere\n",
    )])
    .await;
    let link = format!("160000,{},docs", "1".repeat(40));
    std::fs::create_dir(world.path("docs")).unwrap();
    world.git(&["update-index", "--add", "--cacheinfo", &link]);
    world.git(&["commit", "--message=Add the docs"]);

    let proof = prove_in(&world, &[("calc.py", FIXED), ADD], &["--base", "HEAD~1"])
        .await
        .is("proven", &[]);

    assert_has(proof.0["notes"].to_string(), "submodules failed");
}

#[tokio::test]
async fn set_up_and_the_bases_suite_are_not_run_again() {
    let settings = "setup = 'date +%N > ~/set-up'\ntest = '''echo \"ok 1 - made at $(cat ~/set-up)\"; echo \"ok 2 - base $(grep -c -e '- b' calc.py) $RANDOM$RANDOM\"'''";
    let world = calculator(&[(".pullwright.toml", settings), ("tests/empty", "")]).await;
    let change = [("calc.py", FIXED), ("tests/test_add.py", ADD.1)];
    let cached = || {
        let files = std::fs::read_dir(world.data().join("cache/set-up")).unwrap();
        let mut files =
            Vec::from_iter(files.map(|file| std::fs::read(file.unwrap().path()).unwrap()));
        files.sort();
        files
    };
    let made_at = |proof: Proof| {
        proof.0["suite"]["output"]
            .as_str()
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };

    let first = prove_in(&world, &change, &[]).await.is("proven", &[]);
    let kept = cached();
    let second = prove_in(&world, &[("README.md", "")], &[])
        .await
        .is("proven", &[]);

    assert!(kept.len() == 2 && kept == cached());
    // Only a file system that records reads can show that set-up needs none of the changed files.
    let file = world.path("../home/probe");
    std::fs::write(&file, "probe").unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    std::fs::copy(&file, world.path("../home/copy")).unwrap();
    let times = std::fs::metadata(&file).unwrap();
    let records_reads = times.accessed().unwrap() > times.modified().unwrap();
    assert_eq!(made_at(first) == made_at(second), records_reads);
}

#[tokio::test]
async fn a_step_with_no_reader_still_counts_beside_one_that_has() {
    let script = |value| format!("python3 -S -c 'import calc; assert calc.neg(5) == {value}'");
    let settings = "test = 'python3 -m pytest test_add.py && bash tests/cli.sh'";
    let base = [
        (".pullwright.toml", settings),
        ADD,
        ("tests/cli.sh", &script(-5)),
    ];
    prove(
        &base,
        &[("calc.py", BREAKS_NEG), ("tests/cli.sh", &script(5))],
    )
    .await
    .is("proven", &["The old tests fail on the new code"]);

    let red = [base[0], ADD, ("tests/cli.sh", "false")];
    prove(&red, &[("calc.py", FIXED)])
        .await
        .is("proven", &["fails on the base too in `bash tests/cli.sh`"]);
}

#[tokio::test]
async fn a_line_fails_on_the_left_of_and_and_after_not() {
    for test in [
        "grep -q -e -a calc.py && echo fine\ntrue",
        "! grep -q 'return a$' calc.py\ntrue",
    ] {
        let settings = format!("test = \"\"\"{test}\"\"\"");
        prove(
            &[(".pullwright.toml", &settings)],
            &[("calc.py", BREAKS_NEG), ADD],
        )
        .await
        .is("failing", &[]);
    }
}

#[tokio::test]
async fn with_no_suite_the_narrow_command_is_compared_though_it_names_a_new_file() {
    let red = format!("{NEG}def test_add():\n    assert 0\n");
    let base = [(".pullwright.toml", "test = ''"), ("test_neg.py", &red)];
    prove(
        &base,
        &[
            ("calc.py", BREAKS_NEG),
            ADD,
            ("test_neg.py", &red.replace("-2", "2")),
        ],
    )
    .await
    .is("proven", &["`test_neg` still passes only because"])
    .lists("already_failing", &["test_neg.py::test_add"]);
}

#[tokio::test]
async fn a_rewritten_python_doc_test_is_warned_of() {
    let with_example = |source: &str, value| {
        source.replace(
            "neg(a):\n",
            &format!("neg(a):\n    '''\n    >>> neg(1)\n    {value}\n    '''\n"),
        )
    };
    let base = [
        (
            ".pullwright.toml",
            "test = 'python3 -m pytest --doctest-modules'",
        ),
        ("calc.py", &with_example(BUGGY, -1)),
        ("test_neg.py", ""),
    ];
    prove(&base, &[("calc.py", &with_example(BREAKS_NEG, 1)), ADD])
        .await
        .is("proven", &["`calc.neg` still passes"]);
}
