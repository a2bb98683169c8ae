//! The Git Data API. As on GitHub, a commit is signed where a bot asks for it and names no author.

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::InRepo;
use crate::{
    auth::Caller,
    git,
    server::{Created, NOT_FOUND, Refusal, Reply, created},
    state::{self, Shared},
};

const INVALID: Refusal = Refusal(422, "Validation Failed");
const NO_ACCESS: Refusal = Refusal(403, "Resource not accessible by integration");

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub async fn blob(State(state): State<Shared>, repo: InRepo, Json(blob): Json<Value>) -> Created {
    let bytes = match text(&blob["encoding"]) {
        "base64" => BASE64_STANDARD
            .decode(text(&blob["content"]))
            .map_err(|_| INVALID)?,
        _ => text(&blob["content"]).into(),
    };
    let path = state.lock().repos[repo.id].path.clone();
    let sha = git::try_run(&path, &["hash-object", "-w", "--stdin"], &bytes).unwrap();
    created(json!({ "sha": sha }))
}

pub async fn tree(State(state): State<Shared>, repo: InRepo, Json(tree): Json<Value>) -> Created {
    let path = state.lock().repos[repo.id].path.clone();
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    let env = [("GIT_INDEX_FILE", index.to_str().unwrap())];
    let git = |args: &[&str], input: &str| {
        git::try_run_with(&path, &env, args, input.as_bytes()).map_err(|_| INVALID)
    };
    git(
        &["read-tree", tree["base_tree"].as_str().unwrap_or("--empty")],
        "",
    )?;
    let entries = tree["tree"]
        .as_array()
        .filter(|it| !it.is_empty())
        .ok_or(INVALID)?;
    let mut lines = String::new();
    for entry in entries {
        let mode = text(&entry["mode"]);
        let line = match (entry.get("sha"), text(&entry["content"])) {
            (Some(Value::Null), "") => format!("0 {}", "0".repeat(40)),
            (Some(sha), "") => format!("{mode} {}", text(sha)),
            (None, content) if !content.is_empty() => format!(
                "{mode} {}",
                git(&["hash-object", "-w", "--stdin"], content)?
            ),
            _ => return Err(Refusal(422, "Must supply either tree.sha or tree.content.")),
        };
        lines += &format!("{line}\t{}\0", text(&entry["path"]));
    }
    git(&["update-index", "-z", "--index-info"], &lines)?;
    created(json!({ "sha": git(&["write-tree"], "")? }))
}

pub async fn commit(
    State(state): State<Shared>,
    repo: InRepo,
    Json(commit): Json<Value>,
) -> Created {
    let path = state.lock().repos[repo.id].path.clone();
    let login = repo.caller.login();
    let id = &super::shapes::user(login)["id"];
    let host = reqwest::Url::parse(&state.lock().url)
        .unwrap()
        .host_str()
        .unwrap()
        .to_owned();
    let time = chrono::Utc::now().timestamp();
    let mut object = format!("tree {}\n", text(&commit["tree"]));
    for parent in commit["parents"].as_array().ok_or(INVALID)? {
        object += &format!("parent {}\n", text(parent));
    }
    object += &format!("author {login} <{id}+{login}@users.noreply.{host}> {time} +0000\n");
    object += &format!("committer GitHub <noreply@{host}> {time} +0000\n");
    let names_nobody = commit.get("author").is_none() && commit.get("committer").is_none();
    if names_nobody && !matches!(repo.caller, Caller::Person(_)) {
        object += "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----\n";
    }
    object += &format!("\n{}", text(&commit["message"]));
    let store = ["hash-object", "-w", "-t", "commit", "--stdin"];
    let sha = git::try_run(&path, &store, object.as_bytes()).map_err(|_| INVALID)?;
    git::try_run(
        &path,
        &["rev-list", "--objects", "--quiet", &sha, "--not", "--all"],
        b"",
    )
    .map_err(|_| INVALID)?;
    created(json!({ "sha": sha, "tree": { "sha": commit["tree"] } }))
}

pub async fn get_ref(State(state): State<Shared>, repo: InRepo) -> Reply {
    let tip = state.lock().repos[repo.id].tip(&repo.segments["branch"]);
    Ok(Json(json!({ "object": { "sha": tip.ok_or(NOT_FOUND)? } })))
}

pub async fn create_ref(
    State(state): State<Shared>,
    repo: InRepo,
    Json(new): Json<Value>,
) -> Response {
    let mut state = state.lock();
    let branch = text(&new["ref"]).trim_start_matches("refs/heads/");
    if state.repos[repo.id].tip(branch).is_some() {
        return Refusal(422, "Reference already exists").into();
    }
    set_ref(
        &mut state,
        &repo,
        branch,
        text(&new["sha"]),
        StatusCode::CREATED,
    )
}

pub async fn update_ref(
    State(state): State<Shared>,
    repo: InRepo,
    Json(new): Json<Value>,
) -> Response {
    let mut state = state.lock();
    let branch = &repo.segments["branch"];
    let Some(tip) = state.repos[repo.id].tip(branch) else {
        return Refusal(422, "Reference does not exist").into();
    };
    let is_forward = ["merge-base", "--is-ancestor", &tip, text(&new["sha"])];
    if new["force"] != true && git::try_run(&state.repos[repo.id].path, &is_forward, b"").is_err() {
        return Refusal(422, "Update is not a fast forward").into();
    }
    set_ref(&mut state, &repo, branch, text(&new["sha"]), StatusCode::OK)
}

pub async fn delete_ref(State(state): State<Shared>, repo: InRepo) -> StatusCode {
    let name = format!("refs/heads/{}", repo.segments["branch"]);
    git::run(
        &state.lock().repos[repo.id].path,
        &["update-ref", "-d", &name],
    );
    StatusCode::NO_CONTENT
}

fn set_ref(
    state: &mut state::State,
    repo: &InRepo,
    branch: &str,
    sha: &str,
    status: StatusCode,
) -> Response {
    let name = format!("refs/heads/{branch}");
    let path = state.repos[repo.id].path.clone();
    let may_write_workflows = repo
        .caller
        .check(state, repo.id, "workflows", "write")
        .is_ok();
    match git::run_hooks(&path, &name, sha, may_write_workflows) {
        Ok(()) => {}
        Err(said) if said.is_empty() => return NO_ACCESS.into(),
        Err(said) => {
            return (
                StatusCode::UNPROCESSABLE_ENTITY,
                Json(json!({ "message": said })),
            )
                .into_response();
        }
    }
    let mut rulesets = state.repos[repo.id].rulesets.iter();
    let bypasses = matches!(repo.caller, Caller::Person(_))
        && rulesets.any(|it| it["bypass_actors"].is_array());
    if !bypasses && state.repos[repo.id].breaks_rule(branch, sha) {
        return Refusal(422, "Repository rule violations found").into();
    }
    if git::try_run(&path, &["update-ref", &name, sha], b"").is_err() {
        return Refusal(422, "Reference update failed").into();
    }
    state.pushed(repo.id);
    (
        status,
        Json(json!({ "ref": name, "object": { "sha": sha } })),
    )
        .into_response()
}
