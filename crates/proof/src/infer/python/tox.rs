//! tox's usual test environment. It is read and not run, since tox would want every version of Python.

use regex::regex;
use serde_json::Value;

use crate::infer::{Folder, folder::strings, stated::Line};

/// What holds for all of tox's environments.
#[derive(Default)]
pub struct Tox {
    pub deps: Vec<String>,
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub commands: Vec<Line>,
}

impl Tox {
    pub fn read(folder: Folder, pyproject: &Value) -> Self {
        let own_file = folder.toml("tox.toml");
        let settings = &pyproject["tool"]["tox"];
        if let Some(table) = [&own_file, settings]
            .iter()
            .find_map(|it| it.get("env_run_base"))
        {
            return Self::from_toml(folder, table);
        }
        let inline = settings["legacy_tox_ini"].as_str().unwrap_or_default();
        let ini = [folder.text("tox.ini"), folder.text("setup.cfg"), inline].join("\n");
        let names = |key| {
            let lines = values(&ini, key).join(",");
            Vec::from_iter(
                lines
                    .split([',', ' '])
                    .filter(|it| !it.is_empty())
                    .map(String::from),
            )
        };
        // Commands that start elsewhere name paths that mean nothing here.
        let stays = values(&ini, "changedir").is_empty() && values(&ini, "change_dir").is_empty();
        let script = if stays {
            values(&ini, "commands").join("\n")
        } else {
            String::new()
        };
        let script = regex!(r"\{posargs:?([^{}]*)\}|\[\]").replace_all(&script, "$1");
        let script = regex!(r"\{env_?python\}").replace_all(&script, "python");
        Self {
            deps: values(&ini, "deps").into_iter().map(String::from).collect(),
            extras: names("extras"),
            groups: names("dependency_groups"),
            commands: Line::all(folder.prefix, &script.replace("{toxinidir}/", "")),
        }
    }

    fn from_toml(folder: Folder, table: &Value) -> Self {
        let list = |key| strings(&table[key]).into_iter().map(String::from).collect();
        let commands = table["commands"].as_array().into_iter().flatten();
        let lines = commands.filter_map(|words| shlex::try_join(strings(words)).ok());
        Self {
            deps: list("deps"),
            extras: list("extras"),
            groups: list("dependency_groups"),
            commands: Line::all(folder.prefix, &Vec::from_iter(lines).join("\n")),
        }
    }
}

/// The lines of `key` in the section `testenv`, less those that hold for only some environments.
fn values<'a>(ini: &'a str, key: &str) -> Vec<&'a str> {
    let section = ini
        .lines()
        .skip_while(|line| line.trim() != "[testenv]")
        .skip(1);
    let mut values = Vec::new();
    let mut is_wanted = false;
    for line in section.take_while(|line| !line.starts_with('[')) {
        let mut value = line;
        if let Some(found) = regex!(r"^(\w+) *=(.*)").captures(line) {
            let (_, [name, rest]) = found.extract();
            is_wanted = name == key;
            value = rest;
        }
        let value = value.split('#').next().unwrap_or_default().trim();
        if is_wanted && !value.is_empty() && !regex!(r"^[\w!{},.-]+: ").is_match(value) {
            values.push(value);
        }
    }
    values
}
