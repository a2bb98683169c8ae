//! The URL and the token that we give to git work against a server.

use std::path::Path;

use secrecy::ExposeSecret;
use tokio::process::Command;

use crate::{start, widgets};

/// Git's standard error, as `Err` where it failed.
async fn git(folder: &Path, token: &str, args: &[&str]) -> Result<String, String> {
    let helper = "credential.helper=!f() { echo username=x-access-token; echo password=$TOKEN; }; f";
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.envs([("TOKEN", token), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    git.args(["-c", helper, "-c", "user.name=Bob", "-c", "user.email=bob@example.com"]);
    let output = git.args(args).output().await.unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(stderr) } else { Err(stderr) }
}

#[tokio::test]
async fn git_fetches_and_pushes_with_the_token() {
    let (_fake, repo, github) = start().await;
    // Git compresses a request for many commits, and sends a large push in chunks.
    (0..30).for_each(|n| _ = repo.commit(&format!("b{n}"), "Branch", &[("n", &n.to_string())]));
    repo.pull(8, "alice", "Title", "b0");
    let url = github.endpoints().clone_url(&widgets(8).repo);
    let token = github.git_token(&widgets(8).repo).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let run = async |args: &[&str]| git(folder.path(), token.expose_secret(), args).await;

    assert!(
        git(folder.path(), "wrong", &["ls-remote", &url])
            .await
            .unwrap_err()
            .contains("Authentication failed")
    );
    run(&["clone", "--branch", "b0", &url, "."]).await.unwrap();
    let mut noise = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    std::fs::write(folder.path().join("n"), noise).unwrap();
    run(&["commit", "-am", "Add noise"]).await.unwrap();

    repo.refuse_pushes(Some("it's protected"));
    assert!(run(&["push"]).await.unwrap_err().contains("it's protected"));
    repo.refuse_pushes(None);
    assert!(run(&["push", "origin", "HEAD:refs/pull/8/head"]).await.unwrap_err().contains("hidden ref"));
    run(&["push"]).await.unwrap();
    run(&["fetch", "origin", "refs/pull/8/head"]).await.unwrap();
    assert_eq!(repo.git(&["log", "-1", "--format=%s", "refs/pull/8/head"]), "Add noise");
    assert_eq!(repo.branches().len(), 31);
}
