//! What comes back from a sandbox, and what the host makes of it.

use std::fs;

use serde_json::json;

use crate::world::*;

async fn changes(world: &World, command: &str) -> String {
    world.results([sh(command)]).await;
    world.git(&[
        "-c",
        "core.quotePath=false",
        "diff",
        "--name-status",
        "--no-renames",
        "HEAD",
        "out",
    ])
}

#[tokio::test]
async fn the_solution_is_the_files_whatever_happens_to_dot_git() {
    for abuse in [
        "git add -A; git commit -qm mine; git checkout -qb other",
        "rm -rf .git",
        "echo new.txt >> .git/info/exclude; git update-index --assume-unchanged port.txt",
        "git config --global core.excludesFile ~/ignore; echo '*' > ~/ignore",
    ] {
        let world = World::new().await;
        let command = format!("echo 1 > port.txt; echo > new.txt; {abuse}");
        assert_eq!(
            changes(&world, &command).await,
            "A\tnew.txt\nM\tport.txt",
            "{abuse}"
        );
        assert_eq!(world.git(&["rev-list", "--count", "trunk..out"]), "1");
    }
}

#[tokio::test]
async fn the_host_runs_and_follows_nothing_that_the_sandbox_planted() {
    let world = World::new().await;
    world.write("../outside/secret.txt", "SECRET");
    let outside = world
        .path("../outside")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    let plant = format!(
        "for dir in .git /var/tmp/.pullwright; do git --git-dir=$dir config core.fsmonitor 'touch {outside}/ran #'; done
         ln -s {outside}/secret.txt file; ln -s {outside} folder"
    );

    assert_eq!(changes(&world, &plant).await, "A\tfile\nA\tfolder");

    assert_eq!(
        world.git(&["show", "out:file"]),
        format!("{outside}/secret.txt")
    );
    assert_eq!(
        Vec::from_iter(
            fs::read_dir(&outside)
                .unwrap()
                .map(|it| it.unwrap().file_name())
        ),
        ["secret.txt"]
    );
}

#[tokio::test]
async fn paths_that_git_refuses_are_named_and_the_rest_is_kept() {
    let world = World::new().await;
    world.model.script([
        sh(r#"echo 1 > port.txt; mkdir .GIT git~1; echo a | tee .GIT/config git~1/config notes~ .gitkeep
            printf '[submodule "a"]\npath = a\nurl = -oops\n' > .gitmodules"#),
        submit(),
    ]);

    let solution = world.fix().await.exits(0).solution();

    assert_eq!(
        solution["left_out"],
        json!([".GIT/config", ".gitmodules", "git~1/config"])
    );
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        ".gitkeep\nnotes~\nport.txt"
    );
    world.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn a_sandbox_cannot_change_the_mirror_or_read_another_runs_work() {
    let world = World::new().await;
    world
        .model
        .script([sh("echo EMBARGOED > fix.txt"), submit()]);
    world.json(&["fix", "--task", "Secret"]).await.exits(3);

    let results = world
        .results([
            sh("find $(cat .git/objects/info/alternates) -type f -exec sh -c 'chmod +w $0; echo > $0' {} \\; 2>&1"),
            sh("git cat-file --batch --batch-all-objects | grep -ac EMBARGOED; git fsck"),
        ])
        .await;

    assert_has(&results[0], "Read-only file system");
    assert_eq!(results[1], "0\n");
}

#[tokio::test]
async fn leftovers_are_left_out_and_named() {
    let world = World::new().await;
    world.commit(&[(".gitignore", "*.log\n"), ("kept.log", "old\n")]);
    world.model.script([
        sh(r"echo 1 > port.txt; echo new > kept.log; touch ignored.log later.tmp; cp /bin/true a.out
            printf '\211PNG\0' > fixture.png; truncate -s 21M huge.bin; git init -q nested
            mkdir -p src/__pycache__ target/debug; touch src/__pycache__/{a,b}.pyc target/{CACHEDIR.TAG,debug/x}"),
        sh("echo '*.tmp' >> .gitignore"),
        submit(),
    ]);

    let solution = world.fix().await.exits(0).solution();

    assert_eq!(
        solution["left_out"],
        json!([
            "a.out",
            "huge.bin",
            "ignored.log",
            "later.tmp",
            "nested/",
            "src/__pycache__/",
            "target/"
        ])
    );
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        ".gitignore\nfixture.png\nkept.log\nport.txt"
    );
}

#[tokio::test]
async fn every_kind_of_change_arrives_and_its_patch_applies() {
    let world = World::new().await;
    world.commit(&[
        ("dir/a", "a\n"),
        ("file", "f\n"),
        ("old name", "same\n"),
        ("run.sh", "true\n"),
        ("gone", "g\n"),
    ]);
    world.model.script([
        sh(r#"rm -r dir file gone; ln -s run.sh dir; mkdir file; echo inner > file/inner; mv 'old name' 'nëw "name"'
            chmod +x run.sh; printf 'caf\351\r\n' > latin1; printf '\0\1\2' > binary; echo x > $'-two\nlines'"#),
        submit(),
    ]);

    let ran = world.fix().await.exits(0);

    let solution = ran.solution();
    let renamed = json!({"path": "nëw \"name\"", "old_path": "old name", "status": "renamed", "additions": 0, "deletions": 0});
    assert!(
        solution["changes"].as_array().unwrap().contains(&renamed),
        "{solution}"
    );
    assert_eq!(solution["changes"].as_array().unwrap().len(), 10);
    world.write(
        "../patch",
        world
            .text(&["show", &ran.id(), "--diff"])
            .await
            .exits(0)
            .0
            .stdout,
    );
    world.git(&["apply", "--index", "../patch"]);
    assert_eq!(solution["tree"], world.git(&["write-tree"]));
    assert_eq!(solution["tree"], world.git(&["rev-parse", "out^{tree}"]));
}

#[tokio::test]
async fn submodules_lfs_and_line_end_rules_change_nothing() {
    let world = World::new().await;
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
    let submodule = &format!(
        "[submodule \"lib\"]\npath = lib\nurl = {}/acme/gone\n",
        world.github.url()
    );
    world.commit(&[
        ("dos.txt", "a\r\n"),
        ("big.bin", pointer),
        (".gitmodules", submodule),
    ]);
    world.write(".gitattributes", "*.txt text\n*.bin filter=lfs\n");
    world.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},lib", "1".repeat(40)),
        ".gitattributes",
    ]);
    world.git(&["commit", "--message=Add rules"]);

    assert_eq!(
        changes(&world, "touch dos.txt lib/x; echo 1 > port.txt").await,
        "M\tport.txt"
    );

    world
        .text(&["show", &world.json(&["runs"]).await.id()])
        .await
        .says("LFS files stay pointers")
        .says("Fetching the submodules failed");
}

