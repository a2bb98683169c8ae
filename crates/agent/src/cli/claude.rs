//! Claude Code: how it is started, and what its events mean.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{HOME, Launch, SERVER, Said, Setting, Vendor, content, text};
use crate::model::anthropic_parts;

/// On 400 it would try again with fewer features.
pub static VENDOR: Vendor = Vendor {
    program: "claude",
    package: "@anthropic-ai/claude-code",
    launch,
    translate,
    final_status: 402,
};

/// Its tools, and the names under which ours do the same. Its web tools would get round the network policy.
const TOOLS: [(&str, &str); 6] = [
    ("Bash", "run_command"),
    ("Read", "read_file"),
    ("Edit", "edit_file"),
    ("Write", "write_file"),
    ("Glob", "list_files"),
    ("Grep", "search_code"),
];
const ARGUMENTS: [(&str, &str); 3] = [
    ("file_path", "path"),
    ("old_string", "old"),
    ("new_string", "new"),
];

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
    let tools = TOOLS.map(|(name, _)| name).join(",");
    let server =
        json!({"type": "http", "url": format!("{url}/mcp"), "headers": {"x-api-key": placeholder}});
    let (format, input) = if images.is_empty() {
        ("text", prompt.into())
    } else {
        let message = json!({"role": "user", "content": anthropic_parts(prompt, images)});
        (
            "stream-json",
            format!("{}\n", json!({"type": "user", "message": message})),
        )
    };
    let args = [
        ["--print", "--verbose"],
        ["--input-format", format],
        ["--output-format", "stream-json"],
        ["--model", model],
        ["--append-system-prompt-file", &format!("{HOME}/system.md")],
        // It refuses to skip permissions as root, and a list works for everyone.
        ["--permission-mode", "dontAsk"],
        ["--tools", &tools],
        ["--allowedTools", &format!("{tools},mcp__{SERVER}")],
        // Or it would run the repository's hooks and servers.
        ["--setting-sources", ""],
        ["--strict-mcp-config", "--disable-slash-commands"],
        [
            "--mcp-config",
            &json!({"mcpServers": {SERVER: server}}).to_string(),
        ],
    ]
    .map(|pair| pair.map(String::from));
    let env = [
        ("CLAUDE_CONFIG_DIR", HOME),
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", placeholder),
        ("ANTHROPIC_DEFAULT_HAIKU_MODEL", model),
        ("BASH_DEFAULT_TIMEOUT_MS", "300000"),
        ("BASH_MAX_TIMEOUT_MS", "1800000"),
        ("ENABLE_TOOL_SEARCH", "false"),
        ("DISABLE_TELEMETRY", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ];
    Ok(Launch {
        file: ("system.md", system.into()),
        env: env.map(|(name, value)| (name, value.into())).into(),
        args: args
            .into_iter()
            .flatten()
            .chain(session.map(|id| format!("--resume={id}")))
            .collect(),
        input,
    })
}

fn translate(event: &Value) -> Vec<Said> {
    let message = &event["message"];
    match &*text(&event["type"]) {
        "system" if event["subtype"] == "init" => vec![Said::Session(text(&event["session_id"]))],
        // Its own account of an error, which the result repeats.
        "assistant" if message["model"] == "<synthetic>" => vec![],
        "assistant" | "user" => {
            let blocks = message["content"].as_array().into_iter().flatten();
            let blocks =
                blocks.filter(|it| event["type"] == "assistant" || it["type"] == "tool_result");
            blocks.filter_map(block).map(Said::Event).collect()
        }
        // The subtype says `success` even then.
        "result" if event["is_error"] == true => {
            vec![Said::Failed(
                event["result"]
                    .as_str()
                    .map_or_else(|| event["errors"].to_string(), String::from),
            )]
        }
        "result" => vec![Said::Finished],
        _ => vec![],
    }
}

fn block(block: &Value) -> Option<Event> {
    let ours = |names: &[(&str, &str)], name: &str| {
        names
            .iter()
            .find(|(theirs, _)| *theirs == name)
            .map_or(name, |(_, ours)| ours)
            .to_owned()
    };
    Some(match block["type"].as_str()? {
        kind @ ("text" | "thinking") => Event::Thinking {
            content: text(&block[kind]),
        },
        "tool_use" => {
            let (name, input) = (block["name"].as_str()?, &block["input"]);
            let (name, input) = match name.strip_prefix(&format!("mcp__{SERVER}__")) {
                Some(name) => (name.into(), input.clone()),
                None => {
                    let input = input
                        .as_object()?
                        .iter()
                        .map(|(key, value)| (ours(&ARGUMENTS, key), value.clone()));
                    (ours(&TOOLS, name), input.collect())
                }
            };
            Event::ToolCall {
                id: text(&block["id"]),
                name,
                input,
            }
        }
        "tool_result" => Event::ToolResult {
            id: text(&block["tool_use_id"]),
            output: content(&block["content"]),
            is_error: block["is_error"] == true,
        },
        _ => return None,
    })
}
