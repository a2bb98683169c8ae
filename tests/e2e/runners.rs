//! Each reader, on its real runner.
//!
//! Every project has `add`, which is wrong, and `neg`, which is right. Its tests are `neg`, `flip`, `red`, which has
//! always failed, and `noisy`, which prints what looks like other runners' results. The change adds the test `sum`.

use serde_json::{Value, json};

use crate::{proof::with_toolchains, world::*};

const NOISE: &str = r"not ok 9 - ghost\ntest ghost ... FAILED\n--- FAIL: ghost\n3 failed";

/// A small project for one runner. In `source`, `ADD` and `NEG` stand for the operators.
struct Sample {
    settings: String,
    others: Vec<(&'static str, String)>,
    source: (&'static str, &'static str),
    tests: &'static str,
    /// Writes the file of tests, given each one's name and the condition that it checks.
    write: fn(&[(&str, &str)]) -> String,
}

impl Sample {
    fn commit(&self, world: &World, add: &str, neg: &str, tests: &[(&str, &str)]) {
        let source = self.source.1.replace("ADD", add).replace("NEG", neg);
        let tests = (self.write)(tests).replace("NOISE", NOISE);
        if self.tests == self.source.0 {
            world.commit(&[(self.tests, &(source + &tests))]);
        } else {
            world.commit(&[(self.source.0, &source), (self.tests, &tests)]);
        }
    }

