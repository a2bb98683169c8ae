//! Runs git, and serves it over HTTP through `git http-backend`.

use std::{
    fs,
    io::{Seek, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use axum::{
    body::{Body, Bytes},
    extract::{self, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::NamedTempFile;

use crate::{
    auth::Caller,
    server::{NOT_FOUND, header},
    state::{self, Shared},
};

/// How GitHub's servers differ from git's defaults.
const SETTINGS: [&str; 5] = [
    "http.receivepack=true",
    "receive.hideRefs=refs/pull",
    "receive.autogc=false",
    "uploadpack.allowFilter=true",
    "uploadpack.allowReachableSHA1InWant=true",
];

/// Its whole path. To look for it on another `PATH`, each call would copy the tests' large process.
pub static GIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folders = std::env::var_os("PATH").unwrap();
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join("git"));
    paths.find(|path| path.is_file()).unwrap()
});

pub fn run(repo: &Path, args: &[&str]) -> String {
    try_run(repo, args, b"").unwrap_or_else(|error| panic!("git {args:?}: {error}"))
}

pub fn try_run(repo: &Path, args: &[&str], input: &[u8]) -> Result<String, String> {
    try_run_with(repo, &[], args, input)
}

/// As [`try_run`], with variables.
pub fn try_run_with(
    repo: &Path,
    env: &[(&str, &str)],
    args: &[&str],
    input: &[u8],
) -> Result<String, String> {
    let output = output(git(repo).envs(env.iter().copied()).args(args), input);
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

/// Runs the hooks that a push to `name` would meet. Returns why not, where they refuse it.
pub fn run_hooks(
    repo: &Path,
    name: &str,
    commit: &str,
    may_write_workflows: bool,
) -> Result<(), String> {
    let refusals = NamedTempFile::new().unwrap();
    for hook in ["hooks/pre-receive", "hooks/update"].map(|hook| repo.join(hook)) {
        if !hook.exists() {
            continue;
        }
        let mut command = Command::new("sh");
        command
            .arg(hook)
            .args([name, "", commit])
            .current_dir(repo)
            .env("REFUSALS", refusals.path());
        command.env("NO_WORKFLOWS", if may_write_workflows { "" } else { "1" });
        let ended = output(&mut command, b"");
        if !ended.status.success() {
            return Err(String::from_utf8_lossy(&ended.stderr).into());
        }
    }
    Ok(())
}

pub fn blob(repo: &Path, name: &str) -> Vec<u8> {
    output(git(repo).args(["cat-file", "blob", name]), b"").stdout
}

/// Git without the settings of whoever runs the tests.
fn git(repo: &Path) -> Command {
    let mut git = Command::new(&*GIT);
    git.current_dir(repo)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1").args([
        "-c",
        "user.name=Alice",
        "-c",
        "user.email=alice@example.com",
    ]);
    git
}

fn output(command: &mut Command, input: &[u8]) -> Output {
    // A pipe could fill up while git waits for us to read its output.
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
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
    if !matches!(
        rest.as_str(),
        "info/refs" | "git-upload-pack" | "git-receive-pack"
    ) {
        return NOT_FOUND.into();
    }
    let Some(caller) = password(&headers).and_then(|secret| state.lock().caller(&secret)) else {
        let challenge = [("www-authenticate", r#"Basic realm="GitHub""#)];
        return (
            StatusCode::UNAUTHORIZED,
            challenge,
            "Invalid username or token.",
        )
            .into_response();
    };
    let pushes = rest == "git-receive-pack" || uri.query() == Some("service=git-receive-pack");
    let (id, limits) = match admit(
        &state.lock(),
        &caller,
        &format!("{owner}/{}", name.trim_end_matches(".git")),
        pushes,
    ) {
        Ok(admitted) => admitted,
        Err(refusal) => return refusal.into_response(),
    };
    if !state.lock().repos[id].is_ready() {
        return (StatusCode::NOT_FOUND, "Repository not found.").into_response();
    }
    let refusals = NamedTempFile::new().unwrap();
    let path = state.lock().repos[id].path.clone();
    let mut backend = git(&path);
    backend
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .arg("http-backend");
    backend.env("REFUSALS", refusals.path()).envs(limits);
    backend.env("GIT_PROJECT_ROOT", &path).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &format!("/{rest}")),
        ("REQUEST_METHOD", method.as_str()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header(&headers, "content-type")),
        (
            "HTTP_CONTENT_ENCODING",
            header(&headers, "content-encoding"),
        ),
        ("HTTP_GIT_PROTOCOL", header(&headers, "git-protocol")),
    ]);
    let answer = tokio::task::spawn_blocking(move || {
        let output = output(&mut backend, &body);
        if rest == "git-receive-pack" {
            state.lock().pushed(id);
        }
        let refusals = fs::read_to_string(refusals).unwrap();
        if refusals.is_empty() {
            from_cgi(output.stdout)
        } else {
            rejection(&refusals)
        }
    });
    answer.await.unwrap()
}

