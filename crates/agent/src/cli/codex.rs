//! Codex: how it is started, and what its events mean.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{HOME, Launch, SERVER, Said, Setting, Vendor, content, images::path, text};

pub static VENDOR: Vendor = Vendor {
    program: "codex",
    package: "@openai/codex",
    launch,
    translate,
    final_status: 400,
};

const VARIABLE: &str = "PULLWRIGHT_PLACEHOLDER";

fn launch(
    &Setting {
        model,
        system,
        session,
        prompt,
        images,
        url,
        placeholder,
    }: &Setting,
) -> Result<Launch> {
    let config = json!({
        "model": model,
        "model_provider": SERVER,
        "developer_instructions": system,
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
        "model_providers": {SERVER: {"name": SERVER, "base_url": format!("{url}/v1"), "env_key": VARIABLE}},
        "mcp_servers": {SERVER: {
            "url": format!("{url}/mcp"),
            "bearer_token_env_var": VARIABLE,
            "required": true,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": 1800,
        }},
    });
    let resume = session.into_iter().flat_map(|id| ["resume", id]);
    let args = ["exec", "--json", "--skip-git-repo-check"]
        .into_iter()
        .chain(resume)
        .chain(["-"]);
    // Last, since the option takes all the values that follow it.
    let images = images
        .iter()
        .enumerate()
        .map(|(position, image)| format!("--image={}", path(position, image)));
    Ok(Launch {
        file: ("config.toml", toml::to_string(&config)?),
        env: vec![("CODEX_HOME", HOME.into()), (VARIABLE, placeholder.into())],
        args: args.map(String::from).chain(images).collect(),
        input: prompt.into(),
    })
}

/// Its `error` events can be mere warnings.
fn translate(event: &Value) -> Vec<Said> {
    let item = &event["item"];
    let said = match &*text(&event["type"]) {
        "thread.started" => Some(Said::Session(text(&event["thread_id"]))),
        "turn.completed" => Some(Said::Finished),
        "turn.failed" => Some(Said::Failed(text(&event["error"]["message"]))),
        "item.started" => started(item).map(Said::Event),
        "item.completed" => completed(item).map(Said::Event),
        _ => None,
    };
    Vec::from_iter(said)
}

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