#[tokio::test]
async fn the_checkout_has_history_and_tags() {
    let world = World::new().await;
    world.git(&["tag", "--annotate", "--message=One", "v1.0"]);
    world.commit(&[("b", "")]);

    let results = world
        .results([sh(
            "git describe --abbrev=0; git rev-list --count HEAD; git status --short",
        )])
        .await;

    assert_eq!(results, ["v1.0\n2\n"]);
}

#[tokio::test]
async fn shallow_partial_and_sha256_repositories_work() {
    for (init, clone) in [
        ("sha1", "--depth=1"),
        ("sha1", "--filter=blob:none"),
        ("sha256", "--quiet"),
    ] {
        let origin = World::empty().await;
        origin.git(&["init", "--object-format", init]);
        origin.git(&["config", "uploadpack.allowFilter", "true"]);
        origin.commit(&[("port.txt", "old\n")]);
        origin.commit(&[("port.txt", "0\n")]);
        let world = World::empty().await;
        world.git(&[
            "clone",
            clone,
            &format!("file://{}", origin.path("").display()),
            ".",
        ]);
        drop(origin);

        assert_eq!(
            changes(&world, "git log >/dev/null && echo 1 > port.txt").await,
            "M\tport.txt",
            "{clone}"
        );
    }
}

#[tokio::test]
async fn a_sparse_partial_clone_is_left_as_it_is_and_gets_the_remedy() {
    let origin = World::new().await;
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    origin.commit(&[(".github/pull_request_template.md", "Why?\n")]);
    let world = World::empty().await;
    world.git(&[
        "clone",
        "--sparse",
        "--filter=blob:none",
        &format!("file://{}", origin.path("").display()),
        ".",
    ]);
    let before = world.git(&["count-objects", "-v"]);
    world.model.script([sh("true")]);

    assert_lacks(
        world
            .fix()
            .await
            .exits(1)
            .says("git sparse-checkout disable")
            .stdout(),
        "was damaged",
    );

    assert_eq!(world.git(&["count-objects", "-v"]), before);
}

#[tokio::test]
async fn a_cancel_ends_the_fetch_behind_the_first_turn() {
    let mut world = World::new().await;
    let marker = format!("sleep 601.{}", std::process::id());
    let folder = world.path("../bin");
    let git = format!(
        "#!/bin/sh\n[ \"$3\" = fetch ] && exec {marker}\nPATH=${{PATH#*:}} exec git \"$@\"\n"
    );
    world.write("../bin/git", git);
    std::fs::set_permissions(
        folder.join("git"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    world.set(
        "PATH",
        format!("{}:{}", folder.display(), world.env["PATH"]),
    );
    world.model.script([sh("true")]);
    let child = world.spawn(&["fix", "--task", "Go"]);

    world.model.wait_for_requests(1).await;
    eventually("the fetch has begun", async || is_running(&marker)).await;
    let id = world.json(&["runs"]).await.id();
    world.json(&["cancel", &id]).await.exits(0);

    Ran::wait(child).await.exits(130);
    eventually("the fetch has ended", async || !is_running(&marker)).await;
}

#[tokio::test]
async fn what_the_base_tracks_is_no_leftover_wherever_it_moves() {
    let world = World::new().await;
    let fixtures = [
        ("old/app", "\x7fELF"),
        ("old/want.log", "ok\n"),
        ("t/node_modules/a.js", ""),
        (".gitignore", "*.log"),
    ];
    world.commit(&fixtures);

    let changes = changes(
        &world,
        "mv old new; touch t/node_modules/b.js; rm -rf ~/.[a-z]*",
    )
    .await;

    assert_eq!(
        changes,
        "A\tnew/app\nA\tnew/want.log\nD\told/app\nD\told/want.log\nA\tt/node_modules/b.js"
    );
}

#[tokio::test]
async fn a_new_file_follows_the_rules_for_line_ends() {
    let world = World::new().await;
    world.commit(&[(".gitattributes", "*.bat text eol=crlf\n")]);

    changes(&world, r"printf 'a\r\n' > new.bat").await;

    assert_eq!(world.git_bytes(&["show", "out:new.bat"]), b"a\n");
}
