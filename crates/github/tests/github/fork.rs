use fake_github::Fault;
use pullwright_github::{Access, NewPull, is_lasting};

use crate::{assert_fails, client, git::git, start, start_app, trigger, widgets};

#[tokio::test]
async fn a_contributor_pushes_to_a_fork_and_opens_one_pull_request() {
    let (fake, repo, _) = start().await;
    let token = fake.token_of("bob");
    let upstream = widgets(1).repo;
    let folder = tempfile::tempdir().unwrap();
    let github = client(&fake.url(), &token);
    let run = async |args: &[&str]| git(folder.path(), &token, args).await;
    run(&["clone", &github.endpoints().clone_url(&upstream), "."])
        .await
        .unwrap();
    run(&["commit", "--allow-empty", "-m", "Fix"])
        .await
        .unwrap();
    assert_eq!(github.access(&upstream).await.unwrap(), Access::Read);
    assert!(
        run(&["push", "origin", "HEAD:fix"])
            .await
            .unwrap_err()
            .contains("403")
    );
    fake.repo("bob/widgets", "main");
    fake.delay_forks(2);
    fake.fail_next("POST", "/forks", Fault::LostReply);

    let fork = github.fork(&upstream).await.unwrap();

    assert_eq!(fork.as_str(), "bob/widgets-1");
    assert_eq!(github.fork(&upstream).await.unwrap(), fork);
    let push = [
        "push",
        &github.endpoints().clone_url(&fork),
        "HEAD:refs/heads/fix",
    ];
    assert!(run(&push).await.is_err() && !github.is_ready(&fork).await.unwrap());
    assert!(github.is_ready(&fork).await.unwrap());
    run(&push).await.unwrap();

    repo.commit("fix", "Another", &[("a", "1")]);
    repo.pull(1, "alice", "Same branch name", "fix");
    let new = NewPull {
        repo: upstream.clone(),
        head_repo: Some(fork.clone()),
        head: "fix".into(),
        base: "trunk".into(),
        title: "Fix".into(),
        body: String::new(),
        draft: false,
        key: "run1".into(),
    };
    fake.fail_next("POST", "/pulls", Fault::LostReply);
    let url = github.open_pull(&new).await.unwrap().url;
    assert_eq!(github.open_pull(&new).await.unwrap().url, url);
    assert_eq!(
        (
            repo.pulls().len(),
            repo.get(2).url(),
            repo.get(2).head_repo()
        ),
        (2, url, fork.to_string())
    );
    assert_eq!(
        repo.get(2).head(),
        fake.find("bob/widgets-1")
            .unwrap()
            .git(&["rev-parse", "fix"])
    );

    repo.get(2).close();
    assert!(!github.open_pull(&new).await.unwrap().is_open);
    assert_eq!(repo.pulls().len(), 2);
}

#[tokio::test]
async fn the_facts_say_when_a_fork_was_last_pushed_to() {
    let (_fake, repo, github) = start().await;
    let fork = repo.fork("bob/widgets");
    fork.commit("fix", "Fix", &[("a", "1")]);
    let pull = repo.pull_from(&fork, 8, "bob", "Title", "fix");
    let comment_time = || {
        let comment = pull.comment("alice", "/code");
        trigger(&comment.delivery()).unwrap().at
    };
    let pushed_at = async || github.pull_facts(&widgets(8)).await.unwrap().fork_pushed_at;

    let asked_at = comment_time();
    assert!(pushed_at().await.unwrap() <= asked_at);

    fork.commit_later("fix", "More", &[("a", "2")]).await;
    assert!(pushed_at().await.unwrap() > asked_at);
    let asked_again_at = comment_time();
    assert!(pushed_at().await.unwrap() <= asked_again_at);

    fork.delete();
    assert_eq!(pushed_at().await, None);
}

#[tokio::test]
async fn a_push_through_git_counts_unless_it_is_refused() {
    let (fake, repo, github) = start().await;
    let fork = repo.fork("bob/widgets");
    fork.commit("fix", "Fix", &[("a", "1")]);
    repo.pull_from(&fork, 8, "bob", "Title", "fix");
    let token = fake.token_of("bob");
    let folder = tempfile::tempdir().unwrap();
    let run = async |args: &[&str]| git(folder.path(), &token, args).await;
    let url = format!("{}/bob/widgets.git", fake.url());
    run(&["clone", "--branch=fix", &url, "."]).await.unwrap();
    run(&["commit", "--allow-empty", "-m", "More"])
        .await
        .unwrap();
    let pushed_at = async || github.pull_facts(&widgets(8)).await.unwrap().fork_pushed_at;
    let before = pushed_at().await;
    repo.commit_later("trunk", "Not in the fork", &[("b", "1")])
        .await;

    fork.refuse_pushes(Some("No"));
    run(&["push"]).await.unwrap_err();
    assert_eq!(pushed_at().await, before);

    fork.refuse_pushes(None);
    run(&["push"]).await.unwrap();
    assert!(pushed_at().await > before);
}

#[tokio::test]
async fn a_fork_that_cannot_be_made_names_its_remedy() {
    let (fake, repo, app) = start_app().await;
    repo.forbid_forks();

    let error = client(&fake.url(), &fake.token_of("bob"))
        .fork(&widgets(1).repo)
        .await
        .unwrap_err();

    assert!(
        is_lasting(&error) && error.to_string().contains("ask its owner to allow forks"),
        "{error}"
    );
    assert_fails(app.fork(&widgets(1).repo).await, "cannot have a fork");
}
