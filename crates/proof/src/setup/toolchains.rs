//! Picks, among the versions of Python and Node that a sandbox has, one that the repository asks for.

use anyhow::Result;
use pullwright_protocol::{Pin, Toolchain};
use pullwright_sandbox::{Backend, Command, Sandbox, shell::PROFILE};
use regex::regex;
use semver::{Version, VersionReq};

use crate::Project;

/// The folder on `PATH` whose scripts start the versions that were picked.
pub const PINNED: &str = "/var/tmp/.pullwright-pinned";
const MAX_LIST_BYTES: usize = 64 << 10;

/// One version that a sandbox has.
struct Installed {
    version: String,
    path: String,
}

/// What came of a project's pins in one sandbox.
#[derive(Default)]
pub struct Choice<'a> {
    /// The versions in use, as one line. What set-up makes with them is of no use with others.
    pub versions: String,
    unmet: Vec<&'a Pin>,
}

/// Puts a version that each pin allows first on `PATH`, where the default is not one and another is.
pub async fn choose<'a>(project: &'a Project, sandbox: &dyn Sandbox) -> Result<Choice<'a>> {
    let mut choice = Choice::default();
    for pin in &project.pins {
        let is_allowed = |it: &Installed| allows(pin, &it.version);
        let mut used = list(sandbox, pin, "default").await?.pop();
        if !used.as_ref().is_some_and(is_allowed) {
            let others = list(sandbox, pin, "all")
                .await?
                .into_iter()
                .filter(is_allowed);
            match others.max_by_key(|it| release(&it.version)) {
                Some(other) => {
                    run(sandbox, pin, "pin", &other.path).await?;
                    used = Some(other);
                }
                None => choice.unmet.push(pin),
            }
        }
        choice.versions += &format!("{} ", used.map(|it| it.version).unwrap_or_default());
    }
    Ok(choice)
}

impl Choice<'_> {
    /// A line for each pin that is still not met, now that set-up has had its chance to bring a version.
    pub async fn mismatches(
        &self,
        project: &Project,
        sandbox: &dyn Sandbox,
    ) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for pin in &self.unmet {
            let Pin {
                toolchain,
                wanted,
                file,
            } = pin;
            let used = list(sandbox, pin, "default").await?.pop();
            let Some(Installed { version, .. }) = used.filter(|it| !allows(pin, &it.version))
            else {
                continue;
            };
            let remedy = match (&project.sandboxes.backend, toolchain) {
                (Backend::Local(_), Toolchain::Python) => {
                    "Install it with pyenv or uv, or put it on PATH"
                }
                (Backend::Local(_), Toolchain::Node) => {
                    "Install it with nvm, fnm or mise, or put it on PATH"
                }
                (Backend::Container(_), _) => "Name an `image` that has it in .pullwright.toml",
                (Backend::E2b(_), _) => "Set E2B_TEMPLATE to a template that has it",
            };
            lines.push(format!(
                "{file} asks for {toolchain:?} {wanted}, but {version} is used, since the sandbox has no such version. {remedy}."
            ));
        }
        Ok(lines)
    }
}

async fn list(sandbox: &dyn Sandbox, pin: &Pin, which: &str) -> Result<Vec<Installed>> {
    let printed = run(sandbox, pin, which, "").await?;
    let lines = regex!(r"(?m)^(?:Python |v)([0-9]+\.[0-9.]+)\S* (/.+)$").captures_iter(&printed);
    let installed = lines.map(|line| Installed {
        version: line[1].into(),
        path: line[2].into(),
    });
    Ok(installed.collect())
}

async fn run(sandbox: &dyn Sandbox, pin: &Pin, action: &str, path: &str) -> Result<String> {
    let program = match pin.toolchain {
        Toolchain::Python => "python3",
        Toolchain::Node => "node",
    };
    let script =
        Command::bash(include_str!("toolchains.sh")).args([PROFILE, PINNED, program, action, path]);
    let printed = sandbox
        .output(&script.without_input(), b"", MAX_LIST_BYTES)
        .await?;
    Ok(String::from_utf8_lossy(&printed).into())
}

fn release(version: &str) -> Version {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let mut next = || numbers.next().unwrap_or(0);
    Version::new(next(), next(), next())
}

/// Whether `version` is in the pin's range, as Python or npm writes one. A part that means nothing here allows all.
pub fn allows(pin: &Pin, version: &str) -> bool {
    let version = release(version);
    let holds = |comparison: regex::Captures| {
        let (_, [operator, number]) = comparison.extract();
        let as_cargo = match operator {
            "" | "==" | "!=" => "=",
            "~=" if number.matches('.').count() < 2 => "^",
            "~=" => "~",
            same => same,
        };
        let range = VersionReq::parse(&format!("{as_cargo}{number}"));
        range.is_err() || range.is_ok_and(|range| range.matches(&version) != (operator == "!="))
    };
    pin.wanted.split("||").any(|range| {
        let range = regex!(r"(\S+) - (\S+)").replace(range, ">=$1 <=$2");
        let comparison = regex!(r"([<>=!~^]*) *v?([0-9]+(?:\.[0-9]+){0,2})");
        comparison.captures_iter(&range).all(holds)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_python_and_npm_write_them() {
        for (wanted, inside, outside) in [
            ("22", "22.4.1", "20.19.0"),
            ("3.12", "3.12.7", "3.1.2"),
            (">=3.9, <3.12, !=3.10.*", "3.11.2", "3.10.4"),
            ("~=3.10", "3.13.0", "3.9.1"),
            ("~=3.10.2", "3.10.5", "3.11.0"),
            ("==3.11.*", "3.11.7", "3.12.0"),
            ("^18.18 || >= v22.12.0", "18.20.1", "20.19.0"),
            ("20.x", "20.1.0", "21.0.0"),
            ("18 - 20", "20.5.0", "21.0.0"),
        ] {
            let pin = Pin {
                toolchain: Toolchain::Node,
                wanted: wanted.into(),
                file: String::new(),
            };
            assert!(allows(&pin, inside) && !allows(&pin, outside), "{wanted}");
        }
    }
}
