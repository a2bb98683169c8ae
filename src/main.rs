//! The binary and its doors.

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
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == guest::ARGUMENT)
    {
        return guest::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let arguments = cli::Arguments::parse();
    let outcome = tokio::runtime::Runtime::new()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            let outcome = runtime.block_on(cli::run(arguments));
            // A question may still be waiting for its line of input.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(|error| cli::report(&error)).into()
}
