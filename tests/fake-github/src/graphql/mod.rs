//! Answers a query with the fields that it selects, and no others.

mod objects;
mod parse;

use axum::{Json, extract};
use serde_json::{Map, Value, json};

use self::parse::{Document, Field, Selection};
use crate::{
    attachment,
    auth::Caller,
    rest::shapes::node_id,
    state::{Shared, State},
};

pub async fn answer(
    extract::State(state): extract::State<Shared>,
    caller: Caller,
    Json(request): Json<Value>,
) -> Json<Value> {
    let Some(document) = parse::parse(
        request["query"].as_str().unwrap_or_default(),
        &request["variables"],
    ) else {
        return Json(json!({ "errors": [{ "message": "Parse error" }] }));
    };
    let mut query = Query {
        state: &mut state.lock(),
        caller,
        document: &document,
        path: vec![],
        errors: vec![],
    };
    let data = query.select(&json!({}), &document.query);
    Json(if query.errors.is_empty() {
        json!({ "data": data })
    } else {
        json!({ "data": data, "errors": query.errors })
    })
}

struct Query<'a> {
    state: &'a mut State,
    caller: Caller,
    document: &'a Document,
    path: Vec<String>,
    errors: Vec<Value>,
}

impl Query<'_> {
    fn select(&mut self, value: &Value, selections: &[Selection]) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.select(item, selections))
                .collect(),
            Value::Object(_) => {
                let mut fields = Map::new();
                selections
                    .iter()
                    .for_each(|selection| self.collect(value, selection, &mut fields));
                fields.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn collect(&mut self, object: &Value, selection: &Selection, fields: &mut Map<String, Value>) {
        match selection {
            Selection::Spread(name) => self.collect(object, &self.document.fragments[name], fields),
            Selection::On(kind, selections)
                if object["__typename"] == *kind || kind == "Comment" =>
            {
                selections
                    .iter()
                    .for_each(|selection| self.collect(object, selection, fields));
            }
            Selection::On(..) => {}
            Selection::Field(field) => {
                self.path.push(field.alias.clone());
                let value = self
                    .resolve(object, field)
                    .unwrap_or_else(|(kind, message)| {
                        self.errors
                            .push(json!({ "type": kind, "path": self.path, "message": message }));
                        Value::Null
                    });
                fields.insert(field.alias.clone(), self.select(&value, &field.selections));
                self.path.pop();
            }
        }
    }

    fn resolve(
        &mut self,
        object: &Value,
        Field {
            name, arguments, ..
        }: &Field,
    ) -> Result<Value, Refusal> {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let found = match name.as_str() {
            "repository" => {
                let id = self
                    .state
                    .find_repo(&format!("{}/{}", text("owner"), text("name")));
                id.filter(|id| self.caller.sees(self.state, *id))
                    .map(|id| objects::repository(self.state, id))
            }
            "addReaction" => self.add_reaction(&arguments["input"]),
            "issueOrPullRequest" => {
                let issue = objects::issue(self.state, object, &arguments["number"]);
                let repo = self
                    .state
                    .find_repo(object["nameWithOwner"].as_str().unwrap())
                    .unwrap();
                let is_pull = issue
                    .as_ref()
                    .is_some_and(|it| it["__typename"] == "PullRequest");
                let permission = if is_pull { "pull_requests" } else { "issues" };
                let allowed = self.caller.check(self.state, repo, permission, "read");
                allowed.map_err(|refusal| ("FORBIDDEN", refusal.1.to_owned()))?;
                issue
            }
            "node" => objects::node(self.state, text("id")),
            "nodes" if arguments["ids"].is_array() => Some(
                arguments["ids"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|id| self.rendered(id))
                    .collect(),
            ),
            "viewerDidAuthor" => Some((object["writer"] == self.caller.login()).into()),
            _ => match object.get(name) {
                Some(Value::Array(items)) if name != "nodes" => return page(items, arguments),
                Some(value) => Some(value.clone()),
                None => return Err(("UNDEFINED_FIELD", format!("The fake has no field '{name}'"))),
            },
        };
        found.ok_or_else(|| {
            (
                "NOT_FOUND",
                format!("Could not resolve to a {name} with {arguments}."),
            )
        })
    }

    /// Posts are the only nodes that are asked for in bulk, and only for their HTML.
    fn rendered(&self, id: &Value) -> Option<Value> {
        let id = (0..self.state.posts.len()).find(|post| *id == node_id(*post))?;
        let post = &self.state.posts[id];
        let is_shown = !post.deleted && self.caller.sees(self.state, post.repo);
        is_shown.then(|| json!({ "bodyHTML": attachment::render(self.state, id) }))
    }

    fn add_reaction(&mut self, input: &Value) -> Option<Value> {
        let id = (0..self.state.posts.len()).find(|id| input["subjectId"] == node_id(*id))?;
        self.caller
            .check(
                self.state,
                self.state.posts[id].repo,
                "pull_requests",
                "write",
            )
            .ok()?;
        let reaction = (
            self.caller.login().into(),
            input["content"].as_str()?.to_lowercase(),
        );
        self.state.posts[id].reactions.insert(reaction);
        Some(json!({ "clientMutationId": null }))
    }
}

/// An error's type and message.
type Refusal = (&'static str, String);

/// Every list is a connection, and a cursor is the number of items up to it.
fn page(items: &[Value], arguments: &Value) -> Result<Value, Refusal> {
    let Some(size) = arguments["first"].as_u64().or(arguments["last"].as_u64()) else {
        return Err((
            "MISSING_PAGINATION_BOUNDARIES",
            "You must provide a `first` or `last` value.".into(),
        ));
    };
    if size > 100 {
        return Err((
            "EXCESSIVE_PAGINATION",
            format!("Requesting {size} records exceeds the limit of 100."),
        ));
    }
    let start = match arguments["after"].as_str() {
        _ if arguments["first"].is_null() => items.len().saturating_sub(size as usize),
        Some(cursor) => cursor
            .parse()
            .map_err(|_| ("INVALID_CURSOR_ARGUMENTS", "Invalid cursor.".into()))?,
        None => 0,
    };
    let nodes: Vec<_> = items.iter().skip(start).take(size as usize).collect();
    let end = start + nodes.len();
    Ok(json!({
        "totalCount": items.len(),
        "pageInfo": { "hasNextPage": end < items.len(), "endCursor": (end > start).then(|| end.to_string()) },
        "nodes": nodes,
    }))
}
