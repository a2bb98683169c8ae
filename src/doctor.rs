//! Tries each part for real, spends nothing, and says how to mend each fault.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pullwright_agent::{
    Vendor,
    model::{Listing, Provider},
};
use pullwright_protocol::api::{Finding, Health};
use pullwright_run::McpServer;
use pullwright_sandbox::{Command, Sandbox, Sandboxes, Spec};
use pullwright_store::Role;

use crate::{config::Settings, credentials::Credentials};

/// The major and minor version of the oldest git that works.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// A script that fails without git, and prints the toolchains that it finds.
const TOOLS: &str = r#"git --version >/dev/null || exit
    for tool in python3 node cargo go java ruby cc; do command -v $tool >/dev/null && printf ' %s' $tool; done; true"#;

/// What a check reports of a part that has no fault. A fault is the check's error.
enum Report {
    Good(String),
    /// The part is optional, and not set up.
    Absent(String),
}

/// Checks every part. `credentials` are those of a store that opened, or why it did not.
pub async fn examine(
    settings: &Settings,
    role: Role,
    credentials: Result<&Credentials>,
) -> Vec<Finding> {
    let (git, sandbox, model) = tokio::join!(
        check_git(settings, role),
        check_sandbox(settings, role),
        check_model(settings)
    );
    let mut findings = vec![
        finding("git", git),
        finding("sandbox", sandbox),
        finding("model", model),
    ];
    match credentials {
        Ok(credentials) => {
            let (github, app) = tokio::join!(
                check_github(settings, role, credentials),
                check_app(settings, credentials)
            );
            let opens = format!("opens; the home folder is {}", settings.home.display());
            findings.push(finding("store", Ok(Report::Good(opens))));
            findings.push(finding("github", github));
            findings.push(finding("app", app));
        }
        Err(error) => findings.push(finding("store", Err(error))),
    }
    findings.extend(examine_clis(settings, role).await);
    for server in &settings.mcp {
        let report = check_mcp(settings, role, server).await;
        findings.push(finding("mcp", report));
    }
    findings
}

fn finding(part: &str, report: Result<Report>) -> Finding {
    let (health, message) = match report {
        Ok(Report::Good(message)) => (Health::Good, message),
        Ok(Report::Absent(message)) => (Health::Absent, message),
        Err(error) => (Health::Faulty, format!("{error:#}")),
    };
    Finding {
        part: part.into(),
        health,
        message,
    }
}

async fn check_git(settings: &Settings, role: Role) -> Result<Report> {
    let version = settings.git.text(&["--version"]).await?;
    if major_and_minor(&version).is_none_or(|found| found < OLDEST_GIT) {
        let (major, minor) = OLDEST_GIT;
        bail!("{version} is too old. Install {major}.{minor} or later.");
    }
    // A server's commits are by whoever asked, or by the App.
    if role == Role::Server {
        return Ok(Report::Good(version));
    }
    let git = settings.git.at(&std::env::current_dir()?);
    let report = match git.identity().await {
        Some(identity) => Report::Good(format!("{version}; commits are by {identity}")),
        None => Report::Absent(format!(
            "{version}; commits are by Pullwright until you set user.name and user.email"
        )),
    };
    Ok(report)
}

/// The first two numbers of a text such as `git version 2.39.5`.
fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok());
    let major = numbers.next()?;
    let minor = numbers.next()?;
    Some((major, minor))
}

async fn start_sandbox(sandboxes: &Sandboxes) -> Result<Box<dyn Sandbox>> {
    let spec = Spec {
        label: "doctor",
        ..Spec::default()
    };
    sandboxes.start(spec).await
}

async fn check_sandbox(settings: &Settings, role: Role) -> Result<Report> {
    let sandboxes = settings.sandboxes(role)?;
    let sandbox = start_sandbox(&sandboxes).await?;
    let output = sandbox.output(&Command::bash(TOOLS), b"", 1000).await;
    let limits = match sandbox.limits() {
        Some(limits) => limits.to_string(),
        None => "those of its template".into(),
    };
    sandbox.close().await;
    let output = output.context("The sandbox needs bash and git. Install them")?;
    let kind = sandboxes.name();
    let tools = String::from_utf8_lossy(&output);
    Ok(Report::Good(format!(
        "{kind} starts, with git{tools}; limits: {limits}"
    )))
}

