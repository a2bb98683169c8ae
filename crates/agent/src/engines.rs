//! Builds the engine that a run names, from this process's keys.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result};
use pullwright_protocol::ModelChoice;

use crate::{
    Engine,
    builtin::Builtin,
    cli::{Cli, Vendor},
    model::{Client, Endpoint, Model, Price, Provider, facts},
};

/// The factory for engines: the operator's keys, and what they have said about their models.
#[derive(Clone, Default)]
pub struct Engines {
    /// The providers that have what they need.
    pub endpoints: Vec<Endpoint>,
    /// The operator's own prices, by model.
    pub prices: HashMap<String, Price>,
    pub context_tokens: Option<u64>,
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
        Client::new(
            self.endpoint(choice.provider)?.clone(),
            &choice.model,
            self.context_tokens(choice),
        )
    }

    pub fn engine(&self, choice: &ModelChoice) -> Result<Box<dyn Engine>> {
        let context_tokens = self.context_tokens(choice);
        if let Some(model) = self.stand_in.clone() {
            return Ok(Box::new(Builtin {
                model,
                context_tokens,
            }));
        }
        let client = self.client(choice)?;
        match Vendor::of(choice.provider) {
            Some(vendor) => Ok(Box::new(Cli {
                vendor,
                client,
                model: choice.model.clone(),
                context_tokens,
            })),
            None => Ok(Box::new(Builtin {
                model: Arc::new(client),
                context_tokens,
            })),
        }
    }

    pub fn price(&self, choice: &ModelChoice) -> Option<Price> {
        self.prices
            .get(&choice.model)
            .copied()
            .or_else(|| facts(&choice.model).price)
    }

    pub fn context_tokens(&self, choice: &ModelChoice) -> u64 {
        self.context_tokens
            .unwrap_or_else(|| facts(&choice.model).context_tokens)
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
