//! The flags that may stand between the keyword and an instruction, as in `/code --base release-2 …`.

use regex::regex;
use serde::{Deserialize, Serialize};

use super::Command;

/// What a comment's flags ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    /// Empty where the flag has no value.
    pub base: Option<String>,
}

impl Flags {
    /// Takes the flags off the start of an instruction. An editor may have made a dash of two hyphens.
    pub(super) fn take(command: &mut Command) -> Self {
        let mut flags = Self::default();
        let Command::Work(task) = command else {
            return flags;
        };
        let flag = regex!(r"^(?:--|—|–)(?<name>base)(?:=|[ \t]+|$|\n)(?<value>\S*)\s*");
        while let Some(text) = task.as_deref()
            && let Some(found) = flag.captures(text)
        {
            let value = found["value"]
                .trim_end_matches([',', ':', '.'])
                .trim_matches(['`', '"', '\'']);
            flags.base = Some(value.into());
            let rest = &text[found.get_match().end()..];
            *task = (!rest.is_empty()).then(|| rest.into());
        }
        flags
    }
}
