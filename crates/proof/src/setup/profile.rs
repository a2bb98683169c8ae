//! The lines that every command runs first: the model's, those of `check`, and a proof's alike.

use pullwright_protocol::RepoConfig;
use regex::regex;

use super::toolchains::PINNED;
use crate::{runners, words::quoted};

/// Puts the files of package managers in the home folder, where they can be written and the cache finds them.
const TOOL_HOMES: &str =
    "export CARGO_HOME=$HOME/.cargo GOPATH=$HOME/go npm_config_prefix=$HOME/.tools
export GEM_PATH=${GEM_PATH:+$GEM_PATH:}${GEM_HOME:-$HOME/.gem}: GEM_HOME=$HOME/.gem";

pub fn profile(config: &RepoConfig) -> String {
    let mut lines = vec![format!(
        "export PATH=/workspace/.venv/bin:$HOME/.tools/bin:$HOME/.gem/bin:{PINNED}:$PATH"
    )];
    // With no set-up, an image's own packages are all that there is.
    if config.setup_command().is_some() || config.env.is_some() {
        lines.push(TOOL_HOMES.into());
    }
    // A value that names another variable comes after those that name none.
    let mut variables = Vec::from_iter(config.env.iter().flatten());
    variables.sort_by_key(|(_, value)| value.contains('$'));
    for (name, value) in variables {
        lines.push(format!("export {}", assignment(name, value)));
    }
    lines.push(runners::PROFILE_LINES.into());
    lines.join("\n")
}

/// `name=value` as one word of a shell command, in which only variables are expanded.
///
/// `$OTHER` stays as it is where no such variable is set, since a password may look like that. So does `\$OTHER`.
pub fn assignment(name: &str, value: &str) -> String {
    let reference = regex!(r"(?-u)\\?\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))");
    let mut word = String::new();
    let mut literal = format!("{name}=");
    let mut end = 0;
    for found in reference.captures_iter(value) {
        let (text, [variable]) = found.extract();
        let place = found.get_match().range();
        literal += &value[end..place.start];
        end = place.end;
        if let Some(escaped) = text.strip_prefix('\\') {
            literal += escaped;
            continue;
        }
        let is_plainly_meant = variable == name || text.ends_with('}');
        let if_unset = if is_plainly_meant {
            String::new()
        } else {
            format!(r"\{text}")
        };
        word += &quoted(&std::mem::take(&mut literal));
        word += &format!("\"${{{variable}-{if_unset}}}\"");
    }
    word + &quoted(&(literal + &value[end..]))
}