    async fn check(self) {
        let world = with_toolchains().await;
        let modules = concat!(env!("CARGO_MANIFEST_DIR"), "/node_modules");
        world.configure(format!(
            "[sandbox]\nnetwork = 'listed'\nread_only = ['{modules}']"
        ));
        world.write(
            ".pullwright.toml",
            self.settings.replace("MODULES", modules),
        );
        for (path, content) in &self.others {
            world.write(path, content);
        }
        let old = [
            ("red", "neg(1) == 7"),
            ("neg", "neg(2) == -2"),
            ("flip", "neg(3) == -3"),
            ("noisy", "noise()"),
        ];
        let mut new = [&old[..], &[("sum", "add(1, 2) == 3")]].concat();
        self.commit(&world, "-", "-", &old);
        world.git(&["checkout", "-b", "topic"]);

        self.commit(&world, "+", "-", &new);
        let proof = world.json(&["prove"]).await.exits(0).last("proof");
        let summary = (
            &proof["verdict"],
            &proof["warnings"],
            &proof["tests"]["passed"],
        );
        assert_eq!(
            summary,
            (&json!("proven"), &json!([]), &json!(4)),
            "{proof:#}"
        );
        assert_lists(&proof, &[("already_failing", "red")]);
        let fixed = proof["tests"]["fixed"].as_array().unwrap();
        assert!(
            fixed.len() == 1 && fixed[0].as_str().unwrap().ends_with("sum"),
            "{proof:#}"
        );

        // `neg` is now wrong, and one of its two tests is rewritten to match.
        new[2].1 = "neg(3) == 3";
        self.commit(&world, "+", "+", &new);
        let proof = world.json(&["prove"]).await.exits(1).last("proof");
        assert_eq!(proof["verdict"], "failing", "{proof:#}");
        assert_lists(
            &proof,
            &[
                ("broken", "neg"),
                ("changed", "flip"),
                ("already_failing", "red"),
            ],
        );
    }
}

/// Asserts that each named list holds one test with that word in its name, and that the others but `fixed` are empty.
#[track_caller]
fn assert_lists(proof: &Value, expected: &[(&str, &str)]) {
    for list in ["broken", "changed", "removed", "already_failing", "flaky"] {
        let names = proof["tests"][list].as_array().unwrap();
        let is_right = match expected.iter().find(|(name, _)| *name == list) {
            Some((_, word)) => names.len() == 1 && names[0].as_str().unwrap().ends_with(word),
            None => names.is_empty(),
        };
        assert!(is_right, "{list}: {proof:#}");
    }
}

fn each(tests: &[(&str, &str)], template: &str) -> String {
    let test =
        |(name, check): &(&str, &str)| template.replace("TITLE", name).replace("CHECK", check);
    tests.iter().map(test).collect()
}

fn python(test: &str, write: fn(&[(&str, &str)]) -> String) -> Sample {
    Sample {
        settings: format!("env = {{ PATH = '/usr/bin:/bin' }}\n{test}"),
        others: Vec::new(),
        source: (
            "lib/calc.py",
            "def add(a, b):\n    return a ADD b\n\n\ndef neg(a):\n    return 0 NEG a\n",
        ),
        tests: "test_calc.py",
        write,
    }
}

const PYTHON_HEAD: &str = "import sys, unittest\nsys.path.insert(0, 'lib')\nfrom calc import *\nnoise = lambda: not print('NOISE')\n";

fn pytest_file(tests: &[(&str, &str)]) -> String {
    PYTHON_HEAD.to_owned() + &each(tests, "def test_TITLE():\n    assert CHECK\n")
}

#[tokio::test]
async fn pytest_goes_on_after_a_failure_whatever_its_path_is() {
    python(
        "test = 'PYTHONPATH=lib python3 -m pytest -x -s'",
        pytest_file,
    )
    .check()
    .await;
}

#[tokio::test]
async fn unittest() {
    let write = |tests: &[(&str, &str)]| {
        let tests = each(
            tests,
            "    def test_TITLE(self):\n        self.assertTrue(CHECK)\n",
        );
        format!("{PYTHON_HEAD}class Calc(unittest.TestCase):\n{tests}")
    };
    python("test = '/usr/bin/python3 -m unittest --failfast'", write)
        .check()
        .await;
}

#[tokio::test]
async fn junit_files() {
    let settings = "test = 'env -u PYTHONPATH /usr/bin/python3 -m pytest --junitxml=out/a/r.xml'\ntest_report = 'out/**/*.xml'";
    python(settings, pytest_file).check().await;
}

fn node(script: &str, write: fn(&[(&str, &str)]) -> String) -> Sample {
    let package = json!({"type": "module", "scripts": {"test": script}});
    Sample {
        settings: "setup = 'mkdir node_modules && ln -s MODULES/* MODULES/.bin node_modules'"
            .into(),
        others: vec![("package.json", package.to_string())],
        source: (
            "calc.js",
            "export const add = (a, b) => a ADD b;\n\n\nexport const neg = (a) => 0 NEG a;\n",
        ),
        tests: "test/calc.test.js",
        write,
    }
}

fn node_file(import: &str, tests: String) -> String {
    let head = "import assert from 'node:assert';\nimport { add, neg } from '../calc.js';\nconst noise = () => !console.log('NOISE') && !/pullwright/.test(process.argv.slice(2));";
    format!("{import}\n{head}\n{tests}")
}

const ASSERTS: &str = "it('TITLE', () => {\n  assert.ok(CHECK);\n});\n";

#[tokio::test]
async fn nodes_own_runner() {
    let write = |tests: &[(&str, &str)]| {
        let group = format!("describe('calc', () => {{\n{}}});\n", each(tests, ASSERTS));
        node_file("import { describe, it } from 'node:test';", group)
    };
    node("node --test", write).check().await;
}

#[tokio::test]
async fn jest_with_its_own_options_for_node() {
    let script = "NODE_OPTIONS=--experimental-vm-modules jest --bail 1";
    node(script, |tests| node_file("", each(tests, ASSERTS)))
        .check()
        .await;
}

#[tokio::test]
async fn vitest() {
    node("vitest run --bail=1", |tests| {
        node_file("import { it } from 'vitest';", each(tests, ASSERTS))
    })
    .check()
    .await;
}

#[tokio::test]
async fn mocha() {
    node("mocha --bail -g red && mocha -g red --invert", |tests| {
        node_file("", each(tests, ASSERTS))
    })
    .check()
    .await;
}

#[tokio::test]
async fn ava() {
    let write = |tests: &[(&str, &str)]| {
        node_file(
            "import test from 'ava';",
            each(tests, "test('TITLE', (t) => {\n  t.true(CHECK);\n});\n"),
        )
    };
    node("ava --fail-fast", write).check().await;
}

#[tokio::test]
async fn tape() {
    let write = |tests: &[(&str, &str)]| {
        let tests = each(
            tests,
            "test('TITLE', (t) => {\n  t.ok(1);\n  t.ok(CHECK);\n  t.end();\n});\n",
        );
        // Whatever a test prints is part of TAP.
        node_file("import test from 'tape';", tests).replace("NOISE", "3 failed")
    };
    node("tape 'test/*.js'", write).check().await;
}

#[tokio::test]
async fn perls_prove() {
    let write = |tests: &[(&str, &str)]| {
        let tests = each(tests, "ok(CHECK, 'TITLE');\n");
        format!(
            "use Test::More;\nuse Calc;\nsub noise {{ print STDERR \"NOISE\\n\" }}\n{tests}done_testing;\n"
        )
    };
    let sample = Sample {
        settings: "test = 'prove -l'".into(),
        others: Vec::new(),
        source: (
            "lib/Calc.pm",
            "sub add { $_[0] ADD $_[1] }\n\n\nsub neg { 0 NEG $_[0] }\n1;\n",
        ),
        tests: "t/calc.t",
        write,
    };
    sample.check().await;
}

#[tokio::test]
async fn cargo_with_tests_in_the_fixed_file() {
    let write = |tests: &[(&str, &str)]| {
        let tests = each(
            tests,
            "    #[test]\n    fn is_TITLE() {\n        noise();\n        assert!(CHECK);\n    }\n",
        );
        let noise = "fn noise() -> bool { println!(\"NOISE\\ntest result: ok. 9 passed; 0 failed; 0 ignored; 0 measured\"); true }";
        format!("\n#[cfg(test)]\nmod tests {{\n    use super::*;\n    {noise}\n{tests}}}\n")
    };
    let sample = Sample {
        settings: "setup = ''".into(),
        others: vec![(
            "Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2021'\n".into(),
        )],
        source: (
            "src/lib.rs",
            "pub fn add(a: i8, b: i8) -> i8 {\n    a ADD b\n}\n\npub fn neg(a: i8) -> i8 {\n    0 NEG a\n}\n",
        ),
        tests: "src/lib.rs",
        write,
    };
    sample.check().await;
}

#[tokio::test]
async fn go() {
    let write = |tests: &[(&str, &str)]| {
        let tests = each(
            tests,
            "func Test_TITLE(t *testing.T) {\n\tif !(CHECK) {\n\t\tt.Error(\"wrong\")\n\t}\n}\n",
        );
        format!(
            "package calc\nimport \"testing\"\nfunc noise() bool {{ println(\"not ok 9\\n3 failed\"); return true }}\n{tests}"
        )
    };
    let sample = Sample {
        settings: "setup = ''\ntest = 'go test -failfast -vet=off ./...'".into(),
        others: vec![("go.mod", "module example.com/calc\ngo 1.19\n".into())],
        source: (
            "calc.go",
            "package calc\nfunc add(a, b int) int { return a ADD b }\n\n\nfunc neg(a int) int { return 0 NEG a }\n",
        ),
        tests: "calc_test.go",
        write,
    };
    sample.check().await;
}

#[tokio::test]
async fn ctest_with_tests_that_the_build_file_names() {
    let write = |tests: &[(&str, &str)]| {
        let program = "file(WRITE b/TITLE_test.c \"#include <stdio.h>\\n#include \\\"../calc.h\\\"\\n#define noise() puts(\\\"3 failed\\\")\\nint main() { return !(CHECK); }\")\n";
        let rules =
            "add_executable(TITLE_test b/TITLE_test.c)\nadd_test(NAME TITLE COMMAND TITLE_test)\n";
        let tests = each(tests, &format!("{program}{rules}"));
        format!("cmake_minimum_required(VERSION 3.21)\nproject(calc C)\nenable_testing()\n{tests}")
    };
    let sample = Sample {
        settings: "test = 'cmake -B build && cmake --build build && ctest --test-dir build --stop-on-failure'".into(),
        others: Vec::new(),
        source: ("calc.h", "int add(int a, int b) { return a ADD b; }\n\n\nint neg(int a) { return 0 NEG a; }\n"),
        tests: "CMakeLists.txt",
        write,
    };
    sample.check().await;
}
