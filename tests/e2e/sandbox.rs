//! What a sandbox can do and see.

use std::fs;

use pullwright_sandbox::{Backend, Command, Sandbox, Sandboxes, Spec, local};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{settings::install, world::*};

async fn start(scratch: &TempDir) -> Box<dyn Sandbox> {
    let path = ["/usr/local/bin", "/usr/bin"].map(Into::into).into();
    let config = local::Config {
        guest: binary().into(),
        scratch: scratch.path().into(),
        path,
        ..Default::default()
    };
    Sandboxes {
        backend: Backend::Local(config),
        policy: Default::default(),
    }
    .start(Spec::default())
    .await
    .unwrap()
}

#[tokio::test]
async fn processes_run_at_once_stream_and_die_when_dropped() {
    let scratch = TempDir::new().unwrap();
    let sandbox = start(&scratch).await;
    let mut echo = sandbox
        .spawn(&Command::bash("sleep 60004 & cat; wait"))
        .await
        .unwrap();

    let content = Vec::from_iter((0..=255).cycle().take(1 << 20));
    sandbox.write("a folder/-file", &content).await.unwrap();
    assert_eq!(
        sandbox
            .read("/workspace/a folder/-file", 1 << 20)
            .await
            .unwrap(),
        content
    );
    assert_has(
        sandbox
            .read("a folder/-file", 10)
            .await
            .unwrap_err()
            .to_string(),
        "limit",
    );
    echo.stdin.write_all(b"x").await.unwrap();
    assert_eq!(echo.stdout.read_u8().await.unwrap(), b'x');

    eventually("the child starts", async || is_running("sleep 60004")).await;
    drop(echo);
    eventually("the child ends", async || !is_running("sleep 60004")).await;
    sandbox.close().await;
    assert!(sandbox.read("a folder/-file", 10).await.is_err());
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}

#[tokio::test]
async fn killing_everything_inside_does_not_end_the_sandbox() {
    let scratch = TempDir::new().unwrap();
    let sandbox = start(&scratch).await;

    let killer = sandbox
        .spawn(&Command::bash("kill -9 1 -1; kill -9 $$"))
        .await
        .unwrap();

    assert_eq!(killer.exit.await.unwrap(), 137);
    assert_eq!(
        sandbox
            .output(&Command::bash("echo $1").arg("$HOME"), b"", 99)
            .await
            .unwrap(),
        b"$HOME\n"
    );
    sandbox.close().await;
}

#[tokio::test]
async fn no_credential_and_no_private_file_is_in_the_sandbox() {
    let mut world = World::new().await;
    let (_, issue) = world.widgets();
    let home = world.env["HOME"].clone();
    install(&mut world, "tool", "echo tool works");
    for file in [
        ".netrc",
        "project/.env",
        ".local/share/keyring",
        ".local/bin/x",
        ".cargo/credentials.toml",
        "node/etc/npmrc",
        "node/pip.conf",
    ] {
        world.write(
            &format!("../home/{file}"),
            if file.ends_with("/x") {
                ""
            } else {
                "PRIVATE-1"
            },
        );
    }
    for file in [
        ".local/lib/node_modules/x",
        ".cargo/bin/x",
        "node/bin/x",
        "node/lib/node_modules/shown",
    ] {
        world.write(&format!("../home/{file}"), "");
    }
    world.configure("# PRIVATE-1");
    world.set(
        "PATH",
        format!(
            "{}:{home}:{home}/..:/:.:{home}/.local/bin:{home}/.cargo/bin:{home}/node/bin:{home}/project",
            world.env["PATH"]
        ),
    );
    let search = "grep -rlasE -D skip 'sk-invente[d]|FakeToke[n]|PRIVATE-[1]|Authorizatio[n]: Basic' \
                  /proc/*/environ /proc/*/cmdline /workspace /home /tmp /etc/passwd /run/pullwright/objects";
    world.model.script([
        sh(format!("{search}; ls -A {home} {home}/.local {home}/node/lib/node_modules | grep -v : | xargs")),
        sh("tool; ls /etc/shadow /root 2>/dev/null; id -u; grep CapEff /proc/self/status; tail -n +3 /proc/net/dev | cut -d: -f1"),
        submit(),
    ]);

    world.json(&["fix", &issue.url()]).await.exits(0);

    let results = world.model.requests()[2].results();
    assert_eq!(results[0], ".cargo .local bin node bin shown\n");
    assert_eq!(
        results[1],
        "tool works\n1000\nCapEff:\t0000000000000000\n    lo\n"
    );
}

