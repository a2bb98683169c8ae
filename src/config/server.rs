//! The settings that only a server reads. A developer's shell may set `HOST` or `PORT` for another
//! program.

use std::num::NonZeroU32;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use pullwright_github::webhook;
use pullwright_protocol::Refusal;
use pullwright_run::{Owners, Retention};
use secrecy::SecretString;
use tracing::Level;
use url::Url;

use super::{Settings, file::ApprovalMode};

/// The settings of `serve` and `worker`, with their defaults filled in.
#[derive(Clone)]
pub struct ServerSettings {
    pub host: String,
    pub port: u16,
    /// The URL at which browsers and GitHub reach the server.
    pub public_url: Option<Url>,
    /// Where GitHub sends a browser back to after a sign-in.
    pub redirect_uri: Option<Url>,
    pub operator_token: Option<SecretString>,
    /// The users who may sign in, and the organisations whose members may.
    pub allowed_users: Vec<String>,
    pub workers: usize,
    pub retention: Retention,
    pub log_level: Level,
    /// The accounts whose repositories the App serves.
    pub allowed_owners: Owners,
    pub comments: CommentSettings,
    pub runs_per_hour: u32,
    pub dollars_per_day: f64,
}

/// How commands in comments are taken, by the App or in a workflow.
#[derive(Clone)]
pub struct CommentSettings {
    /// The words that call it, with commas.
    pub keywords: String,
    pub approves_in_advance: bool,
}

impl CommentSettings {
    /// The word that its own texts show.
    pub fn keyword(&self) -> &str {
        webhook::keywords(&self.keywords).next().unwrap_or_default()
    }
}

impl Settings {
    /// Reads the server's settings. Any fault in them is the operator's to mend.
    pub fn server(&self) -> Result<ServerSettings> {
        self.parse_server().map_err(Refusal::misuse)
    }

    fn parse_server(&self) -> Result<ServerSettings> {
        let env = &self.env;
        let table = &self.file.server;
        let runs_per_hour = env
            .parse("PULLWRIGHT_MAX_RUNS_PER_HOUR")?
            .or(table.max_runs_per_hour);
        let dollars_per_day = env
            .parse("PULLWRIGHT_MAX_COST_PER_DAY")?
            .or(table.max_cost_per_day);
        let public_url = self.public_url()?;
        let redirect_uri = env.url("GITHUB_REDIRECT_URI")?;
        let port = env.parse("PORT")?;
        let workers = env.parse("PULLWRIGHT_WORKERS")?.or(table.workers);
        Ok(ServerSettings {
            host: env.get("HOST").unwrap_or("127.0.0.1").into(),
            port: port.unwrap_or(3000),
            public_url,
            redirect_uri,
            operator_token: env.secret("PULLWRIGHT_TOKEN"),
            allowed_users: self.names("PULLWRIGHT_ALLOWED_USERS"),
            allowed_owners: self.allowed_owners(),
            workers: workers.unwrap_or(4).into(),
            retention: self.retention()?,
            log_level: env.parse("PULLWRIGHT_LOG")?.unwrap_or(Level::INFO),
            comments: self.comments()?,
            runs_per_hour: runs_per_hour.map_or(20, NonZeroU32::get),
            dollars_per_day: dollars_per_day.map_or(50.0, |dollars| dollars.0),
        })
    }

    pub fn comments(&self) -> Result<CommentSettings> {
        let table = &self.file.github;
        let from_file = table.trigger_keyword.as_ref().map(|words| words.join(","));
        let keywords = self
            .env
            .get("TRIGGER_KEYWORD")
            .or(from_file.as_deref())
            .unwrap_or("/code,/pullwright");
        // After a space with no comma, a word with no sign may be the rest of a phrase, and would match far too much.
        let is_phrase = |part: &str| {
            part.split_whitespace()
                .skip(1)
                .any(|word| word.starts_with(char::is_alphanumeric))
        };
        if webhook::keywords(keywords).next().is_none()
            || keywords.contains('`')
            || keywords.split(',').any(is_phrase)
        {
            bail!(Refusal::Misuse(format!(
                "Mend TRIGGER_KEYWORD={keywords}: it must be one word, or several with commas."
            )));
        }
        Ok(CommentSettings {
            keywords: keywords.into(),
            approves_in_advance: table.approval != Some(ApprovalMode::Required),
        })
    }

    fn allowed_owners(&self) -> Owners {
        match self.names("PULLWRIGHT_ALLOWED_OWNERS") {
            names if names.is_empty() => Owners::AppsOwn,
            names if names == ["*"] => Owners::All,
            names => Owners::Listed(names),
        }
    }

    fn public_url(&self) -> Result<Option<Url>> {
        let public_url = self.env.url("PULLWRIGHT_PUBLIC_URL")?;
        if let Some(url) = &public_url
            && url.path() != "/"
        {
            bail!("Mend PULLWRIGHT_PUBLIC_URL: it cannot have a path.");
        }
        Ok(public_url)
    }

    /// The names in a list such as `alice, @acme`.
    fn names(&self, variable: &str) -> Vec<String> {
        let list = self.env.get(variable).unwrap_or_default();
        list.split([',', ' ', '@'])
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect()
    }

    fn retention(&self) -> Result<Retention> {
        let env = &self.env;
        let table = &self.file.server;
        let run_days = env
            .parse("PULLWRIGHT_KEEP_RUNS_DAYS")?
            .or(table.keep_runs_days);
        let mirror_days = env
            .parse("PULLWRIGHT_KEEP_MIRRORS_DAYS")?
            .or(table.keep_mirrors_days);
        Ok(Retention {
            run: keep_for(run_days.unwrap_or(90)),
            mirror: keep_for(mirror_days.unwrap_or(30)),
        })
    }
}

/// How long to keep something. 0 days means for ever, which is `None`.
fn keep_for(days: u16) -> Option<TimeDelta> {
    if days == 0 {
        return None;
    }
    Some(TimeDelta::days(days.into()))
}
