//! Brings a call's arguments into the form of its tool's schema. Whatever has one plain meaning is taken, and
//! anything else is refused by name.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::MAX_SECONDS;

/// Our names, each with those that other agents' tools have for the same. All are in lower case, without `_`.
const OTHER_NAMES: [(&str, &str); 21] = [
    (
        "path",
        "filepath filename file targetfile relativepath dir directory dirpath folder",
    ),
    ("offset", "startline linestart fromline"),
    ("limit", "numlines maxlines linecount"),
    ("old", "oldstring oldstr oldtext search find"),
    ("new", "newstring newstr newtext replace replacement"),
    ("all", "replaceall"),
    ("content", "contents text filetext filecontent"),
    ("pattern", "regex regexp query"),
    ("glob", "include filepattern"),
    ("context", "contextlines c"),
    ("command", "cmd script"),
    ("timeout_seconds", "timeoutsec timeoutsecs timeouts"),
    ("patch", "input patchtext"),
    ("items", "plan steps todos tasks"),
    ("text", "step content title description task"),
    ("done", "completed checked"),
    ("summary", "description body"),
    ("commit_message", "message"),
    ("body", "comment message text"),
    ("line", "endline linenumber"),
    ("thread", "threadid id"),
];

/// `input` as the object that `schema` describes.
pub fn conform(input: &Value, schema: &Value) -> Result<Value> {
    let Some(Value::Object(given)) = unwrapped(input) else {
        bail!("they are not a valid JSON object");
    };
    let no_properties = Map::new();
    let properties = schema["properties"].as_object().unwrap_or(&no_properties);
    let mut arguments = Map::new();
    let mut last_line = None;
    for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let plain = plain(name);
        if properties.contains_key("limit") && ["endline", "lineend", "toline"].contains(&&*plain) {
            last_line =
                Some(number(value).with_context(|| format!("`{name}` must be a whole number"))?);
            continue;
        }
        let Some((ours, value)) = renamed(&plain, value, properties) else {
            let known = Vec::from_iter(properties.keys().map(String::as_str));
            bail!("there is no argument `{name}`, only: {}", known.join(", "));
        };
        let value = convert(&value, &properties[ours]).with_context(|| format!("`{name}`"))?;
        add(&mut arguments, ours, value)?;
    }
    if let Some(last) = last_line {
        let first = arguments.get("offset").and_then(number).unwrap_or(1).max(1);
        ensure!(first <= last, "the last line is before the first");
        add(&mut arguments, "limit", json!(last - first + 1))?;
    }
    Ok(arguments.into())
}

fn add(arguments: &mut Map<String, Value>, name: &str, value: Value) -> Result<()> {
    let earlier = arguments.insert(name.into(), value.clone());
    ensure!(
        earlier.is_none_or(|earlier| earlier == value),
        "`{name}` is given twice, under different names"
    );
    Ok(())
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

/// Our name for the argument that is called `name`, and `value` in our unit.
fn renamed<'a>(
    name: &str,
    value: &Value,
    properties: &'a Map<String, Value>,
) -> Option<(&'a str, Value)> {
    let seconds = |milliseconds: u64| json!(milliseconds.div_ceil(1000));
    let (name, value) = match (name, number(value)) {
        ("timeoutms", Some(time)) => ("timeoutseconds", seconds(time)),
        // Claude Code counts in milliseconds, and nobody asks for more seconds than we allow.
        ("timeout", Some(time)) if time > 2 * MAX_SECONDS => ("timeoutseconds", seconds(time)),
        ("timeout", _) => ("timeoutseconds", value.clone()),
        ("status", _) if properties.contains_key("done") => ("done", value.clone()),
        _ => (name, value.clone()),
    };
    let is_other_name = |ours: &&String| {
        let has_it = |others: &str| others.split(' ').any(|other| other == name);
        OTHER_NAMES
            .iter()
            .any(|(own, others)| own == ours && has_it(others))
    };
    let same = properties.keys().find(|ours| plain(ours) == name);
    let ours = same.or_else(|| properties.keys().find(is_other_name))?;
    Some((ours, value))
}

