//! A repository at one commit, and all that it takes to run its commands.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use pullwright_git::{Custody, Mirror};
use pullwright_protocol::{Branch, Oid, RepoConfig};
use pullwright_sandbox::{Sandbox, Sandboxes, Spec};

use crate::setup::SetupCache;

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
    pub config: RepoConfig,
    pub has_submodules: bool,
    /// The URL that those of submodules can be relative to.
    pub url: Option<String>,
    /// The folder from which the commit is copied, where the mirror may not have it yet.
    pub folder: Option<PathBuf>,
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
}
