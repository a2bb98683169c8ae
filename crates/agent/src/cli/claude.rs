//! Claude Code: how it is started, and what its events mean.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{
    HOME, SERVER,
    vendor::{Launch, LaunchOptions, Output, Vendor, content, text},
};
use crate::model::anthropic_parts;

pub static VENDOR: Vendor = Vendor {
    program: "claude",
    package: "@anthropic-ai/claude-code",
    launch,
    translate,
    // On 400 it would try again with fewer features.
    final_status: 402,
};

/// The tools that it may use, each with our name for the same. Its web tools would get round the
/// network policy.
const TOOLS: [(&str, &str); 6] = [
    ("Bash", "run_command"),
    ("Read", "read_file"),
    ("Edit", "edit_file"),
    ("Write", "write_file"),
    ("Glob", "list_files"),
    ("Grep", "search_code"),
];
/// Its tools' arguments, each with our name for the same.
const ARGUMENTS: [(&str, &str); 3] = [
    ("file_path", "path"),
    ("old_string", "old"),
    ("new_string", "new"),
];

const SYSTEM_FILE: &str = "system.md";

fn launch(options: &LaunchOptions) -> Result<Launch> {
    Ok(Launch {
        file_name: SYSTEM_FILE,
        file_content: options.system.into(),
        env: environment(options),
        args: arguments(options),
        input: input(options),
    })
}

/// The prompt: plain text, or a JSON message where it has images.
fn input(options: &LaunchOptions) -> String {
    if options.images.is_empty() {
        return options.prompt.into();
    }
    let content = anthropic_parts(options.prompt, options.images);
    let message = json!({"role": "user", "content": content});
    format!("{}\n", json!({"type": "user", "message": message}))
}

fn arguments(options: &LaunchOptions) -> Vec<String> {
    let input_format = if options.images.is_empty() {
        "text"
    } else {
        "stream-json"
    };
    let system_file = format!("{HOME}/{SYSTEM_FILE}");
    let tools = TOOLS.map(|(name, _)| name).join(",");
    let allowed_tools = format!("{tools},mcp__{SERVER}");
    let server = json!({
        "type": "http",
        "url": format!("{}/mcp", options.url),
        "headers": {"x-api-key": options.placeholder},
    });
    let mcp_config = json!({"mcpServers": {SERVER: server}}).to_string();

    let mut args = vec!["--print", "--verbose"];
    args.extend(["--input-format", input_format]);
    args.extend(["--output-format", "stream-json"]);
    args.extend(["--model", options.model]);
    args.extend(["--append-system-prompt-file", &system_file]);
    // It refuses to skip permissions as root, and a list works for everyone.
    args.extend(["--permission-mode", "dontAsk"]);
    args.extend(["--tools", &tools]);
    args.extend(["--allowedTools", &allowed_tools]);
    // Or it would run the repository's hooks and servers.
    args.extend(["--setting-sources", ""]);
    args.extend(["--strict-mcp-config", "--disable-slash-commands"]);
    args.extend(["--mcp-config", &mcp_config]);

    let mut args: Vec<String> = args.into_iter().map(String::from).collect();
    args.push(format!("--effort={}", options.effort));
    if let Some(id) = options.session {
        args.push(format!("--resume={id}"));
    }
    args
}

fn environment(options: &LaunchOptions) -> Vec<(&'static str, String)> {
    let env = [
        ("CLAUDE_CONFIG_DIR", HOME),
        ("ANTHROPIC_BASE_URL", options.url),
        ("ANTHROPIC_API_KEY", options.placeholder),
        ("ANTHROPIC_DEFAULT_HAIKU_MODEL", options.model),
        ("BASH_DEFAULT_TIMEOUT_MS", "300000"),
        ("BASH_MAX_TIMEOUT_MS", "1800000"),
        ("ENABLE_TOOL_SEARCH", "false"),
        ("DISABLE_TELEMETRY", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ];
    env.map(|(name, value)| (name, value.into())).into()
}

fn translate(event: &Value) -> Vec<Output> {
    let message = &event["message"];
    match &*text(&event["type"]) {
        "system" if event["subtype"] == "init" => vec![Output::Session(text(&event["session_id"]))],
        // Its own account of an error, which the result repeats.
        "assistant" if message["model"] == "<synthetic>" => vec![],
        "assistant" => blocks(message)
            .filter_map(to_event)
            .map(Output::Event)
            .collect(),
        "user" => blocks(message)
            .filter(|block| block["type"] == "tool_result")
            .filter_map(to_event)
            .map(Output::Event)
            .collect(),
        // The subtype says `success` even then.
        "result" if event["is_error"] == true => match event["result"].as_str() {
            Some(reason) => vec![Output::Failed(reason.into())],
            None => vec![Output::Failed(event["errors"].to_string())],
        },
        "result" => vec![Output::Finished],
        _ => vec![],
    }
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

/// Our event for a content block, if there is one.
fn to_event(block: &Value) -> Option<Event> {
    match block["type"].as_str()? {
        kind @ ("text" | "thinking") => Some(Event::Thinking {
            content: text(&block[kind]),
        }),
        "tool_use" => tool_call(block),
        "tool_result" => Some(Event::ToolResult {
            id: text(&block["tool_use_id"]),
            output: content(&block["content"]),
            is_error: block["is_error"] == true,
        }),
        _ => None,
    }
}

/// A call under our names for its tool and its arguments.
fn tool_call(block: &Value) -> Option<Event> {
    let id = text(&block["id"]);
    let name = block["name"].as_str()?;
    if let Some(name) = name.strip_prefix(&format!("mcp__{SERVER}__")) {
        return Some(Event::ToolCall {
            id,
            name: name.into(),
            input: block["input"].clone(),
        });
    }
    let mut input = json!({});
    for (argument, value) in block["input"].as_object()? {
        input[our_name(&ARGUMENTS, argument)] = value.clone();
    }
    Some(Event::ToolCall {
        id,
        name: our_name(&TOOLS, name).into(),
        input,
    })
}

fn our_name<'a>(names: &[(&str, &'a str)], name: &'a str) -> &'a str {
    match names.iter().find(|(theirs, _)| *theirs == name) {
        Some((_, ours)) => ours,
        None => name,
    }
}
