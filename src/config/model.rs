//! The settings that choose a model, and say how to reach it.

use anyhow::{Context, Result, bail};
use pullwright_agent::{
    Engines,
    model::{Catalog, Endpoint, KeyKind},
};
use pullwright_protocol::{ModelChoice, Provider, Refusal::Misuse};
use url::Url;

use super::{Settings, env::Env, file::File};

const NO_KEY: &str = "There is no model key. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or for your \
    own server PROVIDER=openai-compatible and OPENAI_BASE_URL. `pullwright demo` needs none.";

/// The variables that say which part of an account a key acts for, each with its header.
const ANTHROPIC_HEADERS: &[(&str, &str)] = &[("ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id")];
const OPENAI_HEADERS: &[(&str, &str)] = &[
    ("OPENAI_ORG_ID", "openai-organization"),
    ("OPENAI_PROJECT_ID", "openai-project"),
];

impl Settings {
    /// The model for new runs.
    pub fn model(&self) -> Result<ModelChoice> {
        let Ok([model]) = <[_; 1]>::try_from(self.models()?) else {
            bail!(Misuse(
                "Only `fix` and `eval` take several models. Give --model once.".into()
            ));
        };
        Ok(model)
    }

    /// The models for a command that takes several. There is at least one.
    pub fn models(&self) -> Result<Vec<ModelChoice>> {
        let Some(provider) = self.provider.or_else(|| self.provider_with_key()) else {
            bail!(Misuse(NO_KEY.into()));
        };
        let mut names = Vec::from_iter(self.models.iter().map(String::as_str));
        if names.is_empty() {
            let message = format!("The provider {provider} needs PULLWRIGHT_MODEL. Set it.");
            names.push(provider.default_model().ok_or(Misuse(message))?);
        }
        let choice = |model: &str| ModelChoice {
            provider,
            model: model.into(),
            effort: self.effort,
        };
        Ok(names.into_iter().map(choice).collect())
    }

    /// Whether this command's own flags say anything of the model.
    pub fn has_model_flag(&self) -> bool {
        let flags = &self.flags;
        !flags.model.is_empty() || flags.provider.is_some() || flags.effort.is_some()
    }

    /// The first provider whose key is set.
    fn provider_with_key(&self) -> Option<Provider> {
        let mut reached = self.engines.endpoints.iter().map(|it| it.provider);
        reached.find(|it| *it != Provider::OpenaiCompatible)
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
    let catalog = Catalog {
        stated: file.model.clone(),
        context_tokens: env
            .parse("PULLWRIGHT_CONTEXT_TOKENS")?
            .or(file.agent.context_tokens),
    };
    Ok(Engines {
        endpoints,
        catalog,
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
    let mut endpoint = Endpoint::new(provider, url, env.secret(provider.key_variable()));
    let (header_variables, custom_variable) = if provider == Provider::Anthropic {
        if endpoint.key.is_none()
            && let Some(token) = env.secret("ANTHROPIC_AUTH_TOKEN")
        {
            endpoint.key = Some(token);
            endpoint.key_kind = KeyKind::AuthToken;
        }
        (ANTHROPIC_HEADERS, "ANTHROPIC_CUSTOM_HEADERS")
    } else {
        (OPENAI_HEADERS, "OPENAI_CUSTOM_HEADERS")
    };
    let custom = env.get(custom_variable);
    // A gateway may take its key in a header of its own.
    let has_own_header = custom.is_some() && env.get(provider.url_variable()).is_some();
    let needs_key = provider != Provider::OpenaiCompatible && !has_own_header;
    if needs_key && endpoint.key.is_none() {
        return Ok(None);
    }
    for (variable, name) in header_variables {
        if let Some(value) = env.get(variable).filter(|_| endpoint.key.is_some()) {
            let added = endpoint.add_headers(&format!("{name}: {value}"));
            added.with_context(|| format!("Mend {variable}"))?;
        }
    }
    let added = endpoint.add_headers(custom.unwrap_or_default());
    added.with_context(|| format!("Mend {custom_variable}"))?;
    Ok(Some(endpoint))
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
