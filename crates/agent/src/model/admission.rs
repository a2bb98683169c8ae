//! Which of another program's requests may go on to the provider.
//!
//! Any command in a sandbox can send one, and the provider is outside the network policy. So a
//! request has to be complete in itself: it may not have the provider run a tool, fetch a URL, or
//! load something stored, which we cannot inspect. The rules go by the names of fields at any
//! depth, so they also hold for kinds of block that we do not know.

use serde_json::Value;

use super::wire::{list, text};
use super::{Client, unique_keys};

const NOT_JSON: &str = "Only JSON in which no object repeats a key is passed on.";
const OTHER_MODEL: &str =
    "Only streamed requests for the run's model, or for one with a known price, are passed on.";
const HOSTED_TOOL: &str = "Tools that run at the provider are not passed on.";
const NOT_INLINE: &str =
    "Content that the provider would have to fetch or look up is not passed on. Send it inline.";

/// The types of the tools that the program runs itself. Anthropic's have none.
const LOCAL_TOOL_TYPES: [&str; 5] = ["", "custom", "function", "namespace", "tool_search"];
/// The types of an image's or a document's `source` that hold the content itself.
const INLINE_SOURCE_TYPES: [&str; 3] = ["base64", "content", "text"];

/// Fields that turn on tools at the provider, or at a gateway before it.
const HOSTED_TOOL_FIELDS: [&str; 4] = ["container", "mcp_servers", "plugins", "web_search_options"];
/// Fields that name something stored at the provider. A stored prompt can bring tools and URLs.
const STORED_FIELDS: [&str; 5] = [
    "conversation",
    "file_id",
    "file_ids",
    "previous_response_id",
    "prompt",
];
/// Fields whose content the provider does not act on, and whose keys anyone may have chosen.
const OPAQUE_FIELDS: [&str; 7] = [
    "arguments",
    "client_metadata",
    "input_schema",
    "metadata",
    "output_schema",
    "parameters",
    "schema",
];

/// The error is the reason for the program.
type Check = Result<(), &'static str>;

impl Client {
    /// The model that a request is for. It fails where we could not price the request, or where that would
    /// get round the network policy.
    pub fn admit(&self, body: &[u8]) -> Result<String, &'static str> {
        // The bytes go on as they are, and the provider might read the other of two equal keys.
        let request = unique_keys::parse(body).map_err(|_| NOT_JSON)?;
        let model = text(&request["model"]);
        let can_count = model == self.options().model || self.catalog.facts(model).price.is_some();
        if !can_count || request["stream"] != true {
            return Err(OTHER_MODEL);
        }
        for (name, value) in request.as_object().ok_or(NOT_JSON)? {
            check_field(name, value)?;
        }
        Ok(model.into())
    }
}

/// Checks all that is at or below `value`. The parser has limited its depth.
fn check_value(value: &Value) -> Check {
    match value {
        Value::Array(items) => {
            for item in items {
                check_value(item)?;
            }
        }
        Value::Object(fields) => {
            if value["type"] == "item_reference" {
                return Err(NOT_INLINE);
            }
            for (name, field) in fields {
                let is_tool_input = value["type"] == "tool_use" && name == "input";
                if !is_tool_input {
                    check_field(name, field)?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn check_field(name: &str, value: &Value) -> Check {
    let is_unset = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    if is_unset || OPAQUE_FIELDS.contains(&name) {
        return Ok(());
    }
    if is_hosted_tool(name, value) {
        return Err(HOSTED_TOOL);
    }
    if is_reference(name, value) {
        return Err(NOT_INLINE);
    }
    check_value(value)
}

/// Whether a field gives the model a tool that the program does not run itself.
fn is_hosted_tool(name: &str, value: &Value) -> bool {
    let is_local = |tool: &Value| LOCAL_TOOL_TYPES.contains(&text(&tool["type"]));
    match name {
        "tools" => !list(value).iter().all(is_local),
        _ => HOSTED_TOOL_FIELDS.contains(&name),
    }
}

/// Whether a field points to content, instead of holding it.
fn is_reference(name: &str, value: &Value) -> bool {
    let is_url_field = name == "url" || name.ends_with("_url") || name.ends_with("_uri");
    match value {
        Value::String(url) if is_url_field => !url.starts_with("data:") || url.contains("://"),
        // Gateways take a URL here too.
        Value::String(data) if name == "file_data" => data.contains("://"),
        Value::Object(_) if name == "source" => {
            !INLINE_SOURCE_TYPES.contains(&text(&value["type"]))
        }
        _ => STORED_FIELDS.contains(&name),
    }
}
