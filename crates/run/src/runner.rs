//! All that a process brings to the runs that it admits and works on.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use anyhow::{Result, bail};
use async_trait::async_trait;
use pullwright_agent::Engines;
use pullwright_git::Git;
use pullwright_github::{Endpoints, GitHub};
use pullwright_proof::{Activity, setup::SetupCache};
use pullwright_protocol::{
    Actor, Approval, AttemptCount, Door, LimitSettings, ModelChoice, Policy, ProofSpec, Purpose,
    Refusal::Misuse, RepoConfig, Repository, Requirement, RunSpec, SandboxKind,
};
use pullwright_sandbox::{Backend, Sandboxes};
use pullwright_store::Store;
use tokio_util::sync::CancellationToken;

use crate::{Caps, McpServer};

pub const DEFAULT_BRANCH_PREFIX: &str = "swe/";

/// A process's credentials for GitHub. Both methods fail with the name of a credential that it lacks.
#[async_trait]
pub trait Accounts: Send + Sync {
    /// A client for a run. In a server it waits out an outage, since nobody sits waiting there.
    async fn github(&self, actor: &Actor) -> Result<GitHub>;

    /// A client for someone who waits for the answer.
    async fn impatient(&self, actor: &Actor) -> Result<GitHub>;
}

/// One process's store, credentials and settings.
#[derive(Clone)]
pub struct Runner {
    pub store: Store,
    pub git: Git,
    /// The folder of mirrors and working files.
    pub cache: PathBuf,
    pub setup_cache: SetupCache,
    /// The kind of sandbox that new runs get.
    pub sandboxes: Sandboxes,
    /// The other kinds that this process can start, for runs that began in one.
    pub other_sandboxes: Vec<Sandboxes>,
    pub endpoints: Endpoints,
    pub engines: Engines,
    pub mcp: Vec<McpServer>,
    pub accounts: Arc<dyn Accounts>,
    /// The limits that new runs and revisions get.
    pub limits: LimitSettings,
    /// How many attempts they make, where their repository does not say.
    pub attempts: Option<AttemptCount>,
    pub caps: Caps,
    pub branch_prefix: String,
    /// The operator's settings for repositories, by name in lower case.
    pub repos: HashMap<String, RepoConfig>,
    /// The operator's weakest verdict, for every repository.
    pub require: Option<Requirement>,
    pub activity: Activity,
    /// Asks each run to pause at its turn's end.
    pub stopping: CancellationToken,
    /// The cost at which a run pauses too. Unlike at a limit, its model is never told to hurry.
    pub pause_at_dollars: Option<f64>,
}

impl Runner {
    /// A spec with this process's settings, for a door to fill in.
    pub fn spec(
        &self,
        door: Door,
        repository: Repository,
        model: Option<ModelChoice>,
        policy: Policy,
    ) -> RunSpec {
        RunSpec {
            door,
            repository,
            issue: None,
            base: None,
            task: None,
            purpose: Purpose::Change,
            frozen_at: None,
            head: None,
            sender: None,
            publish: Approval::default(),
            model,
            other_models: Vec::new(),
            default_attempts: self.attempts,
            plan_first: false,
            uncommitted: false,
            origin: None,
            proof: ProofSpec::default(),
            sandbox: kind_of(&self.sandboxes),
            github: Some(self.endpoints.server().to_string()),
            limits: self.limits,
            overrides: RepoConfig::default(),
            policy: Policy {
                require: self.require,
                ..policy
            },
            config_file: None,
        }
    }

    /// The sandboxes for a run that asks for `kind`.
    ///
    /// A process that is set to keep commands off its machine uses its own kind in place of the local one.
    pub(crate) fn sandboxes_for(&self, kind: SandboxKind) -> Result<&Sandboxes> {
        let mut all = [&self.sandboxes].into_iter().chain(&self.other_sandboxes);
        match all.find(|sandboxes| kind_of(sandboxes) == kind) {
            Some(sandboxes) => Ok(sandboxes),
            None if kind == SandboxKind::Local => Ok(&self.sandboxes),
            None => bail!(Misuse(format!(
                "The run began in the {kind} sandbox, which is not set up here. Set it up, or name another \
                 with --sandbox."
            ))),
        }
    }
}

pub(crate) fn kind_of(sandboxes: &Sandboxes) -> SandboxKind {
    match sandboxes.backend {
        Backend::Local(_) => SandboxKind::Local,
        Backend::Container(_) => SandboxKind::Container,
        Backend::E2b(_) => SandboxKind::E2b,
    }
}
