//! A request as tests see it, whichever protocol carried it, and the rules that all three share.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub body: Value,
    pub raw: String,
    pub(crate) system: String,
    pub(crate) tools: Vec<String>,
    pub(crate) steps: Vec<Step>,
    pub(crate) images: Vec<(String, Vec<u8>)>,
    /// A paused reply may be sent back with nothing after it.
    pub(crate) follows_pause: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    User(String),
    Said,
    Thought,
    Call { id: String },
    Result { id: String, output: String },
}

/// The error is why the service would refuse the request.
pub(crate) type Verdict = Result<(), String>;

impl Request {
    pub fn system(&self) -> String {
        self.system.clone()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools.clone()
    }

    pub fn user_texts(&self) -> Vec<String> {
        let text = |step: &Step| {
            if let Step::User(text) = step {
                Some(text.clone())
            } else {
                None
            }
        };
        self.steps.iter().filter_map(text).collect()
    }

    /// All tool results, in order.
    pub fn results(&self) -> Vec<String> {
        let output = |step: &Step| {
            if let Step::Result { output, .. } = step {
                Some(output.clone())
            } else {
                None
            }
        };
        self.steps.iter().filter_map(output).collect()
    }

    #[track_caller]
    pub fn last_result(&self) -> String {
        self.results()
            .pop()
            .expect("the request holds no tool result")
    }

    /// Whether this request is `earlier` with more messages, byte for byte, as a prompt cache needs.
    /// Cache markers move on, and are no part of the prompt.
    pub fn extends(&self, earlier: &Request) -> bool {
        without_markers(&earlier.raw)
            .strip_suffix("]}")
            .is_some_and(|start| without_markers(&self.raw).starts_with(start))
    }

    pub(crate) fn history(&self) -> &[Value] {
        list(self.body.get("input").unwrap_or(&self.body["messages"]))
    }

    /// A hash of the first message, one of the first two, and so on.
    pub(crate) fn beginnings(&self) -> Vec<u64> {
        let mut hasher = DefaultHasher::new();
        let add = |message: &Value| {
            without_markers(&message.to_string()).hash(&mut hasher);
            hasher.finish()
        };
        self.history().iter().map(add).collect()
    }

    /// Binds thinking to the system prompt, the tools and the first `length` messages.
    pub(crate) fn signature(&self, length: usize, thinking: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.system, self.body["tools"].to_string(), thinking).hash(&mut hasher);
        self.history()[..length]
            .iter()
            .for_each(|message| without_markers(&message.to_string()).hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    }

    pub(crate) fn add_tool(&mut self, name: &Value, schema: &Value) -> Verdict {
        let name = text(name);
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        require(
            is_plain && (1..=64).contains(&name.len()),
            "tools: a name must match ^[a-zA-Z0-9_-]{1,64}$",
        )?;
        require(
            schema["type"] == "object",
            "tools: the schema must be of type object",
        )?;
        require(
            !self.tools.iter().any(|known| known == name),
            "tools: names must be unique",
        )?;
        self.tools.push(name.to_owned());
        Ok(())
    }

    /// Each call has one result, before anything else is said.
    pub(crate) fn check_pairs(&self) -> Verdict {
        let mut open = Vec::new();
        let mut answering = false;
        for step in &self.steps {
            match step {
                Step::Result { id, .. } => {
                    require(
                        open.contains(&id),
                        &format!("the result for `{id}` has no call before it"),
                    )?;
                    open.retain(|call| *call != id);
                    answering = !open.is_empty();
                }
                Step::User(_) if !open.is_empty() => break,
                _ if answering => break,
                Step::Call { id } => {
                    require(
                        !id.is_empty() && !open.contains(&id),
                        "call ids must be present and unique",
                    )?;
                    open.push(id);
                }
                _ => {}
            }
        }
        require(
            open.is_empty(),
            &format!("calls were found without results immediately after: {open:?}"),
        )
    }
}

pub(crate) fn without_markers(json: &str) -> String {
    json.replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

pub(crate) fn require(holds: bool, complaint: &str) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(complaint.to_owned())
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a string, or a list of parts.
pub(crate) fn content(value: &Value) -> String {
    list(value)
        .iter()
        .map(|part| text(&part["text"]))
        .chain([text(value)])
        .collect()
}
