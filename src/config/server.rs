//! The settings that only a server reads. A developer's shell may set `HOST` or `PORT` for another
//! program.

use std::num::NonZeroU32;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use pullwright_protocol::Refusal;
use pullwright_run::Retention;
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
    /// The word that calls the App in a comment.
    pub keyword: String,
    pub approves_in_advance: bool,
    pub runs_per_hour: u32,
    pub dollars_per_day: f64,
}

impl Settings {
    /// Reads the server's settings. Any fault in them is the operator's to mend.
    pub fn server(&self) -> Result<ServerSettings> {
        self.parse_server().map_err(Refusal::misuse)
    }

    fn parse_server(&self) -> Result<ServerSettings> {
        let env = &self.env;
        let table = &self.file.server;
        let keyword = self.trigger_keyword()?;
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
            allowed_users: self.allowed_users(),
            workers: workers.unwrap_or(4).into(),
            retention: self.retention()?,
            log_level: env.parse("PULLWRIGHT_LOG")?.unwrap_or(Level::INFO),
            keyword: keyword.into(),
            approves_in_advance: self.file.github.approval != Some(ApprovalMode::Required),
            runs_per_hour: runs_per_hour.map_or(20, NonZeroU32::get),
            dollars_per_day: dollars_per_day.map_or(50.0, |dollars| dollars.0),
        })
    }

    fn trigger_keyword(&self) -> Result<&str> {
        let from_file = self.file.github.trigger_keyword.as_deref();
        let keyword = self
            .env
            .get("TRIGGER_KEYWORD")
            .or(from_file)
            .unwrap_or("/code");
        let ends_word = |letter: char| letter.is_whitespace() || letter == '`';
        if keyword.is_empty() || keyword.contains(ends_word) {
            bail!("Mend TRIGGER_KEYWORD={keyword}: it must be one word.");
        }
        Ok(keyword)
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
    fn allowed_users(&self) -> Vec<String> {
        let list = self.env.get("PULLWRIGHT_ALLOWED_USERS").unwrap_or_default();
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
