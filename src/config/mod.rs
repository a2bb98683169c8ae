//! Settings, parsed once and handed down as values. Flags beat the environment, which beats the file.

mod env;
mod file;
mod mcp;
mod sandbox;
mod secrets;
mod server;

use std::{
    fs::DirBuilder,
    num::{NonZeroU32, NonZeroU64},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use pullwright_agent::{Engines, model::Endpoint};
use pullwright_git::Git;
use pullwright_github::Endpoints;
use pullwright_proof::setup::SetupCache;
use pullwright_protocol::{
    LimitSettings, ModelChoice, Positive, Provider, Refusal, Refusal::Misuse, SandboxKind,
};
use pullwright_run::{Accounts, Caps, DEFAULT_BRANCH_PREFIX, McpServer, Runner};
use pullwright_store::{Role, Store};
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::server::ServerSettings;
use self::{env::Env, file::File};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// Read variables from this file. No such file is read unless it is named
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// The operator's TOML file [env: PULLWRIGHT_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where runs are stored [default: SQLite in PULLWRIGHT_HOME]
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// anthropic, openai, openai-compatible, claude or codex [env: PROVIDER]
    #[arg(long, global = true, value_name = "NAME")]
    provider: Option<Provider>,
    /// The model's name [env: PULLWRIGHT_MODEL]
    #[arg(long, global = true, value_name = "NAME")]
    model: Option<String>,
    /// Where commands run [env: PULLWRIGHT_SANDBOX]
    #[arg(long, global = true, value_name = "KIND", value_parser = sandbox::kind_parser())]
    sandbox: Option<SandboxKind>,
    /// Stop after this many model calls [env: PULLWRIGHT_MAX_TURNS] [default: 150]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Stop at this cost [env: PULLWRIGHT_MAX_COST] [default: 5]
    #[arg(long, global = true, value_name = "DOLLARS")]
    max_cost: Option<Positive>,
    /// Stop after this long [env: PULLWRIGHT_MAX_MINUTES] [default: 60]
    #[arg(long, global = true, value_name = "N")]
    max_minutes: Option<Positive>,
}

/// What the flags, the environment and the operator's file say.
pub struct Settings {
    pub home: PathBuf,
    pub git: Git,
    pub engines: Engines,
    pub mcp: Vec<McpServer>,
    pub endpoints: Endpoints,
    pub file: File,
    /// What this command's flags alone say of the sandbox and the limits.
    pub sandbox_flag: Option<SandboxKind>,
    pub limit_flags: LimitSettings,
    /// What no sandbox may see.
    private: Vec<PathBuf>,
    limits: LimitSettings,
    provider: Option<Provider>,
    model: Option<String>,
    database_url: Option<String>,
    env: Env,
}

impl Settings {
    pub fn read(flags: Flags) -> Result<Self> {
        Self::parse(flags).map_err(Refusal::misuse)
    }

    fn parse(flags: Flags) -> Result<Self> {
        let env = Env::read(flags.env_file.as_deref())?;
        let home = env
            .parse("PULLWRIGHT_HOME")?
            .or_else(|| Some(dirs::data_dir()?.join("pullwright")));
        let home =
            std::path::absolute(home.context("There is no home folder. Set PULLWRIGHT_HOME.")?)?;
        let named = flags.config.or(env.parse("PULLWRIGHT_CONFIG")?);
        let usual = dirs::config_dir()
            .unwrap_or_else(|| home.clone())
            .join("pullwright/config.toml");
        let config = named.clone().unwrap_or(usual);
        let file = File::read(&config, named.is_some())?;

        let agent = &file.agent;
        let limit_flags = limits(flags.max_turns, flags.max_cost, flags.max_minutes);
        let env_limits = limits(
            env.parse("PULLWRIGHT_MAX_TURNS")?.map(NonZeroU32::get),
            env.parse("PULLWRIGHT_MAX_COST")?,
            env.parse("PULLWRIGHT_MAX_MINUTES")?,
        );
        let file_limits = limits(
            agent.max_turns.map(NonZeroU32::get),
            agent.max_cost,
            agent.max_minutes,
        );
        let server = env
            .url("GITHUB_SERVER_URL")?
            .unwrap_or(Url::parse("https://github.com")?);
        let private = [home.clone(), config]
            .into_iter()
            .chain(flags.env_file)
            .collect();
        Ok(Self {
            git: Git::new(env.for_git()),
            sandbox_flag: flags.sandbox,
            limit_flags,
            private,
            engines: engines(&env, &file)?,
            mcp: mcp::servers(&env, &file)?,
            endpoints: Endpoints::new(
                server,
                env.url("GITHUB_API_URL")?,
                env.url("GITHUB_GRAPHQL_URL")?,
            ),
            limits: limit_flags.or(env_limits).or(file_limits),
            provider: flags.provider.or(env.parse("PROVIDER")?).or(agent.provider),
            model: flags
                .model
                .or(env.parse("PULLWRIGHT_MODEL")?)
                .or(agent.model.clone()),
            database_url: flags.database_url,
            home,
            file,
            env,
        })
    }

