//! The binary and its doors.

mod action;
mod bot;
mod cli;
mod config;
mod credentials;
mod demo;
mod doctor;
mod server;
mod service;
mod vault;

use std::process::ExitCode;

use clap::Parser;
use pullwright_sandbox::local::guest;

fn main() -> ExitCode {
    // Inside a local sandbox this program is the guest, which needs no runtime and no settings.
    let first_argument = std::env::args_os().nth(1);
    if first_argument.is_some_and(|argument| argument == guest::ARGUMENT) {
        return match guest::serve() {
            Ok(()) => ExitCode::SUCCESS,
            Err(_) => ExitCode::FAILURE,
        };
    }
    let arguments = cli::Arguments::parse();
    match run(arguments) {
        Ok(exit) => exit.into(),
        Err(error) => cli::report(&error).into(),
    }
}

/// Carries out a command line on a new async runtime.
fn run(arguments: cli::Arguments) -> anyhow::Result<cli::Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(cli::run(arguments));
    // A question may still be waiting for its line of input.
    runtime.shutdown_background();
    outcome
}
