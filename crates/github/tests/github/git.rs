//! The URL and the token that we give to git work against a server.

use std::path::Path;

use fake_github::{Fault, TOKEN};
use secrecy::ExposeSecret;
use tokio::process::Command;

use crate::{start, start_app, widgets};

/// Git's standard error, as `Err` where it failed.
pub async fn git(folder: &Path, token: &str, args: &[&str]) -> Result<String, String> {
    let helper =
        "credential.helper=!f() { echo username=x-access-token; echo password=$TOKEN; }; f";
    let mut git = Command::new("git");
    git.current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    git.envs([
        ("TOKEN", token),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ]);
    git.args([
        "-c",
        helper,
        "-c",
        "user.name=Bob",
        "-c",
        "user.email=bob@example.com",
    ]);
    let output = git.args(args).output().await.unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        Ok(stderr)
    } else {
        Err(stderr)
    }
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
    assert!(
        run(&["push", "origin", "HEAD:refs/pull/8/head"])
            .await
            .unwrap_err()
            .contains("hidden ref")
    );
    run(&["push"]).await.unwrap();
    run(&["fetch", "origin", "refs/pull/8/head"]).await.unwrap();
    assert_eq!(
        repo.git(&["log", "-1", "--format=%s", "refs/pull/8/head"]),
        "Add noise"
    );
    assert_eq!(repo.branches().len(), 31);
}

/// Commits `path` on top of a branch, in a new clone.
async fn change(url: &str, branch: &str, path: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    git(
        folder.path(),
        TOKEN,
        &["clone", "--branch", branch, url, "."],
    )
    .await
    .unwrap();
    let file = folder.path().join(path);
    std::fs::create_dir_all(file.parent().unwrap())
        .and_then(|()| std::fs::write(file, "new"))
        .unwrap();
    git(folder.path(), TOKEN, &["add", "."]).await.unwrap();
    git(folder.path(), TOKEN, &["commit", "-m", "Change"])
        .await
        .unwrap();
    folder
}

#[tokio::test]
async fn the_app_pushes_only_with_a_live_token_and_the_permission() {
    let (fake, repo, github) = start_app().await;
    let name = widgets(7).repo;
    let folder = change(
        &github.endpoints().clone_url(&name),
        "trunk",
        ".github/workflows/ci.yml",
    )
    .await;
    let run = async |args: &[&str]| {
        git(
            folder.path(),
            github.git_token(&name).await.unwrap().expose_secret(),
            args,
        )
        .await
    };

    let refusal = run(&["push"]).await.unwrap_err();
    assert!(
        refusal.contains("trunk (refusing to allow a GitHub App to create or update workflow"),
        "{refusal}"
    );
    fake.repo("acme/gadgets", "trunk");
    let elsewhere = format!("{}/acme/gadgets.git", fake.url());
    assert!(
        run(&["push", &elsewhere])
            .await
            .unwrap_err()
            .contains("denied to pullwright[bot]")
    );
    fake.grant("workflows", "write");
    fake.expire_tokens();
    assert!(
        run(&["push"])
            .await
            .unwrap_err()
            .contains("Authentication failed")
    );
    assert!(github.forget_token(&name).await);
    fake.fail_next("POST", "/git-receive-pack", Fault::Status(502));
    assert!(run(&["push"]).await.unwrap_err().contains("502"));
    run(&["push"]).await.unwrap();
    assert_eq!(repo.git(&["log", "-1", "--format=%s"]), "Change");
}

#[tokio::test]
async fn a_fork_opens_only_its_pull_requests_branch_to_a_maintainer() {
    let (fake, repo, _) = start().await;
    let fork = repo.fork("bob/widgets");
    fork.commit("fix", "Fix", &[("a", "b")]);
    let pull = repo.pull_from(&fork, 8, "bob", "Title", "fix");
    let folder = change(&format!("{}/bob/widgets.git", fake.url()), "fix", "c").await;
    let push = async |refspec| git(folder.path(), TOKEN, &["push", "origin", refspec]).await;

    assert!(
        push("fix")
            .await
            .unwrap_err()
            .contains("denied to maintainer")
    );
    pull.allow_maintainer_edits();
    assert!(
        push("fix:trunk")
            .await
            .unwrap_err()
            .contains("(permission denied)")
    );
    push("fix").await.unwrap();
    assert_eq!(
        repo.git(&["log", "-1", "--format=%s", "refs/pull/8/head"]),
        "Change"
    );
}
