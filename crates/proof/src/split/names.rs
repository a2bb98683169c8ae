//! What a file's name says about it.

use regex::regex;

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Its name, less any extension.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Whether `path` is a test or its data, by the conventions of the common languages.
pub fn is_test(path: &str) -> bool {
    let by_convention = regex!(
        r"(?x) (^|/) ( [Tt]ests? | specs? | testsuite | unit[-_]?tests? | e2e | (__)?(tests|snapshots|mocks|fixtures)(__)?
                     | test[-_]?(data|files|cases|d) | testFixtures | goldens? | expected | baselines ) /
             | \. (snap|ambr|golden|expected|bats) $ | \. (golden|expected|approved) \. \w+ $ | (^|/) t/ [^/]+ \.t $
             | (^|/) (test[-_][^/]*|conftest\.py|runtests\.\w+|tests?\.\w+) $
             | [._-] (tests?|spec|test-d) \. \w+ $
             | (Tests?|IT) \. (java|kt|cs|php|swift|scala) $"
    );
    let is_workflow = path.starts_with(".github/");
    // In these languages, a folder of that name holds a specification's code.
    let path = match regex!(r"\.(py|go|rs|java)$").is_match(path) {
        true => regex!(r"(^|/)specs?/").replace_all(path, "/"),
        false => path.into(),
    };
    by_convention.is_match(&path) && !is_workflow || is_c_test(&path)
}

/// In C and C++, "test" is often part of one word, as in `porttest.c`.
fn is_c_test(path: &str) -> bool {
    let name = stem(path).to_lowercase();
    let is_plain_word =
        regex!(r"(la|con|at|pro|de|grea|fas|shor|smar|ligh|sof|hot|quie)test$|^testament")
            .is_match(&name);
    regex!(r"\.(c|cc|cpp|cxx)$").is_match(path)
        && regex!(r"^test|tests?$").is_match(&name)
        && !is_plain_word
}

/// Whether `path` is a program's source.
pub fn is_code(path: &str) -> bool {
    regex!(r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|rs|go|c|cc|cpp|cxx|hh?|hpp|java|kt|scala|cs|rb|php|p[lm]|swift|lua|exs?|zig|sh)$")
        .is_match(path)
}

/// Whether `path` is for people to read, or is a lock file. No test is expected to hold those.
pub fn is_prose(path: &str) -> bool {
    regex!(
        r"(?xi) \.(md|mdx|markdown|rst|adoc|pod|lock|sum)$ | -lock\.(json|yaml)$ | ^(docs?|\.github|\.changeset|changelog\.d|newsfragments)/
              | (^|/) (readme|change(s|log)|history|news|authors|contributors|licen[cs]e|notice|thanks) (\.txt)? $
              | (^|/) \.(gitignore|mailmap)$"
    )
    .is_match(path)
}

/// Whether `path` says how a project is built, which may include how its tests are.
pub fn is_build_file(path: &str) -> bool {
    regex!(r"(^|/)(CMakeLists\.txt|(GNU)?[Mm]akefile(\.am)?|meson\.build|BUILD(\.bazel)?)$")
        .is_match(path)
}

/// Whether `path` lists a project's dependencies, and may hold its runner's settings.
pub fn is_manifest(path: &str) -> bool {
    regex!(r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|pom\.xml|build\.gradle.*)$")
        .is_match(path)
}

/// Whether `path` holds nothing but the settings of a test runner or of CI.
pub fn is_test_settings(path: &str) -> bool {
    regex!(
        r"(?x) ^\.(github/(workflows|actions)|circleci)/
             | (^|/) (conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|\.rspec|nextest\.toml|\.mocharc.*) $
             | (^|/) (\.gitlab-ci\.yml|\.travis\.yml|Jenkinsfile|(jest|vitest|ava|playwright|karma)\.conf.*) $"
    )
    .is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_tests_are_told_from_its_code() {
        let tests = [
            "tests/a.py",
            "pkg/test_a.py",
            "a_test.py",
            "conftest.py",
            "src/a.test.ts",
            "a.spec.js",
            "src/__tests__/a.js",
            "test.js",
            "index.test-d.ts",
            "tests/lib.rs",
            "src/a/tests.rs",
            "a_test.go",
            "pkg/testdata/in.txt",
            "src/test/java/A.java",
            "ATest.java",
            "spec/a_spec.rb",
            "porttest.c",
            "xmltest.cpp",
            "test.sh",
            "t/basic.t",
            "golden/neg.txt",
            "neg.golden",
        ];
        for path in tests {
            assert!(is_test(path), "{path}");
        }
        let code = [
            "src/latest.py",
            "contest/a.go",
            "src/attest.rs",
            "Manifest.java",
            "lib/inspect.rb",
            "README.md",
            "latest.c",
            "api/spec/calc.py",
            "src/shortest.cpp",
            ".github/workflows/test.yml",
        ];
        for path in code {
            assert!(!is_test(path), "{path}");
        }
    }
}
