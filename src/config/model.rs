//! The settings that choose a model, and say how to reach it.

use std::num::NonZeroU64;

use anyhow::{Result, bail};
use pullwright_agent::{Engines, model::Endpoint};
use pullwright_protocol::{ModelChoice, Provider, Refusal::Misuse};
use url::Url;

use super::{Settings, env::Env, file::File};

const NO_KEY: &str = "There is no model key. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or for your \
    own server PROVIDER=openai-compatible and OPENAI_BASE_URL. `pullwright demo` needs none.";

impl Settings {
    /// The model for new runs.
    pub fn model(&self) -> Result<ModelChoice> {
        let Some(provider) = self.provider.or_else(|| self.provider_with_key()) else {
            bail!(Misuse(NO_KEY.into()));
        };
        let Some(model) = self.model.as_deref().or(provider.default_model()) else {
            let message = format!("The provider {provider} needs PULLWRIGHT_MODEL. Set it.");
            bail!(Misuse(message));
        };
        Ok(ModelChoice {
            provider,
            model: model.into(),
        })
    }

    /// The first provider whose key is set.
    fn provider_with_key(&self) -> Option<Provider> {
        [Provider::Anthropic, Provider::Openai]
            .into_iter()
            .find(|provider| self.env.get(provider.key_variable()).is_some())
    }
}

/// The providers that can be reached, with the operator's prices and context size.
pub fn engines(env: &Env, file: &File) -> Result<Engines> {
    let mut endpoints = Vec::new();
    for provider in Provider::APIS {
        if let Some(endpoint) = endpoint(env, provider)? {
            endpoints.push(endpoint);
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

/// A provider's endpoint, or `None` if it lacks a URL or a key that it needs.
fn endpoint(env: &Env, provider: Provider) -> Result<Option<Endpoint>> {
    let url = match (env.url(provider.url_variable())?, provider.default_url()) {
        (Some(url), _) => url,
        (None, Some(default)) => Url::parse(default)?,
        (None, None) => return Ok(None),
    };
    let key = env.secret(provider.key_variable());
    let needs_key = provider != Provider::OpenaiCompatible;
    if needs_key && key.is_none() {
        return Ok(None);
    }
    Ok(Some(Endpoint { provider, url, key }))
}

impl Settings {
    /// The model for new runs, or why there is none that can be used.
    pub fn usable_model(&self, runner: &pullwright_run::Runner) -> Result<ModelChoice, String> {
        let checked = self
            .model()
            .and_then(|model| runner.engines.check(&model).map(|()| model));
        checked.map_err(|error| format!("{error:#}"))
    }
}