/// `value` in the type that `schema` names.
fn convert(value: &Value, schema: &Value) -> Result<Value> {
    match schema["type"].as_str().unwrap_or_default() {
        "integer" => Ok(number(value)
            .context("must be a whole number, 0 or more")?
            .into()),
        "boolean" => Ok(boolean(value).context("must be true or false")?.into()),
        "string" => Ok(text(value).context("must be a string")?.into()),
        "array" => {
            let items = match unwrapped(value) {
                Some(Value::Array(items)) => items,
                _ if value == "" => Vec::new(),
                _ => vec![value.clone()],
            };
            items
                .iter()
                .map(|item| convert(item, &schema["items"]))
                .collect()
        }
        // A plan's item may come as its words alone.
        _ if schema["properties"]["text"].is_object() && unwrapped(value).is_none() => {
            conform(&json!({"text": value}), schema)
        }
        _ => conform(value, schema),
    }
}

/// A list or an object, also where it comes as JSON text.
fn unwrapped(value: &Value) -> Option<Value> {
    let value = match value {
        Value::String(json) => serde_json::from_str(json).ok()?,
        value => value.clone(),
    };
    (value.is_array() || value.is_object()).then_some(value)
}

fn number(value: &Value) -> Option<u64> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}

fn boolean(value: &Value) -> Option<bool> {
    match text(value)?.to_lowercase().as_str() {
        "true" | "yes" | "1" | "done" | "completed" | "complete" => Some(true),
        "false" | "no" | "0" | "pending" | "todo" | "in_progress" | "in progress" => Some(false),
        _ => None,
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(word) => Some(word.to_string()),
        // A fraction may have lost its zeros.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::Array(words) => match &words[..] {
            // As Codex's shell takes a command.
            [shell, flag, script] if shell == "bash" && (flag == "-c" || flag == "-lc") => {
                text(script)
            }
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Goal, model::Family, tools::specs};

    fn conformed(tool: &str, input: Value) -> Result<Value, String> {
        let tools = specs(Goal::Change, Default::default(), Family::Gpt);
        let spec = tools.iter().find(|it| it.name == tool).unwrap();
        conform(&input, &spec.parameters).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_plain_meaning_is_taken() {
        let plan = json!({"items": [{"text": "a", "done": true}, {"text": "b"}]});
        for (tool, given, meant) in [
            (
                "read_file",
                json!({"file_path": "a", "offset": "2", "limit": 3.0}),
                json!({"path": "a", "offset": 2, "limit": 3}),
            ),
            (
                "read_file",
                json!({"filePath": "a", "end_line": 9, "start_line": 5}),
                json!({"path": "a", "offset": 5, "limit": 5}),
            ),
            (
                "read_file",
                json!("{\"path\": \"a\", \"limit\": null}"),
                json!({"path": "a"}),
            ),
            (
                "edit_file",
                json!({"old_string": 1, "new_str": "2", "replace_all": "True"}),
                json!({"old": "1", "new": "2", "all": true}),
            ),
            (
                "run_command",
                json!({"cmd": ["bash", "-lc", "ls"], "timeout": 60}),
                json!({"command": "ls", "timeout_seconds": 60}),
            ),
            (
                "run_command",
                json!({"timeout": 120_000}),
                json!({"timeout_seconds": 120}),
            ),
            (
                "update_plan",
                json!({"plan": [{"step": "a", "status": "Completed"}, "b"]}),
                plan.clone(),
            ),
            (
                "update_plan",
                json!({"items": plan["items"].to_string()}),
                plan,
            ),
            (
                "submit",
                json!({"test_files": "a.py", "commitMessage": "A"}),
                json!({"test_files": ["a.py"], "commit_message": "A"}),
            ),
        ] {
            assert_eq!(conformed(tool, given), Ok(meant));
        }
    }

    #[test]
    fn anything_else_is_refused_by_name() {
        for (tool, given, reason) in [
            (
                "run_command",
                json!({"command": "rm a", "cwd": "web"}),
                "no argument `cwd`",
            ),
            (
                "run_command",
                json!({"command": ["cd a", "ls"]}),
                "`command`: must be a string",
            ),
            (
                "read_file",
                json!({"offset": -5}),
                "`offset`: must be a whole number",
            ),
            (
                "read_file",
                json!({"path": "a", "file": "b"}),
                "`path` is given twice",
            ),
            (
                "write_file",
                json!({"content": ["src"]}),
                "`content`: must be a string",
            ),
            ("edit_file", json!({"new": 1.10}), "`new`: must be a string"),
            (
                "update_plan",
                json!({"items": [{"text": "a", "owner": "me"}]}),
                "no argument `owner`",
            ),
            (
                "list_files",
                json!({"status": "done"}),
                "no argument `status`",
            ),
        ] {
            let refusal = conformed(tool, given).unwrap_err();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
