//! Why a test failed, as far as its message says. This never decides whether it failed.

use regex::regex;

use crate::{
    results::Extent,
    setup::missing_program,
    split::Edits,
    trial::{End, Trial},
};

/// The words that name a package or a program that is not installed, if `text` has such.
pub fn missing_dependency(text: &str) -> Option<&str> {
    let missing = regex!(
        r#"(?mx) No\ module\ named\ '?[\w.]+'? | Cannot\ find\ (module|package)\ '[^./'][^']*'
               | Failed\ to\ (resolve\ import|load\ url)\ "?[^./"\s][^"\s]*"? | [\w.+-]+:\ (command\ )?not\ found$
               | no\ required\ module\ provides\ package\ [^\s;]+ | cannot\ load\ such\ file\ --\ \S+
               | Can't\ locate\ \S+\ in\ @INC | fatal\ error:\ \S+\.hp*:\ No\ such\ file\ or\ directory
               | ^bash:\ (line\ \d+:\ )?\S+:\ No\ such\ file\ or\ directory | can't\ open\ file\ '[^']+'
               | could\ not\ determine\ executable\ to\ run | npx\ canceled\ due\ to\ missing\ packages
               | error\ while\ loading\ shared\ libraries:\ [^:]+ | Missing\ script:\ "[^"]+""#
    );
    missing.find(text).map(|found| found.as_str())
}

/// Why no test of `trial` that matters could start, where that is not the fault of the code under test.
pub fn obstacle(trial: &Trial) -> Option<String> {
    if !trial.has_failed() {
        return None;
    }
    let mut causes = trial
        .failures()
        .map(|test| missing_dependency(&test.message));
    if let Some(first) = causes.next() {
        let first = first.or(missing_dependency(&trial.output).filter(|_| !trial.has_run_a_test()));
        return first
            .filter(|_| !trial.has_run_a_test() || causes.all(|it| it.is_some()))
            .map(String::from);
    }
    let extent = trial.results.as_ref().map(|results| results.extent);
    if extent == Some(Extent::Unreadable) {
        return Some("their report is malformed, or over 128 MiB".into());
    }
    if trial.has_run_a_test() {
        return None;
    }
    if let Some(failure) = &trial.setup_failure {
        return Some(match missing_program(failure) {
            Some(program) => format!("{program}: command not found"),
            None => "set-up failed".into(),
        });
    }
    if let Some(cause) = missing_dependency(&trial.output) {
        return Some(cause.into());
    }
    (extent == Some(Extent::Whole) || finds_no_tests(&trial.output))
        .then(|| "the runner found none to run".into())
}

/// The error for which a runner got to no test, as when the code does not compile with this toolchain.
pub fn loading_error(trial: &Trial) -> Option<String> {
    if !trial.has_runner || !trial.has_failed() || trial.has_run_a_test() {
        return None;
    }
    let error = regex!(
        r"(?m)^(?:E +|\s*)(\S+:\d+:\d+: .+|error(?:\[\w+\])?: .+|[\w.]+(?:Error|Exception|Configured)\b.*: .+)$"
    );
    Some(error.captures(&trial.output)?[1].trim().into())
}

/// Whether a command got to no test, as against running tests that fail or take too long.
pub fn cannot_start(trial: &Trial) -> bool {
    let has_no_result = trial.has_failed() && !trial.has_run_a_test() && trial.end != End::TimedOut;
    has_no_result && (trial.results.is_some() || obstacle(trial).is_some())
}

/// Whether a runner says that there are no tests.
pub fn finds_no_tests(output: &str) -> bool {
    regex!(r"no tests ran|/ 0 selected|= \d+ deselected|NO TESTS RAN|No tests? (files )?(were )?found|Couldn.t find any files to test").is_match(output) && !output.contains("ERROR: ")
}

/// Whether a failure is only for lack of a function, argument or file that the fix brings.
pub fn lacks_a_name(text: &str, edits: &Edits) -> bool {
    let does_not_fit = regex!(
        r"(?x) could\ not\ compile | Couldn't\ compile\ the\ test | \[(build|setup)\ failed\] | COMPILATION\ ERROR
             | Compilation\ failed | error\ TS\d | undefined\ reference\ to | :\d+:\d+:\ (fatal\ )?error:
             | cannot\ import\ name | No\ module\ named | Cannot\ find\ (module|package) | does\ not\ provide\ an\ export
             | Named\ export\ '\w+'\ not\ found | Failed\ to\ (resolve\ import|load\ url) | LoadError
             | unexpected\ keyword\ argument | positional\ arguments?\ but\ \d+ | wrong\ number\ of\ arguments
             | bash:\ (line\ \d+:\ )?\S+:\ (No\ such\ file|command\ not\ found) | No\ rule\ to\ make\ target"
    );
    // These are also how real bugs show, so the name must be one that the test uses and the fix adds.
    let unknown_name = regex!(
        r"(?x) (?<owner>NoneType)?'?(?:\ object)?\ has\ no\ attribute\ '(\w+)' | name\ '(\w+)'\ is\ not\ defined
             | does\ not\ have\ the\ attribute\ '(\w+)'
             | (\w+)\)?\ is\ not\ (?:a\ function|a\ constructor|defined) | undefined\ method\ .(\w+)
             | (?:No\ such\ file\ or\ directory|no\ such\ file\ or\ directory,\ \w+):?\ '(?:[^']*/)?(\w+)
             | (?:unrecognized\ arguments:|[Uu]nknown\ (?:option|flag):?|No\ such\ option:)\ '?-+(\w+)"
    );
    let is_brought = |found: regex::Captures| {
        let name = found.iter().skip(2).flatten().next();
        found.name("owner").is_none() && name.is_some_and(|name| edits.brings_name(name.as_str()))
    };
    let is_assertion = text.starts_with("Assertion") || text.starts_with("assert ");
    !is_assertion
        && (does_not_fit.is_match(text) || unknown_name.captures_iter(text).any(is_brought))
}

/// Whether `output` shows a program that died of a fault, as against one that merely exited.
pub fn shows_a_crash(output: &str) -> bool {
    regex!(r"(?i)assert|abort|segmentation|panic|error|exception").is_match(output)
}
