//! The environment, read once. Nothing else in the program reads it, and nothing sets it.

use std::{collections::HashMap, ffi::OsString, fmt::Display, path::Path, str::FromStr};

use anyhow::{Context, Result, anyhow, ensure};
use pullwright_protocol::decode;
use secrecy::SecretString;
use url::Url;

/// What git needs to find its configuration, its identity and the network.
const FOR_GIT: [&str; 24] = [
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "TMPDIR",
    "TZ",
    "EMAIL",
    "GIT_EXEC_PATH",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_CEILING_DIRECTORIES",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
];

pub struct Env(HashMap<String, String>);

impl Env {
    /// The process's own variables beat the file's. An empty one counts as unset.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let mut variables = match file {
            Some(file) => read_file(file)
                .with_context(|| format!("Cannot read --env-file {}", file.display()))?,
            None => Vec::new(),
        };
        let own = std::env::vars_os()
            .map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        variables.extend(own.flatten());
        Ok(Self(
            variables
                .into_iter()
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        ))
    }

    pub fn without(mut self, is_dropped: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|name, _| !is_dropped(name));
        self
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim())
    }

    pub fn secret(&self, name: &str) -> Option<SecretString> {
        self.get(name).map(SecretString::from)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.get(name)
            .map(|value| {
                value
                    .parse()
                    .map_err(|error| anyhow!("Mend {name}={value}: {error}"))
            })
            .transpose()
    }

    pub fn url(&self, name: &str) -> Result<Option<Url>> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let url = self
            .get(name)
            .map(|value| value.parse().ok().filter(is_web));
        ensure!(
            url != Some(None),
            "Mend {name}: it must be a URL that starts with https:// or http://"
        );
        Ok(url.flatten())
    }

    pub fn for_git(&self) -> impl Iterator<Item = (OsString, OsString)> {
        FOR_GIT
            .into_iter()
            .filter_map(|name| Some((name.into(), self.get(name)?.into())))
    }
}

fn read_file(file: &Path) -> Result<Vec<(String, String)>> {
    let text = decode(&std::fs::read(file)?)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    // The library's own message would print the line, and with it a key.
    let explain = |error| match error {
        dotenvy::Error::LineParse(line, _) => {
            let fault = line.lines().next().unwrap_or_default().trim();
            // It gives the line, or only its value.
            let lines = (1..).zip(text.lines().map(str::trim));
            let likely = lines.filter(|(_, it)| !it.starts_with('#') && it.ends_with(fault));
            let number = likely
                .min_by_key(|(_, it)| *it != fault)
                .map_or(1, |(number, _)| number);
            anyhow!("line {number} is not NAME=value. Put a value that has spaces in quotes.")
        }
        error => error.into(),
    };
    dotenvy::from_read_iter(text.as_bytes())
        .map(|pair| pair.map_err(explain))
        .collect()
}