fn password(headers: &HeaderMap) -> Option<String> {
    let (_, encoded) = header(headers, "authorization")
        .split_once(' ')
        .filter(|it| it.0.eq_ignore_ascii_case("basic"))?;
    let credentials = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    credentials.strip_prefix("x-access-token:").map(Into::into)
}

/// Variables for the update hook.
type Limits = Vec<(&'static str, String)>;

fn admit(
    state: &state::State,
    caller: &Caller,
    name: &str,
    pushes: bool,
) -> Result<(usize, Limits), (StatusCode, String)> {
    let missing = || (StatusCode::NOT_FOUND, "Repository not found.".to_owned());
    let id = state.find_repo(name).ok_or_else(missing)?;
    let may = |repo, permission, level| caller.check(state, repo, permission, level).is_ok();
    if may(id, "contents", if pushes { "write" } else { "read" }) {
        let limits = (!may(id, "workflows", "write")).then(|| ("NO_WORKFLOWS", "1".into()));
        return Ok((id, limits.into_iter().collect()));
    }
    if !caller.sees(state, id) && (state.repos[id].private || !pushes) {
        return Err(missing());
    }
    // A fork can open a pull request's branch to the base's maintainers, though not to an App.
    let bases = (0..state.repos.len())
        .filter(|base| matches!(caller, Caller::Person(_)) && may(*base, "contents", "write"));
    let opened = bases
        .flat_map(|base| state.repos[base].pulls())
        .filter(|(_, issue, pull)| {
            !issue.closed && pull.head_repo == id && pull.maintainer_can_modify
        })
        .map(|(.., pull)| format!(" refs/heads/{} ", pull.head));
    match opened.collect::<String>() {
        refs if refs.is_empty() => Err((
            StatusCode::FORBIDDEN,
            format!("Permission to {name}.git denied to {}.", caller.login()),
        )),
        refs => Ok((id, vec![("ONLY_REFS", refs)])),
    }
}

/// GitHub gives its reason in the ref's status, where git would only say that a hook declined.
fn rejection(refusals: &str) -> Response {
    let packet = |text: &str| format!("{:04x}{text}", text.len() + 4);
    let report: String = ["unpack ok\n"]
        .into_iter()
        .chain(refusals.split_inclusive('\n'))
        .map(packet)
        .collect();
    let body = packet(&format!("\x01{report}0000")) + "0000";
    (
        [("content-type", "application/x-git-receive-pack-result")],
        body,
    )
        .into_response()
}

fn from_cgi(mut output: Vec<u8>) -> Response {
    let end = output
        .windows(4)
        .position(|bytes| bytes == b"\r\n\r\n")
        .expect("git wrote headers");
    let body = output.split_off(end + 4);
    let mut response = Response::builder();
    for (name, value) in String::from_utf8_lossy(&output)
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" {
            response.status(&value[..3])
        } else {
            response.header(name, value)
        };
    }
    response.body(Body::from(body)).unwrap()
}

pub fn write_hook(repo: &Path, name: &str, script: &str) {
    let hook = repo.join("hooks").join(name);
    fs::write(&hook, script).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
}
