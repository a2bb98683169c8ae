//! Which kind of sandbox a process uses, and the rules that every kind must keep.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use pullwright_secrets::Secrets;

use crate::{BASE_ENV, HOME, Limits, Sandbox, container, e2b, local, network::Network};

/// The factory for sandboxes: one backend, under the operator's policy.
#[derive(Clone)]
pub struct Sandboxes {
    pub backend: Backend,
    pub policy: Policy,
}

/// A kind of sandbox, with its settings.
#[derive(Clone)]
pub enum Backend {
    Local(local::Config),
    Container(container::Config),
    E2b(e2b::Config),
}

/// The operator's rules.
#[derive(Clone, Default)]
pub struct Policy {
    pub network: Network,
    pub limits: Limits,
    /// Variables for every process.
    pub env: BTreeMap<String, String>,
    pub secrets: Secrets,
}

impl Policy {
    /// The environment of a sandbox on this machine. A later variable overrides an earlier one.
    pub(crate) fn variables(&self) -> Vec<(&str, String)> {
        let mut variables = vec![("HOME", HOME.to_owned()), ("USER", "agent".to_owned())];
        for (name, value) in BASE_ENV {
            variables.push((name, value.to_owned()));
        }
        variables.extend(self.network.env());
        for (name, value) in &self.env {
            variables.push((name, value.clone()));
        }
        variables
    }
}

/// What one sandbox is started with.
#[derive(Clone, Copy, Default)]
pub struct Spec<'a> {
    /// The name of its owner, in letters, digits and dots.
    pub label: &'a str,
    /// Git objects that the local backend shows at [`crate::LENT_OBJECTS`].
    pub objects: Option<&'a Path>,
    /// The repository's own image, for the container backend.
    pub image: Option<&'a str>,
}

/// A sandbox that exists, whichever process started it.
pub struct Existing {
    pub id: String,
    pub label: String,
}

impl Sandboxes {
    pub fn name(&self) -> &'static str {
        match self.backend {
            Backend::Local(_) => "local",
            Backend::Container(_) => "container",
            Backend::E2b(_) => "e2b",
        }
    }

    /// Starts a sandbox with an empty workspace.
    pub async fn start(&self, spec: Spec<'_>) -> Result<Box<dyn Sandbox>> {
        Ok(match &self.backend {
            Backend::Local(config) => {
                Box::new(local::Local::start(config, &self.policy, spec).await?)
            }
            Backend::Container(config) => {
                Box::new(container::Container::start(config, &self.policy, spec).await?)
            }
            Backend::E2b(config) => Box::new(e2b::E2b::start(config, &self.policy, spec).await?),
        })
    }

    /// Lists the sandboxes that exist, so that those of a dead process can be removed.
    pub async fn existing(&self) -> Result<Vec<Existing>> {
        match &self.backend {
            Backend::Local(config) => local::existing(config),
            Backend::Container(config) => container::existing(config).await,
            Backend::E2b(config) => e2b::existing(config).await,
        }
    }

    pub async fn remove(&self, sandbox: &Existing) -> Result<()> {
        match &self.backend {
            Backend::Local(config) => local::remove(config, &sandbox.id).await,
            Backend::Container(config) => container::remove(config, &sandbox.id).await,
            Backend::E2b(config) => e2b::remove(config, &sandbox.id).await,
        }
    }
}
