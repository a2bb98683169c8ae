//! A person at a real terminal, which `script` provides.

use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::world::*;

/// Types each line once its question is on the screen. Returns the exit code and the screen.
async fn converse(world: &World, dialogue: &[(&str, &str)]) -> (i32, String) {
    let fix = format!(
        "exec '{}' fix --task 'Refuse port 0' --branch out",
        binary()
    );
    let mut script = world.command("script");
    script
        .args(["--quiet", "--return", "--command", &fix, "/dev/null"])
        .env("TERM", "xterm")
        .stdin(Stdio::piped());
    let mut child = script.spawn().unwrap();
    let mut keys = child.stdin.take().unwrap();
    let mut output = child.stdout.take().unwrap();
    let mut screen = Vec::new();
    for (question, line) in dialogue {
        let seen = screen.len();
        while !String::from_utf8_lossy(&screen[seen..]).contains(question) {
            assert_ne!(
                output.read_buf(&mut screen).await.unwrap(),
                0,
                "{}",
                String::from_utf8_lossy(&screen)
            );
        }
        keys.write_all(line.as_bytes()).await.unwrap();
    }
    output.read_to_end(&mut screen).await.unwrap();
    (
        child.wait().await.unwrap().code().unwrap(),
        String::from_utf8_lossy(&screen).into(),
    )
}

#[tokio::test]
async fn a_person_reads_a_coloured_diff_asks_for_a_change_and_approves() {
    let world = World::new().await;
    world.model.script([
        sh("echo 1 > port.txt"),
        submit(),
        sh("echo 2 > port.txt"),
        submit(),
    ]);

    let dialogue = [
        ("", "y\n"),
        ("[a]pprove", "what?\n"),
        ("[a]pprove", "r\n"),
        ("change? ", "Use 2\n"),
        ("[a]pprove", "a\n"),
    ];
    let (code, screen) = converse(&world, &dialogue).await;

    assert_eq!(code, 0, "{screen}");
    for part in [
        "\x1b[31m-0",
        "\x1b[32m+1",
        "\x1b[32m+2",
        "cost $",
        "Branch: out",
    ] {
        assert_has(&screen, part);
    }
    assert_eq!(world.git(&["show", "out:port.txt"]), "2");
}

#[tokio::test]
async fn a_person_cancels_or_decides_later() {
    for (keys, code, state) in [
        ("c\n", 130, "cancelled"),
        ("\x03", 130, "cancelled"),
        ("l\n", 3, "waiting"),
    ] {
        let world = World::new().await;
        world.model.script([sh("echo 1 > port.txt"), submit()]);

        assert_eq!(converse(&world, &[("[a]pprove", keys)]).await.0, code);

        assert_eq!(world.json(&["runs"]).await.events()[0]["state"], state);
    }
}

#[tokio::test]
async fn control_characters_cannot_hide_a_change() {
    let world = World::new().await;
    world
        .model
        .script([sh(r"printf 'evil\r\033[2Kfine\n' > port.txt")]);
    world.model.script(insist("Done\x1b]0;title\x07"));

    let ran = world
        .text(&["fix", "--task", "Go"])
        .await
        .exits(3)
        .says(r"+evil\r\u{1b}[2Kfine");

    assert_lacks(ran.stdout() + &ran.stderr(), "\x1b");
}
