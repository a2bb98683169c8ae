//! Names the settings that would have no effect, each with its remedy.

use super::{Settings, env::PATHS};

const PREFIX: &str = "PULLWRIGHT_";

/// Our own variables.
const OURS: [&str; 20] = [
    "PULLWRIGHT_ALLOWED_OWNERS",
    "PULLWRIGHT_ALLOWED_USERS",
    "PULLWRIGHT_CONFIG",
    "PULLWRIGHT_CONTEXT_TOKENS",
    "PULLWRIGHT_EFFORT",
    "PULLWRIGHT_HOME",
    "PULLWRIGHT_KEEP_MIRRORS_DAYS",
    "PULLWRIGHT_KEEP_RUNS_DAYS",
    "PULLWRIGHT_LOG",
    "PULLWRIGHT_MAX_COST",
    "PULLWRIGHT_MAX_COST_PER_DAY",
    "PULLWRIGHT_MAX_MINUTES",
    "PULLWRIGHT_MAX_RUNS_PER_HOUR",
    "PULLWRIGHT_MAX_TURNS",
    "PULLWRIGHT_MODEL",
    "PULLWRIGHT_PUBLIC_URL",
    "PULLWRIGHT_SANDBOX",
    "PULLWRIGHT_SECRET_KEY",
    "PULLWRIGHT_TOKEN",
    "PULLWRIGHT_WORKERS",
];

/// Those that have no prefix, and that someone may give one.
const UNPREFIXED: [&str; 5] = [
    "PROVIDER",
    "HOST",
    "PORT",
    "DATABASE_URL",
    "TRIGGER_KEYWORD",
];

/// What we set ourselves inside a sandbox, where a repository's tests may run this program.
const IN_SANDBOXES: [&str; 2] = ["PULLWRIGHT_COMMAND", "PULLWRIGHT_VERSIONS"];

impl Settings {
    /// A sentence for each setting that has no effect.
    pub fn unused(&self) -> Vec<String> {
        let passed = self.file.variables_passed_on();
        let mut unused = Vec::new();
        for name in self.env.names().filter(|name| !passed.contains(name)) {
            if let Some(rest) = name.strip_prefix(PREFIX)
                && !OURS.contains(&name)
                && !IN_SANDBOXES.contains(&name)
            {
                unused.push(format!(
                    "{name} is not a setting, and has no effect. {}",
                    remedy(rest)
                ));
            }
        }
        for name in PATHS {
            if self.env.get(name).is_some_and(|path| path.contains('$')) {
                unused.push(format!(
                    "The $ in {name} is taken as typed. Write the path out, or start it with ~."
                ));
            }
        }
        for name in passed.iter().filter(|name| self.env.get(name).is_none()) {
            unused.push(format!("The configuration file passes {name} on, which is not set. Set it, or remove it there."));
        }
        if self
            .env
            .get("ANTHROPIC_API_KEY")
            .and(self.env.get("ANTHROPIC_AUTH_TOKEN"))
            .is_some()
        {
            unused.push(
                "ANTHROPIC_AUTH_TOKEN has no effect beside ANTHROPIC_API_KEY. Unset one.".into(),
            );
        }
        unused.sort();
        unused
    }
}

fn remedy(misspelt: &str) -> String {
    let misspelt = misspelt.to_uppercase();
    let distance =
        |name: &&str| strsim::damerau_levenshtein(name.trim_start_matches(PREFIX), &misspelt);
    match OURS.into_iter().chain(UNPREFIXED).min_by_key(distance) {
        Some(name) if distance(&name) <= 3 => format!("Did you mean {name}?"),
        _ => "docs/settings.md lists them.".into(),
    }
}
