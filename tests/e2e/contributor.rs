//! Someone without push access.

use fake_github::LOGIN;

use crate::world::*;

#[tokio::test]
async fn a_fork_is_made_after_approval_and_used_again() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    repo.collaborator(LOGIN, "read");
    world.count_to_two(Default::default());
    let name = format!("{LOGIN}/widgets");

    let id = world
        .json(&["fix", &issue.url()])
        .await
        .exits(3)
        .says("approval pushes to your fork")
        .id();
    assert!(world.github.find(&name).is_none());
    world.github.delay_forks(2);
    world
        .json(&["approve", &id, "--branch", "first"])
        .await
        .exits(0)
        .says("Waiting for GitHub to finish the fork");
    repo.commit("trunk", "Move on", &[("other.txt", "")]);
    world
        .json(&["fix", &issue.url(), "--yes", "--branch", "second"])
        .await
        .exits(0);

    let fork = world.github.find(&name).unwrap();
    let pulls = repo.pulls();
    assert_eq!(
        (repo.branches(), fork.branches().len(), pulls.len()),
        (vec!["trunk".into()], 3, 2)
    );
    assert_eq!(
        (fork.git(&["show", "second:port.txt"]), &*pulls[1].base),
        ("0\n1\n2".into(), "trunk")
    );
    assert_has(&pulls[1].body, "Closes #7");

    world
        .json(&["fix", &pulls[0].url, "--task", "Again", "--yes"])
        .await
        .exits(0);
    assert_eq!(
        (fork.git(&["show", "first:port.txt"]), repo.pulls().len()),
        ("0\n1\n2\n1\n2".into(), 2)
    );
}

#[tokio::test]
async fn where_forks_are_forbidden_the_solution_is_kept() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    repo.collaborator(LOGIN, "read");
    repo.forbid_forks();
    world.count_to_two(Default::default());

    let id = world
        .json(&["fix", &issue.url(), "--yes"])
        .await
        .exits(1)
        .says("cannot be forked")
        .id();

    repo.collaborator(LOGIN, "write");
    world.json(&["approve", &id]).await.exits(0);
    assert_eq!((repo.branches().len(), repo.pulls().len()), (2, 1));
}
