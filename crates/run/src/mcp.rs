//! The rules that a run lays on MCP servers: what one may do on GitHub, and what the model reads of it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use pullwright_agent::mcp::{Guard, Location, Server, Toolbox, Variables};
use pullwright_github::{GitHub, Untrusted, outbound};
use pullwright_protocol::RepoName;
use pullwright_sandbox::Sandbox;
use secrecy::ExposeSecret;
use serde_json::{Map, Value};

const COMMENT: &str = "add_issue_comment";

/// The tools of github-mcp-server that only read, and only in the repository that their arguments name.
/// A search is not among them, since its query can name another.
const READS: [&str; 17] = [
    "actions_get",
    "actions_list",
    "get_commit",
    "get_file_contents",
    "get_job_logs",
    "get_label",
    "get_latest_release",
    "get_release_by_tag",
    "get_tag",
    "issue_read",
    "list_branches",
    "list_commits",
    "list_issues",
    "list_pull_requests",
    "list_releases",
    "list_tags",
    "pull_request_read",
];

/// An MCP server that the operator has set up.
#[derive(Clone)]
pub struct McpServer {
    pub server: Server,
    /// It is github-mcp-server, and gets a token.
    pub github: bool,
}

/// The run's repository and thread on GitHub.
#[derive(Clone)]
pub struct Scope {
    pub github: GitHub,
    pub repo: RepoName,
    pub thread: Option<u32>,
}

impl McpServer {
    pub fn is_github_tool(name: &str) -> bool {
        name == COMMENT || READS.contains(&name)
    }

    /// Starts it for no run, and returns its tools' names.
    pub async fn examine(&self, sandbox: Option<Arc<dyn Sandbox>>) -> Result<Vec<String>> {
        let (toolbox, warnings) = Toolbox::start(vec![self.guarded(None)], sandbox).await;
        ensure!(warnings.is_empty(), warnings.join(" "));
        Ok(toolbox
            .specs()
            .iter()
            .map(|spec| spec.name.clone())
            .collect())
    }

    /// The server as a run in `scope` may use it, with the guard that holds it to that.
    pub(crate) fn guarded(&self, scope: Option<Scope>) -> (Server, Box<dyn Guard>) {
        let mut server = self.server.clone();
        if let (true, Some(tools), Some(Scope { thread: None, .. })) =
            (self.github, &mut server.tools, &scope)
        {
            tools.retain(|tool| tool != COMMENT);
        }
        (
            server.clone(),
            Box::new(Rules {
                server,
                is_github: self.github,
                scope,
            }),
        )
    }
}

/// The guard of one server in one run.
struct Rules {
    server: Server,
    is_github: bool,
    scope: Option<Scope>,
}

impl Rules {
    fn may_comment(&self) -> bool {
        self.server
            .tools
            .iter()
            .flatten()
            .any(|tool| tool == COMMENT)
    }
}

#[async_trait]
impl Guard for Rules {
    async fn env(&self) -> Result<Variables> {
        let mut env = Variables::new();
        if !self.is_github {
            return Ok(env);
        }
        let token = match &self.scope {
            Some(Scope { github, repo, .. }) => {
                env.insert(
                    "GITHUB_HOST".into(),
                    github
                        .endpoints()
                        .server()
                        .origin()
                        .ascii_serialization()
                        .into(),
                );
                github.reading_token(repo, self.may_comment()).await?
            }
            // It wants one to start, but lists its tools without using it.
            None => "none".into(),
        };
        env.insert("GITHUB_PERSONAL_ACCESS_TOKEN".into(), token);
        env.insert(
            "GITHUB_TOOLSETS".into(),
            "repos,issues,pull_requests,actions".into(),
        );
        env.insert(
            "GITHUB_READ_ONLY".into(),
            if self.may_comment() { "0" } else { "1" }.into(),
        );
        Ok(env)
    }

    fn offers(&self, tool: &str) -> bool {
        !self.is_github
            || McpServer::is_github_tool(tool) && (tool != COMMENT || self.may_comment())
    }

    fn admit(&self, tool: &str, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
        if !self.is_github {
            return Ok(arguments);
        }
        let Scope { repo, thread, .. } = self
            .scope
            .as_ref()
            .context("this run has no repository on GitHub")?;
        for (key, own) in [("owner", repo.owner()), ("repo", repo.name())] {
            let is_own = arguments
                .get(key)
                .and_then(Value::as_str)
                .is_none_or(|it| it.eq_ignore_ascii_case(own));
            ensure!(is_own, "this run may only use {repo}");
            // Go's decoders take a key in any case.
            arguments.retain(|other, _| !other.eq_ignore_ascii_case(key));
            arguments.insert(key.into(), own.into());
        }
        if tool != COMMENT {
            // An argument becomes part of a URL, where `..` would leave the repository.
            let climbs = |text: &str| {
                text.to_lowercase()
                    .replace("%2e", ".")
                    .replace("%2f", "/")
                    .split('/')
                    .any(|part| part == "..")
            };
            ensure!(
                !arguments.values().filter_map(Value::as_str).any(climbs),
                "a path cannot hold `..`"
            );
            return Ok(arguments);
        }
        let thread = thread.context("this run has no thread")?;
        let is_own = arguments.get("issue_number").and_then(Value::as_f64) == Some(thread.into());
        ensure!(is_own, "this run may only comment on #{thread}");
        let body = arguments
            .get("body")
            .and_then(Value::as_str)
            .context("the comment needs a body")?;
        // The comment may be posted as a person. Whatever our keyword is, a quote never commands us.
        let quoted = String::from_iter(
            outbound::markdown(body)
                .lines()
                .map(|line| format!("> {line}\n")),
        );
        arguments.retain(|key, _| key == "owner" || key == "repo");
        arguments.insert("issue_number".into(), thread.into());
        arguments.insert("body".into(), outbound::markdown(&quoted).into());
        Ok(arguments)
    }

    fn clean(&self, text: &str) -> String {
        let keys = match &self.server.location {
            Location::Sandbox { .. } => return text.into(),
            Location::Host { env, .. } => {
                let is_key = |name: &str| {
                    ["KEY", "TOKEN", "SECRET", "PASSWORD"]
                        .iter()
                        .any(|it| name.contains(it))
                };
                env.iter()
                    .filter(|(name, _)| is_key(name))
                    .map(|(_, value)| value)
                    .collect()
            }
            Location::Http { bearer, .. } => Vec::from_iter(bearer),
        };
        // In JSON, escapes would carry hidden text past the sanitiser.
        let text = match serde_json::from_str(text) {
            Ok(json @ (Value::Object(_) | Value::Array(_) | Value::String(_))) => {
                sanitise("", json).to_string()
            }
            _ if text.starts_with("diff --git ") => {
                Untrusted::from(text.to_owned()).sanitise_code()
            }
            _ => Untrusted::from(text.to_owned()).sanitise(),
        };
        keys.iter().fold(text, |text, key| {
            text.replace(key.expose_secret(), "REDACTED")
        })
    }
}

fn sanitise(key: &str, value: Value) -> Value {
    match value {
        Value::String(text) if ["patch", "diff_hunk", "logs_content"].contains(&key) => {
            Untrusted::from(text).sanitise_code().into()
        }
        Value::String(text) => Untrusted::from(text).sanitise().into(),
        Value::Array(items) => items.into_iter().map(|item| sanitise(key, item)).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (String, Value)| {
                (
                    Untrusted::from(key.clone()).sanitise_line(),
                    sanitise(&key, value),
                )
            };
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}
