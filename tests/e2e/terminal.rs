//! A person at a real terminal, which `script` provides.

use std::{fs, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
    time::timeout,
};

use crate::{dialogue::ask, world::*};

/// One command in a pseudo-terminal.
pub struct Terminal {
    child: Child,
    written: Vec<u8>,
    /// How much of that has been read by the person.
    seen: usize,
}

impl Terminal {
    /// `arguments` are as a shell takes them.
    pub fn open(world: &World, arguments: &str) -> Self {
        let mut line = format!(
            "stty cols 120 rows 40; echo $$ > ../pid; exec '{}' {arguments}",
            binary()
        );
        if world.postgres.is_some() {
            line += &format!(" '--database-url={}'", world.database_url());
        }
        let mut script = world.command("script");
        script
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .env("TERM", "xterm")
            .stdin(Stdio::piped());
        Self {
            child: script.spawn().unwrap(),
            written: Vec::new(),
            seen: 0,
        }
    }

    /// Waits for `words`, and returns all that has come since the last wait.
    pub async fn shows(&mut self, words: &str) -> String {
        let output = self.child.stdout.as_mut().unwrap();
        loop {
            let new = String::from_utf8_lossy(&self.written[self.seen..]).into_owned();
            if new.contains(words) {
                self.seen = self.written.len();
                return console::strip_ansi_codes(&new).into();
            }
            let read = timeout(Duration::from_secs(60), output.read_buf(&mut self.written)).await;
            assert!(
                matches!(read, Ok(Ok(1..))),
                "{words:?} never came after:\n{new}"
            );
        }
    }

    pub async fn types(&mut self, keys: &str) {
        let keyboard = self.child.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Returns the exit code, and all that was written.
    pub async fn ends(mut self) -> (i32, String) {
        let mut output = self.child.stdout.take().unwrap();
        let _keyboard = self.child.stdin.take();
        output.read_to_end(&mut self.written).await.unwrap();
        let code = self.child.wait().await.unwrap().code().unwrap();
        (code, String::from_utf8_lossy(&self.written).into())
    }

    pub async fn kill(self, world: &World) {
        let pid = fs::read_to_string(world.path("../pid")).unwrap();
        let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
        kill_process(pid, Signal::KILL).unwrap();
        self.ends().await;
        world
            .sql("UPDATE runs SET seen_at = 0 WHERE state = 'working'")
            .await;
    }
}

/// Types each line once its question is on the screen. Returns the exit code and the screen.
async fn converse(world: &World, dialogue: &[(&str, &str)]) -> (i32, String) {
    let mut terminal = Terminal::open(world, "fix --task 'Refuse port 0' --branch out");
    for (question, line) in dialogue {
        terminal.shows(question).await;
        terminal.types(line).await;
    }
    terminal.ends().await
}

#[tokio::test]
async fn what_is_typed_while_it_works_is_guidance() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt; sleep 2")]);
    world.model.respond(|_| submit());

    let dialogue = [("run_command", "use 81\x7f0\n"), ("[a]pprove", "l\n")];
    let (code, screen) = converse(&world, &dialogue).await;

    assert_eq!(code, 3, "{screen}");
    assert_has(screen, "> use 80");
    assert_has(
        world.model.requests().pop().unwrap().user_texts().concat(),
        "use 80",
    );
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
async fn what_is_typed_before_the_solution_shows_approves_nothing() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt")]);
    world.model.respond(|_| submit());

    let (code, screen) = converse(&world, &[("", "y\n"), ("[a]pprove", "l\n")]).await;

    assert_eq!(code, 3, "{screen}");
}

#[tokio::test]
async fn a_sentence_that_a_prompt_interrupts_is_kept_whole() {
    let world = World::new().await;
    world.model.script([
        sh("sleep 2; echo first"),
        ask("May I delete it?", &[]),
        sh("echo 1 > port.txt; sleep 2"),
        submit(),
        submit(),
    ]);

    let dialogue = [
        ("echo first", "do not "),
        ("Your answer", "dlete\x1b[D\x1b[D\x1b[D\x1b[De\n"),
        ("port.txt; sleep", "say wh"),
        ("change? ", "y\n"),
        ("[a]pprove", "r\n"),
        ("change? ", "never mind\x03"),
        ("[a]pprove", "l\n"),
    ];
    let (code, screen) = converse(&world, &dialogue).await;

    assert_eq!(code, 3, "{screen}");
    let heard = world.model.requests()[4].user_texts().concat();
    assert_has(&heard, "do not delete");
    assert_has(&heard, "say why");
}

#[tokio::test]
async fn a_late_answer_does_not_go_to_the_next_question() {
    let world = World::new().await;
    world
        .model
        .script([ask("Keep it?", &["yes", "no"]), ask("Drop all?", &[])]);
    let mut terminal = Terminal::open(&world, "fix --task Go");
    terminal.shows("Your answer").await;
    let id = world.json(&["runs"]).await.id();
    let note = world.data().join("shown").join(format!("{id}.question"));
    let seen = fs::read(&note).unwrap();
    world.json(&["revise", &id, "2"]).await.exits(3);

    terminal.types("1\n").await;
    let (code, screen) = terminal.ends().await;
    fs::write(note, seen).unwrap();
    let by_command = world.text(&["revise", &id, "yes"]).await;

    assert_eq!(code, 1, "{screen}");
    assert_has(screen, "no longer waits");
    by_command.exits(1).says("no longer waits");
    let requests = world.model.requests();
    assert_eq!(requests.len(), 2);
    assert_has(requests[1].user_texts().pop().unwrap(), "\nno\n");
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
