//! Why a step of set-up failed, and what a person can do about it.

use pullwright_sandbox::{Backend, cut::shorten, shell::Ran};
use regex::regex;

use pullwright_protocol::without_colours;

/// How much of a step's output is searched for its cause.
pub const OUTPUT_BYTES: usize = 256 << 10;
const CAUSE_BYTES: usize = 4000;

/// What a failed step printed, less its colours and the lines that only tell of progress.
pub fn cause(ran: &Ran) -> String {
    let progress = regex!(
        r"(?x) ^\s*$ | [━█▏░]{3} | [=\#]{4,}>?\s*\]? \s* [0-9.]+% | ^\s*\[?\s*[0-9]{1,3}%([\]\s]|$) | ^\[[0-9]+/[0-9]+\]\s[A-Z][a-z]+ing\s
             | ^\s*(\[INFO\]\s|go:\s|-\s)?
               ( Collecting | [Dd]ownload(ing|ed) | Using\ cached | Requirement\ already | Obtaining | Compiling | Fetching
               | Installing | Locking | Updating | Resolving | Progress | Receiving\ objects | Adding )\b[^!]*$
             | ^(\[notice\]|npm\ (warn|WARN|notice)|warning\ .*\ >\ ) | :\ (started|finished\ with\ status\ 'done')$"
    );
    let is_error =
        |line: &str| regex!(r"(?i)error|fail").is_match(line) && !line.contains("Compiling");
    let output = without_colours(&ran.to_string());
    // After a carriage return, a terminal would show only what follows.
    let shown = output
        .lines()
        .filter_map(|line| line.trim_end().rsplit('\r').next());
    let kept = shown.filter(|line| is_error(line) || !progress.is_match(line));
    shorten(&Vec::from_iter(kept).join("\n"), CAUSE_BYTES)
}

/// The program that a shell could not find, if `output` tells of one.
pub fn missing_program(output: &str) -> Option<&str> {
    let found = regex!(r"(?m)([\w.+-]+): (?:command )?not found$").captures(output)?;
    Some(found.extract::<1>().1[0])
}

/// How an operator gives a sandbox a program.
pub fn how_to_supply(backend: &Backend) -> &'static str {
    match backend {
        Backend::Local(_) => "Install it on the machine that runs Pullwright, and put it on PATH.",
        Backend::Container(_) => {
            "Name an `image` that has it in .pullwright.toml: see packaging/sandbox.Dockerfile."
        }
        Backend::E2b(_) => {
            "Set E2B_TEMPLATE to a template that has it: see packaging/sandbox.Dockerfile."
        }
    }
}

/// What to do where set-up or the tests fail with `output`.
pub fn remedy(backend: &Backend, output: &str) -> String {
    let toolchain = regex!(
        r"^(python3|node|npm|cargo|go|java|mvn|gradle|ruby|bundle|php|composer|cmake|make|cc|gcc)$"
    );
    let refused_here = regex!(
        r"(?i)(127\.0\.0\.1|localhost).*(refused|couldn.t connect)|ECONNREFUSED (127\.0\.0\.1|::1)"
    );
    if let Some(program) = missing_program(output).filter(|name| toolchain.is_match(name)) {
        format!("The sandbox has no `{program}`. {}", how_to_supply(backend))
    } else if refused_here.is_match(output) {
        "A sandbox has a localhost of its own. For a server on the host's, list it with its port in [sandbox] allow_hosts.".into()
    } else {
        "Add what is missing to `setup` in .pullwright.toml, or let `init` do it.".into()
    }
}

#[cfg(test)]
mod tests {
    use pullwright_sandbox::shell::Exit;

    use super::*;

    #[test]
    fn only_the_cause_is_kept() {
        let progress =
            "Collecting six\n  Downloading six-1.0.whl (9 kB)\n   ━━━━━━ 9/9 kB\n 10% \r 99% \n"
                .repeat(500);
        let ran = Ran {
            output: format!(
                "{progress}working\r\x1b[31mERROR: No version of nope\x1b[0m\r\nnpm warn deprecated a\n{progress}"
            ),
            exit: Exit::Code(1),
        };
        assert_eq!(cause(&ran), "ERROR: No version of nope\n[Exit code 1.]");
    }
}
