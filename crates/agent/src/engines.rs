//! Builds the engine that a run names, from this process's keys.

use std::sync::Arc;

use anyhow::{Context, Result};
use pullwright_protocol::ModelChoice;

use crate::{
    Engine,
    builtin::Builtin,
    cli::{Cli, Vendor},
    model::{Catalog, Client, Endpoint, Model, Price, Provider},
};

/// The factory for engines: the operator's keys, and what they have said about their models.
#[derive(Clone, Default)]
pub struct Engines {
    /// The providers that have what they need.
    pub endpoints: Vec<Endpoint>,
    pub catalog: Catalog,
    /// A model that answers in place of every provider: the demo's recording.
    pub stand_in: Option<Arc<dyn Model>>,
}

impl Engines {
    /// Checks that `choice` can be used, and fails with the name of the setting that is missing.
    pub fn check(&self, choice: &ModelChoice) -> Result<()> {
        if self.stand_in.is_none() {
            self.endpoint(choice.provider)?;
        }
        Ok(())
    }

    pub fn client(&self, choice: &ModelChoice) -> Result<Client> {
        let endpoint = self.endpoint(choice.provider)?.clone();
        Client::new(endpoint, choice, self.catalog.clone())
    }

    pub fn engine(&self, choice: &ModelChoice) -> Result<Box<dyn Engine>> {
        let facts = self.catalog.facts(&choice.model);
        let model = match (self.stand_in.clone(), Vendor::of(choice.provider)) {
            (Some(model), _) => model,
            (None, None) => Arc::new(self.client(choice)?),
            (None, Some(vendor)) => {
                return Ok(Box::new(Cli {
                    vendor,
                    client: self.client(choice)?,
                    choice: choice.clone(),
                    facts,
                }));
            }
        };
        Ok(Box::new(Builtin {
            model,
            facts,
            catalog: self.catalog.clone(),
        }))
    }

    /// The model's price, where that is known. With none, one on a local server that needs no key is free.
    pub fn price(&self, choice: &ModelChoice) -> Option<Price> {
        let is_own = |endpoint: &Endpoint| endpoint.is_local() && !endpoint.has_credential();
        let is_free = self.stand_in.is_some() || self.endpoint(choice.provider).is_ok_and(is_own);
        let stated = self.catalog.facts(&choice.model).price;
        stated.or(is_free.then_some(Price::FREE))
    }

    pub fn context_tokens(&self, choice: &ModelChoice) -> u64 {
        self.catalog.facts(&choice.model).context_tokens
    }

    fn endpoint(&self, provider: Provider) -> Result<&Endpoint> {
        self.endpoints
            .iter()
            .find(|endpoint| endpoint.provider == provider.api())
            .with_context(|| {
                let needed = match provider {
                    Provider::OpenaiCompatible => provider.url_variable(),
                    _ => provider.key_variable(),
                };
                let remedy = "Set it in the environment, or in a file named with --env-file.";
                format!("The provider {provider} needs {needed}. {remedy}")
            })
    }
}
