//! Codex: how it is started, and what its events mean.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{
    HOME, SERVER,
    images::path,
    vendor::{Launch, LaunchOptions, Output, Vendor, content, text},
};

pub static VENDOR: Vendor = Vendor {
    program: "codex",
    package: "@openai/codex",
    launch,
    translate,
    final_status: 400,
};

/// The variable from which it takes the placeholder.
const KEY_VARIABLE: &str = "PULLWRIGHT_PLACEHOLDER";

fn launch(options: &LaunchOptions) -> Result<Launch> {
    Ok(Launch {
        file_name: "config.toml",
        file_content: toml::to_string(&config(options))?,
        env: vec![
            ("CODEX_HOME", HOME.into()),
            (KEY_VARIABLE, options.placeholder.into()),
        ],
        args: arguments(options),
        input: options.prompt.into(),
    })
}

fn config(options: &LaunchOptions) -> Value {
    let url = options.url;
    json!({
        "model": options.model,
        "model_reasoning_effort": options.effort,
        "model_reasoning_summary": if options.narrates { "auto" } else { "none" },
        "model_provider": SERVER,
        "developer_instructions": options.system,
        "approval_policy": "never",
        // Ours is around it, and its own needs nested namespaces.
        "sandbox_mode": "danger-full-access",
        // A login shell would reset `PATH`.
        "allow_login_shell": false,
        "web_search": "disabled",
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
        // The repository's rules are in our prompt, from the base branch.
        "project_doc_max_bytes": 0,
        "skills": {"include_instructions": false},
        "features": {"plugins": false, "apps": false, "goals": false, "unbounded_connection_retries": false},
        "model_providers": {SERVER: {"name": SERVER, "base_url": format!("{url}/v1"), "env_key": KEY_VARIABLE}},
        "mcp_servers": {SERVER: {
            "url": format!("{url}/mcp"),
            "bearer_token_env_var": KEY_VARIABLE,
            "required": true,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": 1800,
        }},
    })
}

fn arguments(options: &LaunchOptions) -> Vec<String> {
    let mut args = vec!["exec", "--json", "--skip-git-repo-check"];
    if let Some(id) = options.session {
        args.extend(["resume", id]);
    }
    // The prompt comes on standard input.
    args.push("-");
    let mut args: Vec<String> = args.into_iter().map(String::from).collect();
    // Last, since the option takes all the values that follow it.
    for (position, image) in options.images.iter().enumerate() {
        args.push(format!("--image={}", path(position, image)));
    }
    args
}

/// Reads one event. Those of the type `error` are passed over, since they can be mere warnings.
fn translate(event: &Value) -> Vec<Output> {
    let item = &event["item"];
    let output = match &*text(&event["type"]) {
        "thread.started" => Some(Output::Session(text(&event["thread_id"]))),
        "turn.completed" => Some(Output::Finished),
        "turn.failed" => Some(Output::Failed(text(&event["error"]["message"]))),
        "item.started" => started(item).map(Output::Event),
        "item.completed" => completed(item).map(Output::Event),
        _ => None,
    };
    output.into_iter().collect()
}

/// The tool call that an item begins, under our name for its tool.
fn started(item: &Value) -> Option<Event> {
    let (name, input) = match item["type"].as_str()? {
        "command_execution" => ("run_command".into(), json!({"command": item["command"]})),
        "file_change" => (
            "edit_file".into(),
            json!({"path": item["changes"][0]["path"]}),
        ),
        "mcp_tool_call" => (text(&item["tool"]), item["arguments"].clone()),
        _ => return None,
    };
    Some(Event::ToolCall {
        id: text(&item["id"]),
        name,
        input,
    })
}

/// The words or the tool result that an item ends with.
fn completed(item: &Value) -> Option<Event> {
    let output = match item["type"].as_str()? {
        "agent_message" | "reasoning" => {
            return Some(Event::Thinking {
                content: text(&item["text"]),
            });
        }
        "command_execution" => text(&item["aggregated_output"]),
        "file_change" => {
            let changes = item["changes"].as_array()?.iter();
            changes
                .map(|change| format!("{} {}\n", text(&change["kind"]), text(&change["path"])))
                .collect()
        }
        "mcp_tool_call" => content(&item["result"]["content"]) + &text(&item["error"]["message"]),
        _ => return None,
    };
    Some(Event::ToolResult {
        id: text(&item["id"]),
        output,
        is_error: item["status"] != "completed",
    })
}
