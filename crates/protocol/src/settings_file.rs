//! Reads a TOML file of settings, as people type them.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeArray, DeTable, DeValue, Deserializer},
};

use crate::{Refusal::Misuse, RepoConfig};

/// The keys of lists, where one item may stand alone.
const LISTS: [&str; 6] = [
    "trigger_keyword",
    "protected",
    "read_only",
    "allow_hosts",
    "env",
    "tools",
];
/// The keys whose value is one of a few words, in either case.
const CHOICES: [&str; 8] = [
    "effort", "family", "require", "provider", "kind", "network", "approval", "run_in",
];

/// Text as editors save it: UTF-8, or whatever a byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Parses a file of settings. The error names the file, the key and its line.
pub fn parse_toml<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T> {
    let text = decode(bytes);
    let in_context = |mut error: toml::de::Error| {
        error.set_input(Some(&text));
        anyhow!("{}", error.to_string().trim_end())
    };
    let parse = || {
        let mut table = DeTable::parse(&text).map_err(in_context)?;
        respell(table.get_mut(), &text)?;
        T::deserialize(Deserializer::from(table)).map_err(in_context)
    };
    Ok(parse().map_err(|error| Misuse(format!("Mend {name}: {error}")))?)
}

/// Brings the ordinary spellings in `table`, and in the tables below it, into the one that is read.
fn respell<'a>(table: &mut DeTable<'a>, text: &'a str) -> Result<()> {
    for (key, value) in table.iter_mut() {
        let key: &str = key.get_ref();
        match value.get_mut() {
            DeValue::Table(variables) if key == "env" => respell_variables(variables, text)?,
            DeValue::String(word) if CHOICES.contains(&key) => *word = word.to_lowercase().into(),
            DeValue::String(_) if LISTS.contains(&key) => make_list(value),
            DeValue::Table(_) if key == "services" => make_list(value),
            // The keys here are the person's own names.
            DeValue::Table(named) if matches!(key, "mcp" | "model") => {
                for (_, inner) in named.iter_mut() {
                    if let DeValue::Table(inner) = inner.get_mut() {
                        respell(inner, text)?;
                    }
                }
            }
            DeValue::Table(inner) => respell(inner, text)?,
            _ => {}
        }
    }
    Ok(())
}

fn make_list(value: &mut Spanned<DeValue<'_>>) {
    *value.get_mut() = DeValue::Array(DeArray::from_iter([value.clone()]));
}

/// Takes a number or a truth value as it was typed, so that `3.10` keeps its zero.
fn respell_variables<'a>(variables: &mut DeTable<'a>, text: &'a str) -> Result<()> {
    let settings = serde_json::to_value(RepoConfig::default())?;
    for (name, value) in variables.iter_mut() {
        if settings.get(name.get_ref().as_ref()).is_some() {
            let line = text[..name.span().start].matches('\n').count() + 1;
            let name = name.get_ref();
            bail!(
                "at line {line}, `{name}` stands below [env], where it is only a variable. Move it above that line."
            );
        }
        if let DeValue::Integer(_)
        | DeValue::Float(_)
        | DeValue::Boolean(_)
        | DeValue::Datetime(_) = value.get_ref()
        {
            *value.get_mut() = DeValue::String(text[value.span()].into());
        }
    }
    Ok(())
}