#[tokio::test]
async fn the_operator_adds_folders_and_variables_but_never_the_home() {
    let mut world = World::new().await;
    world.write("../tools/file", "shown\n");
    let tools = world
        .path("../tools")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    world.set("PASSED", "passed");
    world.set("KEPT", "kept");
    world.configure(format!(
        "[sandbox]\nread_only = [\"{tools}\"]\nenv = [\"PASSED\"]"
    ));

    let results = world
        .results([sh(format!(
            "cat {tools}/file; touch {tools}/new 2>/dev/null || echo $PASSED $KEPT"
        ))])
        .await;

    assert_eq!(results, ["shown\npassed\n"]);
    world.configure(format!("[sandbox]\nread_only = [\"{tools}/..\"]"));
    world
        .text(&["fix", "--task", "Go"])
        .await
        .exits(2)
        .says("Name a narrower folder");
}

#[tokio::test]
async fn the_operators_own_toolchains_work() {
    let mut world = World::new().await;
    let home = std::env::home_dir().unwrap();
    world.set("PATH", std::env::var("PATH").unwrap());
    world.set(
        "RUSTUP_HOME",
        std::env::var("RUSTUP_HOME").unwrap_or(home.join(".rustup").display().to_string()),
    );

    let results = world
        .results([sh(
            "cargo new -q /tmp/hello && cd /tmp/hello && cargo run -q; node -p 1+1",
        )])
        .await;

    assert_eq!(results, ["Hello, world!\n2\n"]);
}

#[tokio::test]
async fn an_ordinary_user_runs_a_task_and_read_only_leftovers_are_removed() {
    let world = World::new().await;
    let mut fix = world.as_ordinary_user().await;
    world.model.script([
        sh("echo 1 > port.txt; mkdir -p ~/go/mod; touch ~/go/mod/a; chmod -R a-w ~/go"),
        submit(),
    ]);

    let ran = Ran::wait(fix.args(["fix", "--task", "Go", "--yes"]).spawn().unwrap()).await;

    ran.exits(0).says("+1").says("Branch: swe/task-");
    assert_eq!(
        fs::read_dir(world.data().join("cache/work"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_projects_folders_on_path_show_their_programs_and_nothing_else() {
    let mut world = World::new().await;
    let token = ["npm_", "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5"].concat();
    for (path, content) in [
        ("bin/tool", "#!/bin/sh\necho tool"),
        (".venv/bin/python-tool", "#!/bin/sh\necho python-tool"),
        (
            "bin/release",
            &format!("#!/bin/sh\nTOKEN={token} # PRIVATE"),
        ),
        ("bin/.env.local", "PRIVATE"),
        ("bin/conf/run", "#!/bin/sh"),
        (
            "bin/greet",
            "#!/bin/sh\n# Takes https://user:password@host\n. \"${0%/*}/common.sh\"; hello",
        ),
    ] {
        world.write(&format!("../project/{path}"), content);
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(world.path(&format!("../project/{path}")), executable).unwrap();
    }
    world.write("../project/.venv/pyvenv.cfg", "");
    world.write("../project/bin/common.sh", "hello() { echo hello; }");
    for path in [
        "bin/secrets.yml",
        "bin/secrets.dat",
        "bin/env.sh",
        "bin/conf/db.yml",
        "bin/config/master.key",
        "src/.env",
        ".venv/pip.conf",
        ".venv/bin/activate",
        ".venv/conf/settings.py",
        ".venv/src/private/.git/config",
    ] {
        world.write(&format!("../project/{path}"), "PRIVATE");
    }
    let project = world.path("../project").canonicalize().unwrap();
    let project = project.display();
    world.set(
        "PATH",
        format!("{project}/bin:{project}/.venv/bin:{}", world.env["PATH"]),
    );

    let command = format!("tool; python-tool; greet; grep -rls PRIVATE {project}; true");
    assert_eq!(
        world.results([sh(command)]).await,
        ["tool\npython-tool\nhello\n"]
    );
}
