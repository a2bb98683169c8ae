//! A repository at one commit, and all that it takes to run its commands.

use std::{hash::Hash, path::PathBuf, sync::Arc};

use anyhow::Result;
use pullwright_git::{Custody, Mirror};
use pullwright_protocol::{Branch, Oid, Pin, RepoConfig};
use pullwright_sandbox::{Backend, Sandbox, Sandboxes, Spec};

use crate::{
    Activity,
    setup::{Entry, SetupCache, Supplied},
};

/// Raised whenever what the cache holds changes its form or its meaning.
const CACHE_FORMAT: u32 = 3;

/// A commit, with its settings and a way to start sandboxes for it.
#[derive(Clone)]
pub struct Project {
    pub sandboxes: Sandboxes,
    /// Marks its sandboxes, so that those of a dead process can be found.
    pub label: String,
    pub setup_cache: SetupCache,
    pub custody: Arc<Custody>,
    pub commit: Oid,
    /// For a pull request's head, the branch that it would merge into.
    pub target: Option<Branch>,
    /// The branch that its work is for, which the checkout has as one of `origin`.
    pub base_branch: Option<Branch>,
    pub config: RepoConfig,
    pub pins: Vec<Pin>,
    /// What a model has added to its set-up, for one proof.
    pub supplied: Option<Supplied>,
    pub has_submodules: bool,
    /// The URL that those of submodules can be relative to.
    pub url: Option<String>,
    /// The folder from which the commit is copied, where the mirror may not have it yet.
    pub folder: Option<PathBuf>,
    /// Whether its sandboxes lose the network once they are set up.
    pub is_sealed: bool,
    /// Whether a proof goes on to find the parts of a fix that no test holds.
    pub takes_hunks_back: bool,
    pub activity: Activity,
}

impl Project {
    /// Starts a sandbox with an empty workspace.
    pub async fn start_sandbox(&self) -> Result<Box<dyn Sandbox>> {
        let spec = Spec {
            label: &self.label,
            objects: Some(&self.mirror().objects()),
            image: self.config.image.as_deref(),
        };
        self.sandboxes.start(spec).await
    }

    pub fn mirror(&self) -> &Mirror {
        &self.custody.mirror
    }

    /// The place in the cache for something that depends on `key`, and on the sandbox's programs and variables.
    pub(crate) fn cache_entry(&self, key: impl Hash) -> Entry {
        let Self {
            config, sandboxes, ..
        } = self;
        let programs = match &sandboxes.backend {
            Backend::Local(local) => format!("{:?}", local.path),
            Backend::Container(container) => {
                format!("{:?}", config.image.as_ref().or(container.image.as_ref()))
            }
            Backend::E2b(e2b) => format!("e2b {:?}", e2b.template),
        };
        let key = (
            CACHE_FORMAT,
            key,
            programs,
            &config.env,
            &sandboxes.policy.env,
        );
        self.setup_cache.entry(&self.mirror().name_for(key))
    }

    /// The place in the cache for what `command` does on the untouched base.
    pub(crate) fn results_entry(&self, command: &str) -> Entry {
        let config = &self.config;
        let services = format!("{:?}", config.services);
        self.cache_entry((
            self.commit.as_str(),
            command,
            &config.setup,
            &config.test_report,
            services,
        ))
    }
}
