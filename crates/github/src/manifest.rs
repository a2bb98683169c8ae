//! Creates the App from a description, so that nobody fills in GitHub's form.

use anyhow::{Context, ensure};
use pullwright_protocol::api::AppOwner;
use regex::regex;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::{Host, Url};

use crate::{
    EVENTS, Endpoints, PERMISSIONS,
    account::is_login,
    app::OPTIONAL_PERMISSIONS,
    client::found,
    endpoints::base,
    failure::Auth,
    transport::{Transport, parse},
    waiting::Patience,
};

/// GitHub's limit on an App's name.
const NAME_CHARS: usize = 34;

/// An App that GitHub has just created, with its secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NewApp {
    pub id: u64,
    pub slug: String,
    pub html_url: String,
    pub pem: String,
    pub client_id: String,
    pub client_secret: String,
    pub webhook_secret: Option<String>,
}

/// The form that creates the App: the URL that the browser posts to, and the value of its one field,
/// `manifest`.
pub fn form(
    endpoints: &Endpoints,
    public_url: &Url,
    owner: &AppOwner,
    state: &str,
) -> anyhow::Result<(Url, Value)> {
    let organisation = owner
        .organisation
        .as_deref()
        .map(|name| name.trim().trim_start_matches('@'))
        .filter(|name| !name.is_empty());
    ensure!(
        organisation.is_none_or(is_login),
        "that is not an organisation's name: give it as it is in its URL, such as acme"
    );
    let mut url = match organisation {
        Some(name) => endpoints.page(&format!("/organizations/{name}/settings/apps/new")),
        None => endpoints.page("/settings/apps/new"),
    };
    url.query_pairs_mut().append_pair("state", state);
    let mut manifest = manifest(endpoints, public_url, organisation);
    manifest["public"] = json!(owner.public.unwrap_or(false));
    Ok((url, manifest))
}

/// The description of an App whose server is at `public_url`.
fn manifest(endpoints: &Endpoints, public_url: &Url, organisation: Option<&str>) -> Value {
    let public = base(public_url);
    // Names are unique across GitHub. The next page lets the person change it.
    let owner = organisation.or(public_url.host_str()).unwrap_or_default();
    let name: String = format!("Pullwright {owner}")
        .chars()
        .take(NAME_CHARS)
        .collect();
    let mut permissions: Map<_, _> = PERMISSIONS
        .iter()
        .chain(OPTIONAL_PERMISSIONS)
        .map(|(name, level)| (name.to_string(), json!(level)))
        .collect();
    // This one is for sign-in alone, to admit an organisation's people.
    permissions.insert("members".into(), json!("read"));
    let mut manifest = json!({
        "name": name,
        "url": public,
        "redirect_url": format!("{public}/setup/callback"),
        "callback_urls": [format!("{public}/auth/github/callback")],
        "default_permissions": permissions,
    });
    // Without a webhook, the page still works.
    if can_reach(endpoints, public_url) {
        manifest["hook_attributes"] = json!({ "url": format!("{public}/webhook") });
        manifest["default_events"] = json!(EVENTS);
    }
    manifest
}

/// Trades the code that the browser brings back for the new App's keys.
pub async fn convert(endpoints: &Endpoints, code: &str) -> anyhow::Result<NewApp> {
    const STALE: &str =
        "GitHub does not know this code, which works once and for an hour: start the set-up again";
    ensure!(regex!("^[[:word:]-]+$").is_match(code), STALE);
    let transport = Transport::new(Auth::App)?;
    let url = format!("{}/app-manifests/{code}/conversions", endpoints.api);
    let send = || async { Ok(transport.send(None, &Method::POST, &url, None).await?) };
    let reply = found(Patience::BRIEF.retry(send).await)?.context(STALE)?;
    Ok(parse(reply)?)
}

/// Whether GitHub can deliver a webhook to `url`. A company's own server may reach its private addresses.
pub fn can_reach(endpoints: &Endpoints, url: &Url) -> bool {
    let server = endpoints.server();
    let host = server.host_str().unwrap_or_default();
    let is_hosted = host == "github.com" || host.ends_with(".ghe.com");
    match scope(url) {
        Scope::Machine => scope(server) == Scope::Machine,
        Scope::Private => !is_hosted,
        Scope::Internet => true,
    }
}

/// From where an address can be reached.
#[derive(PartialEq)]
enum Scope {
    Machine,
    Private,
    Internet,
}

fn scope(url: &Url) -> Scope {
    let (is_machine, is_private) = match url.host() {
        Some(Host::Ipv4(ip)) => {
            // 100.64.0.0/10, as Tailscale uses.
            let is_shared = matches!(ip.octets(), [100, 64..128, ..]);
            (
                ip.is_loopback(),
                ip.is_private() || ip.is_link_local() || is_shared,
            )
        }
        Some(Host::Ipv6(ip)) => (
            ip.is_loopback(),
            ip.is_unique_local() || ip.is_unicast_link_local(),
        ),
        Some(Host::Domain(name)) => (
            regex!(r"(?:^|\.)localhost$").is_match(name),
            regex!(r"^[^.]*$|\.(?:local|internal|lan|home\.arpa)$").is_match(name),
        ),
        None => (true, false),
    };
    match (is_machine, is_private) {
        (true, _) => Scope::Machine,
        (_, true) => Scope::Private,
        _ => Scope::Internet,
    }
}
