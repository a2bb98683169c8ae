//! Settings, parsed once and handed down as values. Flags beat the environment, which beats the
//! file.

mod env;
mod file;
mod flags;
mod mcp;
mod model;
mod sandbox;
mod sandbox_policy;
mod secrets;
mod server;
mod unused;
mod workflow;

use std::{
    fs::DirBuilder,
    num::NonZeroU32,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use pullwright_agent::Engines;
use pullwright_git::Git;
use pullwright_github::Endpoints;
use pullwright_proof::{Activity, setup::SetupCache};
use pullwright_protocol::{Effort, LimitSettings, Positive, Provider, Refusal, SandboxKind};
use pullwright_run::{Accounts, Caps, DEFAULT_BRANCH_PREFIX, McpServer, Runner};
use pullwright_store::{Role, Store};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::{
    env::{Env, with_home},
    file::File,
};
pub use self::{
    flags::Flags,
    server::{CommentSettings, ServerSettings},
    workflow::Workflow,
};

const DEFAULT_CACHE_MIB: u32 = 10_240;

/// What the flags, the environment and the operator's file say.
pub struct Settings {
    pub home: PathBuf,
    pub git: Git,
    pub engines: Engines,
    pub mcp: Vec<McpServer>,
    pub endpoints: Endpoints,
    pub file: File,
    /// The path of `file`, where a flag or a variable names it.
    pub named_file: Option<PathBuf>,
    /// What this command's flags alone say of the sandbox and the limits.
    pub sandbox_flag: Option<SandboxKind>,
    pub limit_flags: LimitSettings,
    /// The paths that no sandbox may see.
    private: Vec<PathBuf>,
    limits: LimitSettings,
    provider: Option<Provider>,
    /// Only flags can name several.
    models: Vec<String>,
    effort: Option<Effort>,
    flags: Flags,
    env: Env,
}

impl Settings {
    /// Reads the settings. Any fault in them is the person's to mend.
    pub fn read(flags: Flags) -> Result<Self> {
        Self::parse(flags).map_err(Refusal::misuse)
    }

    /// These settings, with `file` as the operator's.
    pub fn with_file(self, file: PathBuf) -> Result<Self> {
        Self::read(Flags {
            config: Some(file),
            ..self.flags
        })
    }

    fn parse(mut flags: Flags) -> Result<Self> {
        flags.env_file = flags.env_file.as_deref().map(with_home);
        flags.config = flags.config.as_deref().map(with_home);
        let env = Env::read(flags.env_file.as_deref())?;
        let home = home_path(&env)?;

        let named_file = flags.config.clone().or(env.parse("PULLWRIGHT_CONFIG")?);
        let named_file = named_file.map(std::path::absolute).transpose()?;
        let file_path = named_file
            .clone()
            .unwrap_or_else(|| default_file_path(&home));
        let file = File::read(&file_path, named_file.is_some())?;

        let mut private = vec![home.clone(), file_path];
        private.extend(flags.env_file.clone());

        let limit_flags = limits(flags.max_turns, flags.max_cost, flags.max_minutes);
        let limits = limit_flags.or(env_limits(&env)?).or(file_limits(&file));
        let endpoints = github_endpoints(&env)?;
        let engines = model::engines(&env, &file)?;
        let mcp = mcp::servers(&env, &file)?;
        let provider = flags
            .provider
            .or(env.parse("PROVIDER")?)
            .or(file.agent.provider);
        let mut models = flags.model.clone();
        if models.is_empty() {
            models.extend(env.parse("PULLWRIGHT_MODEL")?.or(file.agent.model.clone()));
        }
        let effort = flags
            .effort
            .or(env.parse("PULLWRIGHT_EFFORT")?)
            .or(file.agent.effort);
        Ok(Self {
            home,
            git: Git::new(env.for_git()),
            engines,
            mcp,
            endpoints,
            file,
            named_file,
            sandbox_flag: flags.sandbox,
            limit_flags,
            private,
            limits,
            provider,
            models,
            effort,
            flags,
            env,
        })
    }

    /// The settings for a demo: a database of its own and no credential, so that a recording never
    /// answers a real run.
    pub fn for_demo(self) -> Self {
        let env = self.env.without(|name| {
            name.starts_with("GITHUB_") || name.starts_with("E2B_") || name == "DATABASE_URL"
        });
        Self {
            env,
            home: self.home.join("web-demo"),
            flags: Flags {
                database_url: None,
                ..self.flags
            },
            mcp: Vec::new(),
            ..self
        }
    }

    /// Makes the home folder if it is missing, for its owner alone.
    fn make_home(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.home)
            .with_context(|| {
                let home = self.home.display();
                format!("Cannot make {home}. Set PULLWRIGHT_HOME to a folder of yours")
            })
    }

    fn cache(&self) -> PathBuf {
        self.home.join("cache")
    }

    /// Opens the database.
    pub async fn store(&self, role: Role) -> Result<Store> {
        self.make_home()?;
        let url = self.database_url(role)?;
        let store = Store::open(&url, &self.home, role).await?;
        Ok(store.masking(self.secrets()))
    }

    /// The database's URL. Only a server reads `DATABASE_URL`, since a developer's shell may set it
    /// for another program.
    fn database_url(&self, role: Role) -> Result<String> {
        if let Some(url) = &self.flags.database_url {
            return Ok(url.clone());
        }
        if role == Role::Server
            && let Some(url) = self.env.get("DATABASE_URL")
        {
            return Ok(url.into());
        }
        let Ok(file) = Url::from_file_path(self.home.join("pullwright.db")) else {
            bail!("Mend PULLWRIGHT_HOME: it is not a whole path.");
        };
        Ok(format!("sqlite://{}", file.path()))
    }

    /// A runner with these settings, and with no caps: a server adds its own.
    pub fn runner(&self, store: Store, accounts: Arc<dyn Accounts>) -> Result<Runner> {
        let repos = self.file.repo.iter().map(|(name, config)| {
            let name = name.as_str().trim_end_matches(".git");
            (name.to_lowercase(), config.clone())
        });
        let cache_mib = self.file.sandbox.cache_mib.unwrap_or(DEFAULT_CACHE_MIB);
        let cache_bytes = u64::from(cache_mib) << 20;
        let branch_prefix = self.file.github.branch_prefix.as_deref();
        let sandboxes = self.sandboxes(store.role())?;
        Ok(Runner {
            other_sandboxes: self.other_sandboxes(store.role(), &sandboxes),
            sandboxes,
            store,
            accounts,
            caps: Caps::default(),
            stopping: CancellationToken::new(),
            pause_at_dollars: None,
            git: self.git.clone(),
            cache: self.cache(),
            setup_cache: SetupCache::new(&self.cache(), cache_bytes),
            endpoints: self.endpoints.clone(),
            require: self.file.require,
            engines: self.engines.clone(),
            mcp: self.mcp.clone(),
            limits: self.limits,
            attempts: self.file.agent.attempts,
            activity: Activity::default(),
            branch_prefix: branch_prefix.unwrap_or(DEFAULT_BRANCH_PREFIX).into(),
            repos: repos.collect(),
        })
    }
}

