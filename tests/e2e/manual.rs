//! The manual's settings, the man page and the shells' completions.

use std::{collections::BTreeSet, fs};

use crate::world::*;

const SETTINGS: &str = include_str!("../../docs/settings.md");

/// What stands between two `quote`s in `text`.
fn quoted(text: &str, quote: char) -> impl Iterator<Item = &str> {
    text.split(quote).skip(1).step_by(2)
}

#[test]
fn the_manual_and_the_code_name_the_same_variables() {
    let is_variable = |name: &&str| {
        name.starts_with(|it: char| it.is_ascii_uppercase())
            && !name.ends_with('_')
            && name
                .chars()
                .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
    };
    let root = env!("CARGO_MANIFEST_DIR");
    let files = fs::read_dir(format!("{root}/src/config"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let files = files.chain([format!("{root}/crates/protocol/src/model.rs").into()]);
    let code = String::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    let (_, known) = code.split_once("const OURS").unwrap();
    let known = known.split_once("];").unwrap().0.to_owned();
    // These lists name variables that are read elsewhere, or by other programs.
    let code = [
        "const FOR_GIT",
        "const CREDENTIALS",
        "const PATHS",
        "const OURS",
        "const IN_SANDBOXES",
        "const OF_SECRETS",
    ]
    .into_iter()
    .fold(code, |code, list| {
        let (before, rest) = code.split_once(list).unwrap();
        format!("{before}{}", rest.split_once("];").unwrap().1)
    });
    let lines = code.lines().filter(|line| !line.contains("value_name"));

    // The system's own, which the manual takes for granted.
    let read = BTreeSet::from_iter(
        lines
            .flat_map(|line| quoted(line, '"'))
            .filter(is_variable)
            .filter(|it| *it != "HOME"),
    );
    let ours = read
        .iter()
        .copied()
        .filter(|it| it.starts_with("PULLWRIGHT_"));
    assert_eq!(Vec::from_iter(ours), Vec::from_iter(quoted(&known, '"')));
    let rows = SETTINGS.lines().filter(|line| line.starts_with('|'));
    assert_eq!(
        read,
        rows.flat_map(|row| quoted(row, '`'))
            .filter(is_variable)
            .collect()
    );
}

#[tokio::test]
async fn the_manual_and_the_code_name_the_same_keys() {
    let world = World::empty().await;
    let examples = Vec::from_iter(
        SETTINGS
            .split("```toml")
            .skip(1)
            .map(|it| it.split("```").next().unwrap()),
    );
    // A table under `repo` takes what a repository's file does.
    let operators = examples[0].split("[repo.").next().unwrap();
    let whole = format!("{operators}[repo.\"acme/widgets\"]{}", examples[1]);
    world.configure(&whole);
    world.text(&["runs"]).await.exits(0);

    for table in whole.split("\n[").skip(1) {
        let (name, keys) = table.split_once(']').unwrap();
        world.configure(format!("[{name}]\nunknown = 1"));
        let refusal = world.text(&["runs"]).await.exits(2).stderr();
        let known = BTreeSet::from_iter(quoted(refusal.split_once("expected").unwrap().1, '`'));
        assert_eq!(
            known,
            keys.lines()
                .filter_map(|line| Some(line.split_once(" = ")?.0))
                .collect(),
            "{name}"
        );
    }
}

/// Any command that read these settings would fail.
async fn misconfigured() -> World {
    let world = World::empty().await;
    world.configure("not TOML");
    world.text(&["runs"]).await.exits(2);
    world
}

#[tokio::test]
async fn the_man_page_has_every_command_and_flag_that_help_has() {
    let world = misconfigured().await;
    let page = world
        .text(&["man"])
        .await
        .exits(0)
        .stdout()
        .replace("\\-", "-");
    assert_has(&page, ".TH pullwright 1");
    assert_has(&page, "3 waiting for approval");

    let help = world.text(&["--help"]).await.stdout();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.contains(&"fix"), "{help}");
    let (shared, _) = page.split_once(".SH COMMANDS").unwrap();
    for command in commands {
        let own = page
            .split(".SS ")
            .find(|part| part.lines().next() == Some(command))
            .expect(command);
        let help = world.text(&[command, "--help"]).await.stdout();
        for flag in help
            .split([' ', ',', '\n'])
            .filter(|word| word.starts_with("--"))
        {
            assert!(
                own.contains(flag) || shared.contains(flag),
                "{command} {flag}"
            );
        }
    }
    assert!(!world.data().exists());
}

#[tokio::test]
async fn completions_offer_a_commands_own_flags() {
    let world = misconfigured().await;
    for shell in ["zsh", "fish"] {
        assert_has(
            world.text(&["completions", shell]).await.exits(0).stdout(),
            "signoff",
        );
    }
    world.write(
        "completions",
        world.text(&["completions", "bash"]).await.exits(0).stdout(),
    );
    let press_tab = "source ./completions; COMP_WORDS=(pullwright fix --sig) COMP_CWORD=2
        _pullwright pullwright --sig fix; echo $COMPREPLY";
    let offered = world
        .command("bash")
        .args(["-c", press_tab])
        .output()
        .await
        .unwrap();
    assert_eq!(Ran(offered).stdout(), "--signoff\n");

    assert_has(
        world.text(&["completions", "csh"]).await.exits(2).stderr(),
        "bash",
    );
    assert!(!world.data().exists());
}
