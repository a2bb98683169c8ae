//! The environment, read once. Nothing else in the program reads it, and nothing sets it.

use std::{
    collections::HashMap,
    ffi::OsString,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, bail};
use dotenv::{EnvLoader, EnvSequence};
use pullwright_protocol::decode;
use secrecy::SecretString;
use url::Url;

/// What git needs to find its configuration, its identity, its key for signing and the network.
const FOR_GIT: [&str; 34] = [
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "TMPDIR",
    "TZ",
    "EMAIL",
    "GNUPGHOME",
    "GPG_TTY",
    "SSH_AUTH_SOCK",
    "TERM",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "GIT_EXEC_PATH",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_CEILING_DIRECTORIES",
    "GIT_HTTP_LOW_SPEED_LIMIT",
    "GIT_HTTP_LOW_SPEED_TIME",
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

/// The variables that hold paths, in which `~` is the home folder.
pub const PATHS: [&str; 9] = [
    "PULLWRIGHT_HOME",
    "PULLWRIGHT_CONFIG",
    "PATH",
    "RUSTUP_HOME",
    "TMPDIR",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "GIT_CONFIG_GLOBAL",
];

/// `path`, with the home folder in place of a first `~`. A shell leaves that alone in a file, and after `--flag=`.
pub fn with_home(path: &Path) -> PathBuf {
    match path.to_str() {
        Some(text) => shellexpand::tilde(text).as_ref().into(),
        None => path.into(),
    }
}

/// The variables that are set, by name.
pub struct Env(HashMap<String, String>);

impl Env {
    /// Reads the process's variables and those of `--env-file`. The process's beat the file's, and
    /// an empty one counts as unset.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let mut variables = match file {
            Some(file) => read_file(file)
                .with_context(|| format!("Cannot read --env-file {}", file.display()))?,
            None => Vec::new(),
        };
        for (name, value) in std::env::vars_os() {
            if let Ok(name) = name.into_string()
                && let Ok(value) = value.into_string()
            {
                variables.push((name, value));
            }
        }
        variables.retain(|(_, value)| !value.trim().is_empty());
        for (name, value) in &mut variables {
            if PATHS.contains(&name.as_str()) {
                *value = Vec::from_iter(value.trim().split(':').map(shellexpand::tilde)).join(":");
            }
        }
        Ok(Self(variables.into_iter().collect()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The same variables, less those whose names `is_dropped` picks.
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

    /// A variable's value as a `T`. The error quotes the value, so this is not for secrets.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match value.parse() {
            Ok(parsed) => Ok(Some(parsed)),
            Err(error) => bail!("Mend {name}={value}: {error}"),
        }
    }

    /// A variable's value as an HTTP or HTTPS URL.
    pub fn url(&self, name: &str) -> Result<Option<Url>> {
        let Some(value) = self.get(name) else {
            return Ok(None);
        };
        match Url::parse(value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
            _ => bail!("Mend {name}: it must be a URL that starts with https:// or http://"),
        }
    }

    /// The variables that git is run with.
    pub fn for_git(&self) -> impl Iterator<Item = (OsString, OsString)> {
        FOR_GIT
            .into_iter()
            .filter_map(|name| Some((name.into(), self.get(name)?.into())))
    }
}

/// The variables of a dotenv file. A `$` in a value is only a character.
fn read_file(file: &Path) -> Result<Vec<(String, String)>> {
    let bytes = std::fs::read(file)?;
    let text = decode(&bytes).replace("\r\n", "\n");
    let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly);
    match loader.substitution(false).load() {
        Ok(variables) => Ok(variables.into_iter().collect()),
        // The library's own message would print the line, and with it a key.
        Err(dotenv::Error::Parse(error, _)) => {
            bail!("line {} is not NAME=value: {}.", error.line(), error.kind())
        }
        Err(error) => Err(error.into()),
    }
}
