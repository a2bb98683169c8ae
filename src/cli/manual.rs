//! The man page and the shells' completions, made from the same definitions as `--help`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Arguments, Exit, text::out};

const SEE_ALSO: &str = ".SH \"SEE ALSO\"
The manual, which the Debian package puts in /usr/share/doc/pullwright/docs.
Its settings.md lists the variables and the configuration files.";

/// Prints the completion script for a shell.
pub fn completions(shell: Shell) -> Exit {
    // Not straight to standard output, where a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "pullwright", &mut script);
    out(String::from_utf8_lossy(&script).trim_end());
    Exit::Done
}

/// Prints the man page. It is one page for all commands, so that it can be piped to `man`.
pub fn page() -> Result<Exit> {
    let program = Arguments::command();
    let man = Man::new(program.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in program.get_subcommands() {
        // A command may name the shared flags, which the page has listed already.
        let shared = program.get_arguments().map(|flag| flag.clone().hide(true));
        let command = command.clone().args(shared);
        page.extend(subsection(command)?.bytes());
    }
    let exit_codes = program.get_after_help().cloned().unwrap_or_default();
    let page = String::from_utf8(page)?;
    out(format_args!(
        "{page}.SH \"EXIT STATUS\"\n{exit_codes}\n{SEE_ALSO}"
    ));
    Ok(Exit::Done)
}

/// One command's part of the man page, in roff.
fn subsection(command: clap::Command) -> Result<String> {
    let name = command.get_name().to_owned();
    let command = command
        .bin_name(format!("pullwright {name}"))
        .disable_help_flag(true);
    let man = Man::new(command);
    let mut text = format!(".SS {name}\n").into_bytes();
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    // The library writes whole pages, whose headings become paragraphs here.
    let mut subsection = String::new();
    for line in String::from_utf8(text)?.split_inclusive('\n') {
        if line.starts_with(".SH") {
            subsection += ".PP\n";
        } else {
            subsection += line;
        }
    }
    Ok(subsection)
}
