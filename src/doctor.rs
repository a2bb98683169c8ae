//! Tries each part for real, spends nothing, and says how to mend each fault.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pullwright_agent::{Vendor, model::Provider};
use pullwright_github::AppReport;
use pullwright_protocol::api::{Finding, Health};
use pullwright_run::McpServer;
use pullwright_sandbox::{Command, Spec};
use pullwright_store::Role;

use crate::{config::Settings, credentials::Credentials};

const OLDEST_GIT: (u32, u32) = (2, 38);

const TOOLS: &str = r#"git --version >/dev/null || exit
    for tool in python3 node cargo go java ruby cc; do command -v $tool >/dev/null && printf ' %s' $tool; done; true"#;

type Checked = Result<(Health, String)>;

/// `credentials` are those of a store that opened, or why it did not.
pub async fn examine(
    settings: &Settings,
    role: Role,
    credentials: Result<&Credentials>,
) -> Vec<Finding> {
    let (git, sandbox, model) =
        tokio::join!(git(settings), sandbox(settings, role), model(settings));
    let mut checks = vec![("git", git), ("sandbox", sandbox), ("model", model)];
    match credentials {
        Ok(credentials) => {
            let (github, app) =
                tokio::join!(github(settings, credentials), app(settings, credentials));
            let store = Ok((
                Health::Good,
                format!("opens; the home folder is {}", settings.home.display()),
            ));
            checks.extend([("store", store), ("github", github), ("app", app)]);
        }
        Err(error) => checks.push(("store", Err(error))),
    }
    checks.extend(clis(settings, role).await.into_iter().flatten());
    for server in &settings.mcp {
        checks.push(("mcp", mcp(settings, role, server).await));
    }
    let finding = |(part, checked): (&str, Checked)| {
        let (health, message) =
            checked.unwrap_or_else(|error| (Health::Faulty, format!("{error:#}")));
        Finding {
            part: part.into(),
            health,
            message,
        }
    };
    checks.into_iter().map(finding).collect()
}

async fn git(settings: &Settings) -> Checked {
    let version = settings.git.text(&["--version"]).await?;
    let mut numbers = version
        .split([' ', '.'])
        .filter_map(|part| part.parse::<u32>().ok());
    let (major, minor) = OLDEST_GIT;
    ensure!(
        numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT),
        "{version} is too old. Install {major}.{minor} or later."
    );
    Ok(
        match settings.git.at(&std::env::current_dir()?).identity().await {
            Some(identity) => (
                Health::Good,
                format!("{version}; commits are by {identity}"),
            ),
            None => (
                Health::Absent,
                format!(
                    "{version}; commits are by Pullwright until you set user.name and user.email"
                ),
            ),
        },
    )
}

async fn sandbox(settings: &Settings, role: Role) -> Checked {
    let sandboxes = settings.sandboxes(role)?;
    let sandbox = sandboxes
        .start(Spec {
            label: "doctor",
            ..Spec::default()
        })
        .await?;
    let tools = sandbox.output(&Command::bash(TOOLS), b"", 1000).await;
    sandbox.close().await;
    let tools = tools.context("The sandbox needs bash and git. Install them")?;
    Ok((
        Health::Good,
        format!(
            "{} starts, with git{}",
            sandboxes.name(),
            String::from_utf8_lossy(&tools)
        ),
    ))
}

async fn model(settings: &Settings) -> Checked {
    let choice = settings.model()?;
    settings.engines.client(&choice)?.check().await?;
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
    Ok((
        Health::Good,
        format!("{} answers; {}, {price}", choice.provider, choice.model),
    ))
}

/// `None` where no sandbox starts, which has a finding of its own. A missing CLI matters only if it is chosen.
async fn clis(settings: &Settings, role: Role) -> Option<Vec<(&'static str, Checked)>> {
    let sandbox = settings
        .sandboxes(role)
        .ok()?
        .start(Spec {
            label: "doctor",
            ..Spec::default()
        })
        .await
        .ok()?;
    let mut checks = Vec::new();
    for (part, provider) in [("claude", Provider::Claude), ("codex", Provider::Codex)] {
        let version = Vendor::of(provider)?.version(&*sandbox).await;
        if version.is_ok()
            || settings
                .model()
                .is_ok_and(|choice| choice.provider == provider)
        {
            checks.push((part, version.map(|version| (Health::Good, version))));
        }
    }
    sandbox.close().await;
    Some(checks)
}

async fn mcp(settings: &Settings, role: Role, mcp: &McpServer) -> Checked {
    let mut sandbox = None;
    if mcp.server.is_in_sandbox() {
        let spec = Spec {
            label: "doctor",
            ..Spec::default()
        };
        sandbox = Some(Arc::from(settings.sandboxes(role)?.start(spec).await?));
    }
    let tools = mcp.examine(sandbox.clone()).await;
    if let Some(sandbox) = sandbox {
        sandbox.close().await;
    }
    Ok((
        Health::Good,
        format!("{} offers [{}]", mcp.server.name, tools?.join(", ")),
    ))
}

async fn github(settings: &Settings, credentials: &Credentials) -> Checked {
    Ok(match credentials.operator().await? {
        Some(github) => (
            Health::Good,
            format!(
                "{} on {}",
                github.login().await?,
                settings.endpoints.server()
            ),
        ),
        None => (
            Health::Absent,
            "no token, so only `fix --task` works. Set GITHUB_TOKEN, or run `gh auth login`".into(),
        ),
    })
}

async fn app(settings: &Settings, credentials: &Credentials) -> Checked {
    let Some(app) = credentials.app()? else {
        return Ok((
            Health::Absent,
            format!(
                "none, so `{}` in a comment does nothing",
                settings.server()?.keyword
            ),
        ));
    };
    let AppReport {
        slug,
        missing_permissions,
        missing_events,
    } = app.github.app_report().await?;
    let missing = [
        ("permissions", missing_permissions),
        ("events", missing_events),
    ];
    let missing = missing.iter().filter(|(_, names)| !names.is_empty());
    let missing =
        Vec::from_iter(missing.map(|(kind, names)| format!("the {kind} {}", names.join(", "))));
    ensure!(
        missing.is_empty(),
        "{slug} lacks {}. Add them under Permissions & events.",
        missing.join(" and ")
    );
    Ok((
        Health::Good,
        format!("{slug} has the permissions and events that it needs"),
    ))
}
