use fake_github::Fault;
use pullwright_github::{Access, NewPull, is_lasting};

use crate::{assert_fails, client, git::git, start, start_app, widgets};

#[tokio::test]
async fn a_contributor_pushes_to_a_fork_and_opens_one_pull_request() {
    let (fake, repo, _) = start().await;
    let (token, upstream, folder) = (
        fake.token_of("bob"),
        widgets(1).repo,
        tempfile::tempdir().unwrap(),
    );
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
    let [head, base, title, body] = ["fix", "trunk", "Fix", ""].map(String::from);
    let new = NewPull {
        repo: upstream.clone(),
        head_repo: Some(fork.clone()),
        head,
        base,
        title,
        body,
        draft: false,
    };
    fake.fail_next("POST", "/pulls", Fault::LostReply);
    let url = github.open_pull(&new).await.unwrap();
    assert_eq!(github.open_pull(&new).await.unwrap(), url);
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