async fn check_model(settings: &Settings) -> Result<Report> {
    let choice = settings.model()?;
    let listing = match settings.engines.client(&choice)?.check().await? {
        Listing::Listed => "",
        Listing::Unlisted => {
            ". The server does not list it, and may serve it even so: check its name"
        }
    };
    let price = match settings.engines.price(&choice) {
        Some(price) => format!(
            "${} in and ${} out for a million tokens",
            price.input, price.output
        ),
        None => format!(
            "price unknown: state it under [model.{:?}] in the configuration file",
            choice.model
        ),
    };
    let message = format!(
        "{} answers; {}, {price}{listing}",
        choice.provider, choice.model
    );
    Ok(Report::Good(message))
}

/// The findings on the vendors' CLIs. A missing CLI matters only if it is chosen.
async fn examine_clis(settings: &Settings, role: Role) -> Vec<Finding> {
    // A sandbox that does not start has a finding of its own.
    let Ok(sandboxes) = settings.sandboxes(role) else {
        return Vec::new();
    };
    let Ok(sandbox) = start_sandbox(&sandboxes).await else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for provider in [Provider::Claude, Provider::Codex] {
        let Some(vendor) = Vendor::of(provider) else {
            continue;
        };
        let version = vendor.version(&*sandbox).await;
        let is_chosen = settings
            .model()
            .is_ok_and(|choice| choice.provider == provider);
        if version.is_ok() || is_chosen {
            findings.push(finding(&provider.to_string(), version.map(Report::Good)));
        }
    }
    sandbox.close().await;
    findings
}

async fn check_mcp(settings: &Settings, role: Role, mcp: &McpServer) -> Result<Report> {
    let mut sandbox = None;
    if mcp.server.is_in_sandbox() {
        let sandboxes = settings.sandboxes(role)?;
        sandbox = Some(Arc::from(start_sandbox(&sandboxes).await?));
    }
    let tools = mcp.examine(sandbox.clone()).await;
    if let Some(sandbox) = sandbox {
        sandbox.close().await;
    }
    let name = &mcp.server.name;
    let tools = tools?.join(", ");
    Ok(Report::Good(format!("{name} offers [{tools}]")))
}

async fn check_github(
    settings: &Settings,
    role: Role,
    credentials: &Credentials,
) -> Result<Report> {
    let Some(github) = credentials.operator().await? else {
        let message = match role {
            Role::Terminal => {
                "no token, so only `fix --task` works. Set GITHUB_TOKEN, or run `gh auth login`"
            }
            Role::Server => {
                "no GITHUB_TOKEN, so the operator's runs act as the App. Without one, they work only on folders"
            }
        };
        return Ok(Report::Absent(message.into()));
    };
    let login = github.login().await?;
    let server = settings.endpoints.server();
    Ok(Report::Good(format!("{login} on {server}")))
}

async fn check_app(settings: &Settings, credentials: &Credentials) -> Result<Report> {
    let Some(app) = credentials.app()? else {
        let comments = settings.comments()?;
        let keyword = comments.keyword();
        let message = format!("none, so `{keyword}` in a comment does nothing");
        return Ok(Report::Absent(message));
    };
    let registered = app.github.app_report().await?;
    let slug = registered.slug;
    let mut missing = Vec::new();
    if !registered.missing_permissions.is_empty() {
        let permissions = registered.missing_permissions.join(", ");
        missing.push(format!("the permissions {permissions}"));
    }
    if !registered.missing_events.is_empty() && app.webhook_secret.is_some() {
        let events = registered.missing_events.join(", ");
        missing.push(format!("the events {events}"));
    }
    ensure!(
        missing.is_empty(),
        "{slug} lacks {}. Add them under Permissions & events.",
        missing.join(" and ")
    );
    if app.webhook_secret.is_none() {
        return Ok(Report::Absent(format!(
            "{slug} has no webhook, so comments do nothing. Set PULLWRIGHT_PUBLIC_URL, and replace it on the set-up page"
        )));
    }
    let mut message = format!("{slug} has the permissions and events that it needs");
    if !registered.writes_workflows {
        message += ". To change workflows too, add the permission workflows: write";
    }
    if !registered.hears_statuses {
        message += ". To mend CI that posts commit statuses, add the permission statuses: read and the event status";
        return Ok(Report::Absent(message));
    }
    Ok(Report::Good(message))
}
