//! Cuts a test command into steps, each of which can fail by itself.

use regex::regex;

use crate::words::quoted;

/// `command` as a script for `steps.sh`. Only one whose lines all stand alone is changed.
///
/// In a suite, `a && b` becomes two steps, so that a test that has always failed in `a` does not keep `b` from running.
pub fn script(command: &str, is_suite: bool) -> String {
    if !command.lines().all(stands_alone) {
        return command.into();
    }
    let mut script = Vec::new();
    for line in command.lines().map(str::trim) {
        // In `[ -f a ] && source a`, a false condition is no failure.
        let is_condition = regex!(r"^(\[\[?|test|command -v) .*&&").is_match(line);
        let is_plain = !line.contains(['\'', '"', '`', '(', '{', '|', ';', '#']);
        let steps = if is_suite && is_plain && !is_condition {
            line.split(" && ").collect()
        } else {
            vec![line]
        };
        for step in steps {
            // Bash tells of no failure on the left of `&&`, or after `!`.
            if !is_condition && (step.contains("&&") || step.starts_with('!')) {
                script.push(format!(
                    "pullwright_failed=; {step}\npullwright_step_ended $? {}",
                    quoted(step)
                ));
            } else {
                script.push(step.into());
            }
        }
    }
    script.join("\n")
}

/// Whether a line is a whole command, as far as a glance can tell.
fn stands_alone(line: &str) -> bool {
    let unquoted = regex!(r#"'[^']*'|"[^"\\]*""#).replace_all(line, "");
    let goes_on =
        regex!(r#"['"`\\]|<<|[&|]\s*$|\b(if|then|else|fi|for|while|until|do|case|esac)\b"#);
    let is_closed = |open, close| unquoted.matches(open).count() == unquoted.matches(close).count();
    !goes_on.is_match(&unquoted) && is_closed('(', ')') && is_closed('{', '}')
}