/// The folder that holds the database, the caches and the secret key.
fn home_path(env: &Env) -> Result<PathBuf> {
    let home = match env.parse::<PathBuf>("PULLWRIGHT_HOME")? {
        Some(home) => home,
        None => dirs::data_dir()
            .context("There is no home folder. Set PULLWRIGHT_HOME.")?
            .join("pullwright"),
    };
    Ok(std::path::absolute(home)?)
}

/// Where the operator's file is, unless a flag or a variable names another.
fn default_file_path(home: &Path) -> PathBuf {
    let folder = dirs::config_dir().unwrap_or_else(|| home.to_owned());
    folder.join("pullwright/config.toml")
}

fn github_endpoints(env: &Env) -> Result<Endpoints> {
    let server = match env.url("GITHUB_SERVER_URL")? {
        Some(server) => server,
        None => Url::parse("https://github.com")?,
    };
    let api = env.url("GITHUB_API_URL")?;
    let graphql = env.url("GITHUB_GRAPHQL_URL")?;
    Ok(Endpoints::new(server, api, graphql))
}

fn env_limits(env: &Env) -> Result<LimitSettings> {
    let turns = env.parse("PULLWRIGHT_MAX_TURNS")?.map(NonZeroU32::get);
    let dollars = env.parse("PULLWRIGHT_MAX_COST")?;
    let minutes = env.parse("PULLWRIGHT_MAX_MINUTES")?;
    Ok(limits(turns, dollars, minutes))
}

fn file_limits(file: &File) -> LimitSettings {
    let turns = file.agent.max_turns.map(NonZeroU32::get);
    limits(turns, file.agent.max_cost, file.agent.max_minutes)
}

fn limits(
    turns: Option<u32>,
    dollars: Option<Positive>,
    minutes: Option<Positive>,
) -> LimitSettings {
    LimitSettings {
        turns,
        dollars: dollars.map(|dollars| dollars.0),
        minutes: minutes.map(|minutes| minutes.0),
    }
}
