//! The man page and the shells' completions.

use crate::world::*;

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
    let page = world.text(&["man"]).await.exits(0).stdout().replace("\\-", "-");
    assert_has(&page, ".TH pullwright 1");
    assert_has(&page, "3 waiting for approval");

    let help = world.text(&["--help"]).await.stdout();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> =
        listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"fix"), "{help}");
    let (shared, _) = page.split_once(".SH COMMANDS").unwrap();
    for command in commands {
        let own = page.split(".SS ").find(|part| part.lines().next() == Some(command)).expect(command);
        let help = world.text(&[command, "--help"]).await.stdout();
        for flag in help.split([' ', ',', '\n']).filter(|word| word.starts_with("--")) {
            assert!(own.contains(flag) || shared.contains(flag), "{command} {flag}");
        }
    }
    assert!(!world.data().exists());
}

#[tokio::test]
async fn completions_offer_a_commands_own_flags() {
    let world = misconfigured().await;
    for shell in ["zsh", "fish"] {
        assert_has(world.text(&["completions", shell]).await.exits(0).stdout(), "signoff");
    }
    world.write("completions", world.text(&["completions", "bash"]).await.exits(0).stdout());
    let press_tab = "source ./completions; COMP_WORDS=(pullwright fix --sig) COMP_CWORD=2
        _pullwright pullwright --sig fix; echo $COMPREPLY";
    let offered = world.command("bash").args(["-c", press_tab]).output().await.unwrap();
    assert_eq!(Ran(offered).stdout(), "--signoff\n");

    assert_has(world.text(&["completions", "csh"]).await.exits(2).stderr(), "bash");
    assert!(!world.data().exists());
}
