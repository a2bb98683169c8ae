//! Runs git, and serves it over HTTP through `git http-backend`.

use std::{
    io::{Seek, Write},
    path::Path,
    process::{Command, Output},
};

use axum::{
    body::{Body, Bytes},
    extract::{self, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    TOKEN,
    server::{header, not_found},
    state::Shared,
};

/// How GitHub's servers differ from git's defaults.
const SETTINGS: [&str; 5] = [
    "http.receivepack=true",
    "receive.hideRefs=refs/pull",
    "receive.autogc=false",
    "uploadpack.allowFilter=true",
    "uploadpack.allowReachableSHA1InWant=true",
];

pub fn run(repo: &Path, args: &[&str]) -> String {
    try_run(repo, args, b"").unwrap_or_else(|error| panic!("git {args:?}: {error}"))
}

pub fn try_run(repo: &Path, args: &[&str], input: &[u8]) -> Result<String, String> {
    let output = output(git(repo).args(args), input);
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// Git without the settings of whoever runs the tests.
fn git(repo: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(repo).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1").args(["-c", "user.name=Alice", "-c", "user.email=alice@example.com"]);
    git
}

fn output(command: &mut Command, input: &[u8]) -> Output {
    // A pipe could fill up while git waits for us to read its output.
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    command.stdin(file).output().expect("git is installed")
}

pub async fn serve(
    State(state): State<Shared>,
    extract::Path((owner, name, rest)): extract::Path<(String, String, String)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if !matches!(rest.as_str(), "info/refs" | "git-upload-pack" | "git-receive-pack") {
        return not_found();
    }
    let credentials = BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}"));
    let given = header(&headers, "authorization").split_once(' ');
    if !given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("basic") && given == credentials) {
        let challenge = [("www-authenticate", r#"Basic realm="GitHub""#)];
        return (StatusCode::UNAUTHORIZED, challenge, "Invalid username or token.").into_response();
    }
    let Some(id) = state.lock().find_repo(&format!("{owner}/{}", name.trim_end_matches(".git"))) else {
        return (StatusCode::NOT_FOUND, "Repository not found.").into_response();
    };
    let path = state.lock().repos[id].path.clone();
    let mut backend = git(&path);
    backend.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).arg("http-backend");
    backend.env("GIT_PROJECT_ROOT", &path).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &format!("/{rest}")),
        ("REQUEST_METHOD", method.as_str()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header(&headers, "content-type")),
        ("HTTP_CONTENT_ENCODING", header(&headers, "content-encoding")),
        ("HTTP_GIT_PROTOCOL", header(&headers, "git-protocol")),
    ]);
    let answer = tokio::task::spawn_blocking(move || {
        let output = output(&mut backend, &body);
        if rest == "git-receive-pack" {
            state.lock().update_pull_refs();
        }
        from_cgi(output.stdout)
    });
    answer.await.unwrap()
}

fn from_cgi(mut output: Vec<u8>) -> Response {
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("git wrote headers");
    let body = output.split_off(end + 4);
    let mut response = Response::builder();
    for (name, value) in String::from_utf8_lossy(&output).lines().filter_map(|line| line.split_once(": ")) {
        response = if name == "Status" { response.status(&value[..3]) } else { response.header(name, value) };
    }
    response.body(Body::from(body)).unwrap()
}
