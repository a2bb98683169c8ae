//! The fakes, for the browser tests. It prints the settings that lead to them, then answers each
//! JSON line on standard input with one line, until the input ends.

use std::{collections::BTreeMap, io::stdin};

use fake_github::{FakeGitHub, Fault, When};
use fake_model::{FakeModel, Turn, say, status};
use serde::Deserialize;
use serde_json::{Value, json};

/// Those that name no repository act on `acme/widgets`.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "camelCase")]
enum Command {
    Script {
        replies: Vec<Reply>,
    },
    LastPrompt,
    Commit {
        files: BTreeMap<String, String>,
    },
    Issue {
        number: u32,
        title: String,
        body: String,
    },
    Pulls,
    Repository {
        name: String,
    },
    /// The next `times` requests that match get `status`.
    Fail {
        method: String,
        path: String,
        status: u16,
        times: u32,
    },
    /// The next request that matches gets no answer.
    Hang {
        method: String,
        path: String,
    },
    Git {
        args: Vec<String>,
    },
    RefusePushes {
        message: Option<String>,
    },
    Collaborator {
        login: String,
        role: String,
    },
    SignInAs {
        login: Option<String>,
    },
    Revoke {
        login: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    text: String,
    calls: Vec<(String, Value)>,
    /// An HTTP error in place of the reply.
    status: Option<u16>,
}

impl Reply {
    fn turn(self) -> Turn {
        let start = self.status.map_or_else(|| say(self.text), status);
        self.calls
            .into_iter()
            .fold(start, |turn, (name, input)| turn.and_call(&name, input))
    }
}

#[tokio::main]
async fn main() {
    let model = FakeModel::start().await;
    let github = FakeGitHub::start().await;
    let repo = github.repo("acme/widgets", "trunk");
    let settings = json!({
        "ANTHROPIC_API_KEY": fake_model::KEY,
        "ANTHROPIC_BASE_URL": model.url(),
        "GITHUB_SERVER_URL": github.url(),
        "GITHUB_TOKEN": fake_github::TOKEN,
        "GITHUB_CLIENT_ID": fake_github::CLIENT_ID,
        "GITHUB_CLIENT_SECRET": fake_github::CLIENT_SECRET,
    });
    println!("{settings}");

    let mut gates = Vec::new();
    // Blocking is harmless here: the fakes run on the runtime's other threads.
    for line in stdin().lines() {
        let answer = match serde_json::from_str(&line.unwrap()).unwrap() {
            Command::Script { replies } => json!(model.script(replies.into_iter().map(Reply::turn))),
            Command::LastPrompt => json!(model.requests().pop().map(|request| request.body.to_string())),
            Command::Commit { files } => {
                let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
                json!(repo.commit("trunk", "Add files", &files))
            }
            Command::Issue { number, title, body } => {
                json!(repo.issue(number, "alice", &title, Some(&body)).url())
            }
            Command::Pulls => Value::from_iter(repo.pulls().iter().map(
                |it| json!({ "url": it.url, "author": it.author, "title": it.title, "body": it.body, "head": it.head, "draft": it.draft }),
            )),
            Command::Repository { name } => {
                json!(github.repo(&name, "trunk").commit("trunk", "Begin", &[("port.txt", "0\n")]))
            }
            Command::Fail { method, path, status, times } => {
                for _ in 0..times {
                    github.fail_next(&method, &path, Fault::Status(status));
                }
                Value::Null
            }
            Command::Hang { method, path } => {
                gates.push(github.hold_next(&method, &path, When::Before));
                Value::Null
            }
            Command::Git { args } => json!(repo.git(&args.iter().map(String::as_str).collect::<Vec<_>>())),
            Command::RefusePushes { message } => json!(repo.refuse_pushes(message.as_deref())),
            Command::Collaborator { login, role } => json!(repo.collaborator(&login, &role)),
            Command::SignInAs { login } => json!(github.sign_in_as(login.as_deref())),
            Command::Revoke { login } => json!(github.sign_out(&login)),
        };
        println!("{answer}");
    }
}
