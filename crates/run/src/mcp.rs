//! The rules that a run lays on MCP servers: what one may do on GitHub, and what the model reads of
//! it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use pullwright_agent::mcp::{Guard, Location, Server, Toolbox, Variables};
use pullwright_github::{GitHub, Untrusted, outbound};
use pullwright_protocol::RepoName;
use pullwright_sandbox::Sandbox;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

/// The one tool of github-mcp-server that writes and that a run may use.
const COMMENT: &str = "add_issue_comment";

/// The tools of github-mcp-server that only read, and only in the repository that their arguments
/// name. A search is not among them, since its query can name another.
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

/// The words that mark a variable's name as that of a secret.
const SECRET_WORDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];

/// The fields of GitHub's JSON that hold code or logs, and not Markdown.
const CODE_FIELDS: [&str; 3] = ["patch", "diff_hunk", "logs_content"];

/// The arguments of a tool call, by name.
type Arguments = Map<String, Value>;

/// An MCP server that the operator has set up.
#[derive(Clone)]
pub struct McpServer {
    pub server: Server,
    /// Whether it is github-mcp-server, which gets a token.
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
    /// Whether a run may ever use this tool of github-mcp-server.
    pub fn is_github_tool(name: &str) -> bool {
        name == COMMENT || READS.contains(&name)
    }

    /// Starts the server outside any run, and returns its tools' names.
    pub async fn examine(&self, sandbox: Option<Arc<dyn Sandbox>>) -> Result<Vec<String>> {
        let (toolbox, warnings) = Toolbox::start(vec![self.guarded(None)], sandbox).await;
        ensure!(warnings.is_empty(), warnings.join(" "));
        let specs = toolbox.specs();
        Ok(specs.iter().map(|spec| spec.name.clone()).collect())
    }

    /// The server as a run in `scope` may use it, with the guard that holds it to that.
    pub(crate) fn guarded(&self, scope: Option<Scope>) -> (Server, Box<dyn Guard>) {
        let mut server = self.server.clone();
        let lacks_thread = scope.as_ref().is_some_and(|scope| scope.thread.is_none());
        if self.github
            && lacks_thread
            && let Some(tools) = &mut server.tools
        {
            tools.retain(|tool| tool != COMMENT);
        }
        let rules = Rules {
            server: server.clone(),
            is_github: self.github,
            scope,
        };
        (server, Box::new(rules))
    }
}

/// The guard of one server in one run.
struct Rules {
    server: Server,
    is_github: bool,
    scope: Option<Scope>,
}

impl Rules {
    /// Whether the server may comment, which it may only if that tool is listed by name.
    fn may_comment(&self) -> bool {
        let mut tools = self.server.tools.iter().flatten();
        tools.any(|tool| tool == COMMENT)
    }

    /// The secrets that the server was set up with, which its output must not show.
    fn secrets(&self) -> Vec<&SecretString> {
        match &self.server.location {
            Location::Sandbox { .. } => Vec::new(),
            Location::Host { env, .. } => env
                .iter()
                .filter(|(name, _)| SECRET_WORDS.iter().any(|word| name.contains(word)))
                .map(|(_, value)| value)
                .collect(),
            Location::Http { bearer, .. } => bearer.iter().collect(),
        }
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
                let host = github.endpoints().server().origin().ascii_serialization();
                env.insert("GITHUB_HOST".into(), host.into());
                github.reading_token(repo, self.may_comment()).await?
            }
            // It wants a token to start, but lists its tools without using it.
            None => "none".into(),
        };
        let toolsets = "repos,issues,pull_requests,actions";
        let read_only = if self.may_comment() { "0" } else { "1" };
        env.insert("GITHUB_PERSONAL_ACCESS_TOKEN".into(), token);
        env.insert("GITHUB_TOOLSETS".into(), toolsets.into());
        env.insert("GITHUB_READ_ONLY".into(), read_only.into());
        Ok(env)
    }

    fn offers(&self, tool: &str) -> bool {
        if !self.is_github {
            return true;
        }
        if tool == COMMENT {
            return self.may_comment();
        }
        READS.contains(&tool)
    }

    fn admit(&self, tool: &str, mut arguments: Arguments) -> Result<Arguments> {
        if !self.is_github {
            return Ok(arguments);
        }
        let scope = self
            .scope
            .as_ref()
            .context("this run has no repository on GitHub")?;
        pin_repository(&mut arguments, &scope.repo)?;
        if tool == COMMENT {
            let thread = scope.thread.context("this run has no thread")?;
            pin_comment(&mut arguments, thread)?;
        } else {
            // An argument becomes part of a URL, where `..` would leave the repository.
            let mut texts = arguments.values().filter_map(Value::as_str);
            ensure!(!texts.any(has_parent_segment), "a path cannot hold `..`");
        }
        Ok(arguments)
    }

    fn clean(&self, text: &str) -> String {
        if self.server.is_in_sandbox() {
            return text.into();
        }
        let mut text = sanitise_output(text);
        for secret in self.secrets() {
            text = text.replace(secret.expose_secret(), "REDACTED");
        }
        text
    }
}

