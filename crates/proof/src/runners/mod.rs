//! Runs a command as a test, and gathers what its runners report.
//!
//! The command stays as it was written. Small stand-ins on `PATH` ask each runner that it starts,
//! however deep in scripts, for a report in a file, where no test's own output can pass for one.

mod limit;
mod steps;
mod written;

use std::time::{Duration, Instant};

use anyhow::Result;
use pullwright_protocol::RepoConfig;
use pullwright_sandbox::{
    Command, Gone, Sandbox,
    cut::shorten,
    shell::{self, Exit, PROFILE, Ran},
};

pub use self::limit::Limit;
use self::written::Written;
use crate::{
    results::{Extent, Results, tap},
    trial::{End, Trial},
};

/// The lines of every sandbox's profile that let the stand-ins be found, once they are installed.
pub const PROFILE_LINES: &str = "export PATH=/var/tmp/.pullwright-runners/bin:$PATH
export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}/var/tmp/.pullwright-runners/python\n";

/// The most that is read of one command's reports.
const MAX_REPORT_BYTES: usize = 128 << 20;
/// The most output in which TAP is looked for.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const KEPT_OUTPUT_BYTES: usize = 64 << 10;

/// The files that a sandbox gets, with their content.
const FILES: [(&str, &str); 11] = [
    ("jest.cjs", include_str!("jest.cjs")),
    ("stand-in.sh", include_str!("stand-in.sh")),
    ("steps.sh", include_str!("steps.sh")),
    ("report.cjs", include_str!("report.cjs")),
    ("node.cjs", include_str!("node.cjs")),
    ("mocha.cjs", include_str!("mocha.cjs")),
    ("yarn.cjs", include_str!("yarn.cjs")),
    ("python/sitecustomize.py", include_str!("sitecustomize.py")),
    (
        "python/pullwright_report.py",
        include_str!("pullwright_report.py"),
    ),
    (
        "python/pullwright-0.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: pullwright\nVersion: 0\n",
    ),
    (
        "python/pullwright-0.dist-info/entry_points.txt",
        "[pytest11]\npullwright = pullwright_report\n",
    ),
];

/// Installs the stand-ins and the reporters, in a sandbox that is set up.
pub async fn install(sandbox: &dyn Sandbox) -> Result<()> {
    let mut script = Command::bash(include_str!("install.sh")).arg(PROFILE);
    for (path, content) in FILES {
        script = script.arg(path).arg(content);
    }
    sandbox.output(&script.without_input(), b"", 0).await?;
    Ok(())
}

/// Runs `command` within `limit`. As in a step of CI, any line or part of a pipe that fails makes it fail.
pub async fn run(
    sandbox: &dyn Sandbox,
    config: &RepoConfig,
    command: &str,
    limit: Limit<'_>,
) -> Result<Trial> {
    let is_suite = config.suite_command() == Some(command);
    let steps = steps::script(command, is_suite);
    let script = format!("source /var/tmp/.pullwright-runners/steps.sh; {steps}");
    let began = Instant::now();
    let mut ran = shell::run_until(sandbox, &script, limit.reached(), MAX_OUTPUT_BYTES).await?;
    let time = began.elapsed();
    ran.output = pullwright_protocol::without_colours(&ran.output);

    let glob = config.test_report.as_deref().unwrap_or_default();
    let collect = Command::bash(include_str!("collect.sh"))
        .arg(glob)
        .without_input();
    let written = match sandbox.output(&collect, b"", MAX_REPORT_BYTES).await {
        Ok(archive) => Written::read(&archive),
        Err(error) => Err(error),
    };
    let written = match written {
        Ok(written) => written,
        Err(error) if error.is::<Gone>() => return Err(error),
        Err(_) => Written::unreadable(),
    };
    Ok(trial(command, ran, time, written))
}

fn trial(command: &str, mut ran: Ran, time: Duration, written: Written) -> Trial {
    let Written {
        failed_steps,
        mut reports,
    } = written;
    if let (Exit::Code(0), Some((code, _))) = (ran.exit, failed_steps.first()) {
        ran.exit = Exit::Code(*code);
    }
    let end = End::of(ran.exit);
    let has_runner = !reports.is_empty();
    if !has_runner {
        reports.extend(tap::read(&ran.output, "", end != End::Passed));
    }
    let mut results = (!reports.is_empty()).then(|| Results::of(reports));
    if let Some(results) = &mut results
        && matches!(end, End::TimedOut | End::Killed)
    {
        results.extent = results.extent.max(Extent::CutShort);
    }
    let mut failed_steps = Vec::from_iter(failed_steps.into_iter().map(|(_, step)| step));
    if failed_steps.is_empty() && matches!(end, End::Failed | End::Killed) {
        failed_steps.push(command.into());
    }
    Trial {
        command: command.into(),
        output: shorten(&ran.to_string(), KEPT_OUTPUT_BYTES),
        end,
        failed_steps,
        results,
        has_runner,
        is_flaky: false,
        time,
        setup_failure: None,
    }
}