    /// The model for new runs.
    pub fn model(&self) -> Result<ModelChoice> {
        let has_key = |provider: &Provider| self.env.get(provider.key_variable()).is_some();
        let Some(provider) = self.provider.or([Provider::Anthropic, Provider::Openai]
            .into_iter()
            .find(has_key))
        else {
            bail!(Misuse(
                "There is no model key. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or for your own server \
                 PROVIDER=openai-compatible and OPENAI_BASE_URL. `pullwright demo` needs none."
                    .into()
            ));
        };
        let model = self.model.as_deref().or(provider.default_model());
        let model = model.ok_or_else(|| {
            Misuse(format!(
                "The provider {provider} needs PULLWRIGHT_MODEL. Set it."
            ))
        })?;
        Ok(ModelChoice {
            provider,
            model: model.into(),
        })
    }

    /// The settings for a demo: a database of its own and no credential, so that a recording never answers a real run.
    pub fn for_demo(self) -> Self {
        let env = self.env.without(|name| {
            name.starts_with("GITHUB_") || name.starts_with("E2B_") || name == "DATABASE_URL"
        });
        Self {
            env,
            home: self.home.join("web-demo"),
            database_url: None,
            mcp: Vec::new(),
            ..self
        }
    }

    /// The home folder, which it makes, for its owner alone.
    fn home(&self) -> Result<&Path> {
        let cannot = || {
            format!(
                "Cannot make {}. Set PULLWRIGHT_HOME to a folder of yours",
                self.home.display()
            )
        };
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.home)
            .with_context(cannot)?;
        Ok(&self.home)
    }

    fn cache(&self) -> PathBuf {
        self.home.join("cache")
    }

    pub async fn store(&self, role: Role) -> Result<Store> {
        let file = Url::from_file_path(self.home()?.join("pullwright.db"));
        let file = file.map_err(|()| anyhow!("Mend PULLWRIGHT_HOME: it is not a whole path."))?;
        let from_env = self
            .env
            .get("DATABASE_URL")
            .filter(|_| role == Role::Server)
            .map(String::from);
        let url = self
            .database_url
            .clone()
            .or(from_env)
            .unwrap_or_else(|| format!("sqlite://{}", file.path()));
        Store::open(&url, &self.home, role).await
    }

    pub fn runner(&self, store: Store, accounts: Arc<dyn Accounts>) -> Result<Runner> {
        let repos = self
            .file
            .repo
            .iter()
            .map(|(name, config)| (name.as_str().to_lowercase(), config.clone()));
        let cache_mib = self.file.sandbox.cache_mib.unwrap_or(10_240);
        let sandboxes = self.sandboxes(store.role())?;
        Ok(Runner {
            other_sandboxes: self.other_sandboxes(store.role(), &sandboxes),
            sandboxes,
            store,
            accounts,
            caps: Caps::default(),
            stopping: CancellationToken::new(),
            git: self.git.clone(),
            cache: self.cache(),
            setup_cache: SetupCache::new(&self.cache(), u64::from(cache_mib) << 20),
            endpoints: self.endpoints.clone(),
            require: self.file.require,
            engines: self.engines.clone(),
            mcp: self.mcp.clone(),
            limits: self.limits,
            branch_prefix: self
                .file
                .github
                .branch_prefix
                .clone()
                .unwrap_or(DEFAULT_BRANCH_PREFIX.into()),
            repos: repos.collect(),
        })
    }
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

fn engines(env: &Env, file: &File) -> Result<Engines> {
    let mut endpoints = Vec::new();
    for provider in Provider::APIS {
        let url = env
            .url(provider.url_variable())?
            .or(provider.default_url().map(Url::parse).transpose()?);
        let key = env.secret(provider.key_variable());
        let has_key = key.is_some() || provider == Provider::OpenaiCompatible;
        if has_key && let Some(url) = url {
            endpoints.push(Endpoint { provider, url, key });
        }
    }
    let context_tokens = env
        .parse("PULLWRIGHT_CONTEXT_TOKENS")?
        .or(file.agent.context_tokens)
        .map(NonZeroU64::get);
    Ok(Engines {
        endpoints,
        prices: file.model.clone(),
        context_tokens,
        stand_in: None,
    })
}
