//! The files that a test command has left, from the archive that `collect.sh` prints.

use std::io::Read;

use anyhow::Result;
use pullwright_protocol::decode;

use crate::results::{Extent, Report, go, jest, junit, libtest, lines, tap};
use pullwright_protocol::without_colours;

/// What a command and its runners have written about themselves.
#[derive(Default)]
pub struct Written {
    /// The exit code and the text of each step that failed.
    pub failed_steps: Vec<(i32, String)>,
    pub reports: Vec<Report>,
}

/// One report. Its name is a number and a format, as in `41.jest`.
struct File {
    /// The runner's process, which tells the order in which they began.
    number: u32,
    format: String,
    /// Under `prove`, the test that printed it.
    unit: String,
    content: String,
}

impl Written {
    pub fn read(archive: &[u8]) -> Result<Self> {
        let mut written = Self::default();
        let mut files = Vec::new();
        for entry in tar::Archive::new(archive).entries()? {
            let mut entry = entry?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            let content = decode(&bytes).into_owned();
            let path = entry.path()?.to_string_lossy().into_owned();
            match path.trim_start_matches("./") {
                "steps" => written.failed_steps = failed_steps(&content),
                path => files.extend(File::at(path, content)),
            }
        }
        // The files that `test_report` names would count a known runner's tests twice.
        if files.iter().any(|file| file.format == "named") {
            files.retain(|file| file.format == "named");
        }
        files.sort_by(|one, other| (one.number, &one.unit).cmp(&(other.number, &other.unit)));
        written.reports = files.into_iter().map(File::read).collect();
        Ok(written)
    }

    pub fn unreadable() -> Self {
        Self {
            failed_steps: Vec::new(),
            reports: vec![Report::empty(Extent::Unreadable)],
        }
    }
}

/// Reads what `steps.sh` records.
fn failed_steps(records: &str) -> Vec<(i32, String)> {
    let step = |record: &str| {
        let (code, step) = record.split_once(' ')?;
        Some((code.parse().ok()?, step.to_owned()))
    };
    records.split('\x1e').filter_map(step).collect()
}

impl File {
    fn at(path: &str, content: String) -> Option<Self> {
        let (name, unit) = path.split_once('/').unwrap_or((path, ""));
        let (number, format) = name.split_once('.')?;
        Some(Self {
            number: number.parse().ok()?,
            format: format.into(),
            unit: unit.into(),
            content,
        })
    }

    fn read(self) -> Report {
        let content = &self.content;
        match self.format.as_str() {
            "lines" => lines::read(content),
            "jest" => jest::read(content),
            "junit" | "named" => junit::read(content),
            "go" => go::read(content),
            "libtest" => libtest::read(&without_colours(content)),
            "ava" => tap::read_ava(&without_colours(content)),
            "tap" => tap::read_file(content, &self.unit),
            _ => Report::empty(Extent::Unreadable),
        }
    }
}
