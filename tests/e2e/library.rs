//! The proof as a library: two trees and a sandbox, with no store, account or model.

use std::sync::Arc;

use pullwright_git::{Custody, Git, Mirror, Remote};
use pullwright_proof::{Claim, Project, prove, setup::SetupCache};
use pullwright_protocol::{Oid, RepoConfig, Verdict};
use pullwright_sandbox::{Backend, Sandboxes, local};

use crate::world::*;

#[tokio::test]
async fn a_change_is_proven_from_two_trees_alone() {
    let world = World::new().await;
    let object = |name| world.git(&["rev-parse", name]).parse::<Oid>().unwrap();
    let test = "grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }";
    world.commit(&[("port.txt", "1\n"), ("tests/port.sh", test)]);
    let cache = world.path("../cache");
    let git = Git::new(
        world
            .env
            .iter()
            .map(|(name, value)| (name.into(), value.into())),
    );
    let mirror = Mirror::new(&git, &cache, "widgets", None).unwrap();
    mirror
        .fetch_commit(&Remote::Folder(world.path("")), &object("HEAD"))
        .await
        .unwrap();
    let backend = Backend::Local(local::Config {
        guest: binary().into(),
        scratch: cache.join("work"),
        path: std::env::split_paths(&world.env["PATH"]).collect(),
        home: world.env["HOME"].clone().into(),
        rustup_home: cache.join("none"),
        private: Vec::new(),
        read_only: Vec::new(),
    });
    let project = Project {
        base_branch: None,
        sandboxes: Sandboxes {
            backend,
            policy: Default::default(),
        },
        label: "library".into(),
        setup_cache: SetupCache::new(&cache, 0),
        custody: Arc::new(Custody::new(mirror, &cache).unwrap()),
        commit: object("HEAD^"),
        target: None,
        config: RepoConfig::read(b"test = ''").unwrap(),
        pins: Vec::new(),
        supplied: None,
        has_submodules: false,
        url: None,
        folder: None,
        is_sealed: false,
        takes_hunks_back: true,
        activity: Default::default(),
    };
    let tree = &object("HEAD^{tree}");
    let diff = &project.custody.diff(&project.commit, tree).await.unwrap();
    let claim = Claim {
        tree,
        diff,
        command: Some("bash tests/port.sh"),
        test_files: &[],
        test_patch: None,
        setup: None,
        suite: None,
    };

    let proof = prove(&project, &claim, 1.0).await.unwrap().proof;

    assert_eq!(
        (proof.verdict, proof.warnings),
        (Verdict::Proven, Vec::new())
    );
    assert!(!world.data().exists());
}
