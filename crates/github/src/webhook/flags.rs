//! The flags that may stand between the keyword and an instruction, as in `/code --base release-2 …`.

use regex::regex;
use serde::{Deserialize, Serialize};

use super::Command;

/// What a comment's flags ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    /// Each of these is as it was typed, and empty where the flag has no value.
    pub base: Option<String>,
    pub from: Option<String>,
    pub attempts: Option<String>,
    pub attempt: Option<String>,
    pub plan: bool,
}

impl Flags {
    /// Takes the flags off the start of an instruction. An editor may have made a dash of two hyphens.
    pub(super) fn take(command: &mut Command) -> Self {
        let mut flags = Self::default();
        let Command::Work(Some(text)) = command else {
            return flags;
        };
        let approval = regex!(r"(?i)^approve\s+((?:--|—|–)attempt\b[^\n]{0,20})$").captures(text);
        if let Some(found) = approval {
            flags.read(&found[1]);
            *command = Command::Approve;
            return flags;
        }
        let rest = flags.read(text);
        *command = match rest {
            "" => Command::Work(None),
            _ if flags.attempt.is_some() && rest.eq_ignore_ascii_case("approve") => {
                Command::Approve
            }
            _ => Command::Work(Some(rest.into())),
        };
        flags
    }

    /// The flags with which `text` starts, as they were typed.
    pub(super) fn leading(text: &str) -> &str {
        let rest = Self::default().read(text);
        text[..text.len() - rest.len()].trim_end()
    }

    /// Whether `text` approves an attempt or hands commits back, and says no more.
    pub(super) fn are_whole_order(text: &str) -> bool {
        let mut command = Command::Work(Some(text.into()));
        let flags = Self::take(&mut command);
        command == Command::Approve || command == Command::Work(None) && flags.from.is_some()
    }

    /// Reads the flags at the start of `text`, and returns what follows them.
    fn read<'a>(&mut self, mut text: &'a str) -> &'a str {
        let flag = regex!(
            r"(?i)^(?:--|—|–)(?:plan[,:.]?(?:\s+|$)|(?<name>base|from|attempts?)(?:=|[ \t]+|$|\n)(?<value>\S*)\s*)"
        );
        while let Some(found) = flag.captures(text) {
            text = &text[found.get_match().end()..];
            let Some(name) = found.name("name") else {
                self.plan = true;
                continue;
            };
            let field = match &*name.as_str().to_lowercase() {
                "base" => &mut self.base,
                "from" => &mut self.from,
                "attempts" => &mut self.attempts,
                _ => &mut self.attempt,
            };
            let value = found["value"]
                .trim_end_matches([',', ':', '.'])
                .trim_matches(['`', '"', '\'']);
            *field = Some(value.into());
        }
        text
    }
}
