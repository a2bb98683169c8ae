//! The settings that only a server reads. A developer's shell may set `HOST` or `PORT` for another program.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use pullwright_protocol::Refusal;
use pullwright_run::Retention;
use secrecy::SecretString;
use tracing::Level;
use url::Url;

use super::{Settings, file::ApprovalMode};

#[derive(Clone)]
pub struct ServerSettings {
    pub host: String,
    pub port: u16,
    pub public_url: Option<Url>,
    pub redirect_uri: Option<Url>,
    pub operator_token: Option<SecretString>,
    pub allowed_users: Vec<String>,
    pub workers: usize,
    pub retention: Retention,
    pub log_level: Level,
    pub keyword: String,
    pub approves_in_advance: bool,
    pub runs_per_hour: u32,
    pub dollars_per_day: f64,
}

impl Settings {
    pub fn server(&self) -> Result<ServerSettings> {
        self.parse_server().map_err(Refusal::misuse)
    }

    fn parse_server(&self) -> Result<ServerSettings> {
        let (env, file) = (&self.env, &self.file);
        let keyword = env
            .get("TRIGGER_KEYWORD")
            .or(file.github.trigger_keyword.as_deref())
            .unwrap_or("/code");
        ensure!(
            !keyword.is_empty()
                && !keyword.contains(|letter: char| letter.is_whitespace() || letter == '`'),
            "Mend TRIGGER_KEYWORD={keyword}: it must be one word."
        );
        let runs = env
            .parse("PULLWRIGHT_MAX_RUNS_PER_HOUR")?
            .or(file.server.max_runs_per_hour);
        let dollars = env
            .parse("PULLWRIGHT_MAX_COST_PER_DAY")?
            .or(file.server.max_cost_per_day);
        let public_url = env.url("PULLWRIGHT_PUBLIC_URL")?;
        ensure!(
            public_url.iter().all(|url| url.path() == "/"),
            "Mend PULLWRIGHT_PUBLIC_URL: it cannot have a path."
        );
        let allowed = env
            .get("PULLWRIGHT_ALLOWED_USERS")
            .unwrap_or_default()
            .split([',', ' ', '@']);
        Ok(ServerSettings {
            public_url,
            redirect_uri: env.url("GITHUB_REDIRECT_URI")?,
            operator_token: env.secret("PULLWRIGHT_TOKEN"),
            allowed_users: allowed
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect(),
            host: env.get("HOST").unwrap_or("127.0.0.1").into(),
            port: env.parse("PORT")?.unwrap_or(3000),
            workers: env
                .parse("PULLWRIGHT_WORKERS")?
                .or(file.server.workers)
                .unwrap_or(4)
                .into(),
            retention: Retention {
                run: days(
                    env.parse("PULLWRIGHT_KEEP_RUNS_DAYS")?
                        .or(file.server.keep_runs_days)
                        .unwrap_or(90),
                ),
                mirror: days(
                    env.parse("PULLWRIGHT_KEEP_MIRRORS_DAYS")?
                        .or(file.server.keep_mirrors_days)
                        .unwrap_or(30),
                ),
            },
            log_level: env.parse("PULLWRIGHT_LOG")?.unwrap_or(Level::INFO),
            keyword: keyword.into(),
            approves_in_advance: file.github.approval != Some(ApprovalMode::Required),
            runs_per_hour: runs.map_or(20, NonZeroU32::get),
            dollars_per_day: dollars.map_or(50.0, |dollars| dollars.0),
        })
    }
}

/// 0 means for ever.
fn days(count: u16) -> Option<TimeDelta> {
    (count > 0).then(|| TimeDelta::days(count.into()))
}
