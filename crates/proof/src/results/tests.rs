//! Reports that no runner writes on a good day. `tests/e2e/runners.rs` has the real runners.

use super::*;

fn outcomes(report: &Report) -> Vec<(&str, Outcome)> {
    report
        .tests
        .iter()
        .map(|test| (test.name.as_str(), test.outcome))
        .collect()
}

#[test]
fn no_report_that_is_cut_off_counts_as_whole() {
    let junit = r#"<testsuite><testcase name="a &amp; b"><failure/></testcase><testcase name="c"/></testsuite>"#;
    let jest = r#"{"testResults":[{"name":"a.js","status":"passed","assertionResults":[]}]}"#;
    let ours = "{\"type\":\"begin\"}\n{\"type\":\"test\",\"file\":\"a\",\"path\":[\"b\"],\"outcome\":\"passed\"}\n{\"type\":\"end\"}";
    let libtest = "running 1 test\ntest a ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured";
    type Reader = fn(&str) -> Report;
    let readers: [(Reader, &str); 5] = [
        (junit::read, junit),
        (jest::read, jest),
        (lines::read, ours),
        (libtest::read, libtest),
        (tap::read_ava, "TAP version 13\nok 1 - a\n1..1"),
    ];
    for (read, text) in readers {
        assert_eq!(read(text).extent, Extent::Whole, "{text}");
        for end in 0..text.len() {
            assert_ne!(read(&text[..end]).extent, Extent::Whole, "{}", &text[..end]);
        }
    }
}

#[test]
fn tap_is_whole_only_where_nothing_says_that_it_stopped() {
    for (text, has_failed, extent) in [
        ("1..2\nok 1\nnot ok 2", true, Extent::Whole),
        ("1..2\nok 1", false, Extent::CutShort),
        ("ok 1", false, Extent::Whole),
        ("ok 1\nnot ok 2", true, Extent::CutShort),
        ("not ok 1\nok 2", true, Extent::Whole),
        ("ok 1\nBail out!\n1..1", false, Extent::CutShort),
    ] {
        assert_eq!(
            tap::read(text, "", has_failed).unwrap().extent,
            extent,
            "{text}"
        );
    }
    assert!(tap::read("ok\nnot ok then\n3 failed", "", false).is_none());
}

#[test]
fn tap_has_subtests_directives_and_points_with_no_number() {
    let text = "# Subtest: a\n    ok 1 - b # time=3ms\n    1..1\nok 1 - a\nnot ok - c\n  ---\n  output: |\n    ok 9 - d\n  ...\nnot ok 3 # TODO\n1..3";
    assert_eq!(
        outcomes(&tap::read(text, "", true).unwrap()),
        [
            ("a › b", Outcome::Passed),
            ("a", Outcome::Passed),
            ("c", Outcome::Failed),
            ("test 3", Outcome::Skipped)
        ]
    );
}

#[test]
fn a_name_that_repeats_hides_no_result() {
    let test = |name| Test::new("", &[name], Outcome::Passed);
    let tests = vec![test("a"), test("a #2"), test("a"), test("a")];
    let results = Results::of(vec![Report {
        tests,
        ..Report::default()
    }]);
    assert_eq!(
        Vec::from_iter(results.iter().map(|test| &*test.name)),
        ["a", "a #2", "a #3", "a #4"]
    );
}
