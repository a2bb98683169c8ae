//! The versions of Python and Node that a repository asks for.

use pullwright_protocol::{Pin, Toolchain};
use regex::regex;

use super::Folder;
use crate::setup::toolchains::allows;

/// Past any version that exists.
const FAR: u64 = 99;

/// The first pin for each toolchain in `folders`.
pub fn read(folders: &[Folder]) -> Vec<Pin> {
    let first = |read: fn(Folder) -> Option<Pin>| folders.iter().copied().find_map(read);
    [first(python), first(node)].into_iter().flatten().collect()
}

pub fn python(folder: Folder) -> Option<Pin> {
    let pyproject = folder.toml("pyproject.toml");
    let range = pyproject["project"]["requires-python"].as_str();
    let candidates = [
        (
            ".python-version",
            first_version(folder.text(".python-version"), 2),
        ),
        (".tool-versions", tool_version(folder, &["python"], 2)),
        ("pyproject.toml", range.map(String::from)),
    ];
    first_of(folder, Toolchain::Python, candidates)
}

fn node(folder: Folder) -> Option<Pin> {
    let package = folder.json("package.json");
    let candidates = [
        (
            ".node-version",
            first_version(folder.text(".node-version"), 1),
        ),
        (".nvmrc", first_version(folder.text(".nvmrc"), 1)),
        (
            ".tool-versions",
            tool_version(folder, &["nodejs", "node"], 1),
        ),
        (
            "package.json",
            package["engines"]["node"].as_str().map(String::from),
        ),
    ];
    first_of(folder, Toolchain::Node, candidates)
}

fn first_of<'a>(
    folder: Folder,
    toolchain: Toolchain,
    candidates: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> Option<Pin> {
    candidates.into_iter().find_map(|(file, wanted)| {
        let wanted = wanted.filter(|it| regex!(r"^[\dvx*.,|<>=!~^ -]{1,100}$").is_match(it))?;
        Some(Pin {
            toolchain,
            wanted,
            file: folder.path(file),
        })
    })
}

/// The first `parts` numbers of the version that starts a line. Any release of that series will do.
fn first_version(text: &str, parts: usize) -> Option<String> {
    let found = regex!(r"(?m)^\s*v?(\d+(?:\.\d+)*)").captures(text)?;
    Some(Vec::from_iter(found[1].split('.').take(parts)).join("."))
}

fn tool_version(folder: Folder, names: &[&str], parts: usize) -> Option<String> {
    let mut lines = folder
        .text(".tool-versions")
        .lines()
        .filter_map(|line| line.split_once([' ', '\t']));
    let (_, version) = lines.find(|(name, _)| names.contains(name))?;
    first_version(version, parts)
}

/// `image`, with the tag of a series that the pins allow, where they set an upper bound.
pub fn tagged(image: &str, pins: &[Pin]) -> String {
    for pin in pins {
        // A bound may lie in the future, so a series that is known to exist comes first.
        let (name, prefix, newest_known) = match pin.toolchain {
            Toolchain::Python => ("python:", "3.", 14),
            Toolchain::Node => ("node:", "", 24),
        };
        let is_allowed = |series: &u64| allows(pin, &format!("{prefix}{series}.{FAR}"));
        let mut all_series = (0..=newest_known).rev().chain(newest_known..FAR);
        if image.starts_with(name)
            && !is_allowed(&FAR)
            && let Some(series) = all_series.find(is_allowed)
        {
            return format!("{name}{prefix}{series}");
        }
    }
    image.into()
}
