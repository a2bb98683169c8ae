//! Tries an endpoint by its list of models, which costs nothing.

use std::time::Duration;

use reqwest::{Method, Response};
use serde_json::Value;

use super::facts::{known_names, vendors_name};
use super::fault::{Fault, url_remedy};
use super::refusal::{ImageState, Refusal};
use super::wire::list;
use super::{Client, Endpoint, ModelError, Provider};

const TIME_LIMIT: Duration = Duration::from_secs(15);
/// The most slips of the finger in a name that is taken for another.
const MAX_SLIPS: usize = 2;

/// What a server's list says of a model that may well work.
#[derive(Debug, PartialEq)]
pub enum Listing {
    Listed,
    /// A gateway serves more than it lists, and some servers list nothing.
    Unlisted,
}

impl Client {
    /// Fails where the URL, the key or the model's name is wrong.
    pub async fn check(&self) -> Result<Listing, ModelError> {
        let listed = self.listed_models().await.map_err(Fault::into_error)?;
        let model = self.options().model.clone();
        let name = vendors_name(&model);
        let is_it = |other: &String| other.strip_prefix(&model).is_some_and(is_tag);
        if listed.iter().any(is_it) {
            return Ok(Listing::Listed);
        }
        let is_known = known_names().any(|known| known == name);
        let is_whole_list = self.endpoint.is_vendors() && !listed.is_empty() && !self.is_for_cli;
        let others = listed
            .iter()
            .map(String::as_str)
            .chain(known_names().map(|name| name as &str));
        let remedy = match meant(&name, others)
            .filter(|meant| is_whole_list || !is_known && vendors_name(meant) != name)
        {
            Some(meant) => format!("Did you mean {meant}?"),
            None if is_whole_list => "Set PULLWRIGHT_MODEL to one that your key may use.".into(),
            None => return Ok(Listing::Unlisted),
        };
        Err(ModelError::Fatal(format!(
            "The model server lists no model {model}. {remedy}"
        )))
    }

    /// The names in the server's list. Empty where it has no such route, which is no fault.
    async fn listed_models(&self) -> Result<Vec<String>, Fault> {
        let asked = self.ask_for_list(&self.endpoint).await;
        let response = asked.map_err(|error| Fault::transport(&self.endpoint, error))?;
        if matches!(response.status().as_u16(), 404 | 405 | 501) {
            self.check_url().await?;
            return Ok(Vec::new());
        }
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            return Err(refusal.fault(&self.endpoint, ImageState::None));
        }
        let body = self
            .unless_html(response)?
            .bytes()
            .await
            .unwrap_or_default();
        let page: Value = serde_json::from_slice(&body).unwrap_or_default();
        let names = list(&page["data"])
            .iter()
            .filter_map(|it| it["id"].as_str());
        Ok(names.map(String::from).collect())
    }

    /// Fails where the API is found with a `/v1` more or less.
    async fn check_url(&self) -> Result<(), Fault> {
        if let Some(meant) = self.endpoint.corrected()
            && let Ok(response) = self.ask_for_list(&meant).await
            && matches!(response.status().as_u16(), 200 | 401)
        {
            let address = self.endpoint.address();
            let remedy = url_remedy(&self.endpoint);
            return Err(Fault::fatal(format!(
                "There is no model API at {address}. {remedy}"
            )));
        }
        Ok(())
    }

    async fn ask_for_list(&self, endpoint: &Endpoint) -> reqwest::Result<Response> {
        let mut url = endpoint.route("models");
        if endpoint.provider == Provider::Anthropic {
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        let request = self.request(Method::GET, url);
        request.timeout(TIME_LIMIT).send().await
    }
}

/// Whether a listed name with this `ending` stands for the name without: Ollama adds a tag, and vendors a date.
fn is_tag(ending: &str) -> bool {
    regex::regex!(r"^(?:|:latest|-\d{8}|-\d{4}-\d\d-\d\d)$").is_match(ending)
}

/// The one of `others` of which `name` is a misspelling. Another number or a longer ending is another model, and no slip.
fn meant<'a>(name: &str, others: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let digits = |name: &str| name.replace(|letter: char| !letter.is_ascii_digit(), "");
    let slips = |other: &str| strsim::damerau_levenshtein(name, &vendors_name(other));
    let alike = others.filter(|other| digits(&vendors_name(other)) == digits(name));
    alike
        .filter(|other| slips(other) <= MAX_SLIPS)
        .filter(|other| slips(other) == 0 || !name.starts_with(other))
        .min_by_key(|other| slips(other))
}