/// Makes the arguments name `repo`. Fails if they name another repository.
fn pin_repository(arguments: &mut Arguments, repo: &RepoName) -> Result<()> {
    for (key, own) in [("owner", repo.owner()), ("repo", repo.name())] {
        if let Some(given) = arguments.get(key).and_then(Value::as_str) {
            ensure!(
                given.eq_ignore_ascii_case(own),
                "this run may only use {repo}"
            );
        }
        // Go's decoders take a key in any case.
        arguments.retain(|other, _| !other.eq_ignore_ascii_case(key));
        arguments.insert(key.into(), own.into());
    }
    Ok(())
}

/// Cuts a comment's arguments down to the repository, `thread` and a quoted body. Fails if they
/// name another thread.
fn pin_comment(arguments: &mut Arguments, thread: u32) -> Result<()> {
    let number = arguments.get("issue_number").and_then(Value::as_f64);
    ensure!(
        number == Some(thread.into()),
        "this run may only comment on #{thread}"
    );
    let body = arguments
        .get("body")
        .and_then(Value::as_str)
        .context("the comment needs a body")?;
    // The comment may be posted as a person. Whatever our keyword is, a quote never commands us.
    let mut quoted = String::new();
    for line in outbound::markdown(body).lines() {
        quoted += &format!("> {line}\n");
    }
    arguments.retain(|key, _| key == "owner" || key == "repo");
    arguments.insert("issue_number".into(), thread.into());
    arguments.insert("body".into(), outbound::markdown(&quoted).into());
    Ok(())
}

/// Whether a path has a `..` segment, percent-encoded or not.
fn has_parent_segment(path: &str) -> bool {
    let decoded = path.to_lowercase().replace("%2e", ".").replace("%2f", "/");
    decoded.split('/').any(|segment| segment == "..")
}

/// Sanitises a tool's output as JSON, as a diff or as Markdown, whichever it is.
fn sanitise_output(text: &str) -> String {
    // In JSON, escapes would carry hidden text past the sanitiser.
    if let Ok(json) = serde_json::from_str::<Value>(text)
        && matches!(json, Value::Object(_) | Value::Array(_) | Value::String(_))
    {
        return sanitise_json("", json).to_string();
    }
    let untrusted = Untrusted::from(text.to_owned());
    if text.starts_with("diff --git ") {
        untrusted.sanitise_code()
    } else {
        untrusted.sanitise()
    }
}

/// Sanitises every key and string in `value`. `field` is the key that it stands under.
fn sanitise_json(field: &str, value: Value) -> Value {
    match value {
        Value::String(text) if CODE_FIELDS.contains(&field) => {
            Untrusted::from(text).sanitise_code().into()
        }
        Value::String(text) => Untrusted::from(text).sanitise().into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| sanitise_json(field, item))
            .collect(),
        Value::Object(fields) => {
            let mut sanitised = Map::new();
            for (key, value) in fields {
                let value = sanitise_json(&key, value);
                let key = Untrusted::from(key).sanitise_line();
                sanitised.insert(key, value);
            }
            Value::Object(sanitised)
        }
        other => other,
    }
}
