//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

use regex::regex;
use serde_json::Value;

use super::{Folder, Recipe, Stated, folder::in_folder, stated::Line};
use crate::words::word;

const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// A package manager.
#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    /// Version 1.
    YarnClassic,
    Yarn,
    Bun,
}

/// One package.json.
struct Package<'a> {
    folder: Folder<'a>,
    json: Value,
}

pub fn recipe(folder: Folder, stated: &Stated) -> Option<Recipe> {
    let package = Package::read(folder)?;
    let manager = package.manager();
    let members = package.members();
    let job = stated.job(folder, |line| {
        script_of(line).is_some_and(|name| name.contains("test") || name.contains("cov"))
    });
    let test = test(&package, manager, &members, &job);
    Some(Recipe {
        programs: &["node", "npm"],
        image: Some("node:lts"),
        tools: Vec::from_iter(package.tool(manager)),
        install: vec![install(folder, manager, &job)],
        installers: &MANAGERS,
        finish: build(&package, manager, &members, &job),
        has_tests: test.is_some(),
        test: Vec::from_iter(test),
        ..Recipe::default()
    })
}

impl Manager {
    fn run(self, script: &str) -> String {
        let program = match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::Yarn => "yarn",
            Self::Bun => "bun",
        };
        // `bun test` is Bun's own runner, whatever the script says.
        if script == "test" && self != Self::Bun {
            return format!("{program} test");
        }
        format!("{program} run {}", word(script))
    }
}

impl<'a> Package<'a> {
    fn read(folder: Folder<'a>) -> Option<Self> {
        let json = folder.json("package.json");
        folder.has("package.json").then_some(Self { folder, json })
    }

    /// Whether it has a script. `npm init` writes one that only says that there are no tests.
    fn has_script(&self, name: &str) -> bool {
        let script = self.json["scripts"][name].as_str();
        script.is_some_and(|script| !script.contains("no test specified"))
    }

    /// The package manager that it names, and that one's version.
    fn named_manager(&self) -> Option<(&str, &str)> {
        let text = self.json["packageManager"].as_str()?;
        let (_, [name, version]) = regex!(r"^(\w+)@([\w.-]+)").captures(text)?.extract();
        Some((name, version))
    }

    fn manager(&self) -> Manager {
        let has = |name| self.folder.has(name);
        match self.named_manager() {
            Some(("npm", _)) => Manager::Npm,
            Some(("pnpm", _)) => Manager::Pnpm,
            Some(("yarn", version)) if version.starts_with("1.") => Manager::YarnClassic,
            Some(("yarn", _)) => Manager::Yarn,
            Some(("bun", _)) => Manager::Bun,
            _ if has("pnpm-lock.yaml") || has("pnpm-workspace.yaml") => Manager::Pnpm,
            _ if has("yarn.lock") && has(".yarnrc.yml") => Manager::Yarn,
            _ if has("yarn.lock") => Manager::YarnClassic,
            _ if has("package-lock.json") => Manager::Npm,
            _ if has("bun.lock") || has("bun.lockb") || has("bunfig.toml") => Manager::Bun,
            _ => Manager::Npm,
        }
    }

    /// The line that installs `manager`, in the version that the project names or that wrote its lock file.
    fn tool(&self, manager: Manager) -> Option<String> {
        let version = self.named_manager().map(|(_, version)| version);
        let package = match manager {
            Manager::Npm => return None,
            Manager::Pnpm => {
                let lock = self.folder.text("pnpm-lock.yaml");
                let format = regex!(r"^lockfileVersion: '?(\d+)").captures(lock);
                let writer = match format.as_ref().map(|found| &found[1]) {
                    Some("5") => "7",
                    Some("6") => "8",
                    _ => "10",
                };
                format!("pnpm@{}", version.unwrap_or(writer))
            }
            Manager::Yarn if !self.folder.text(".yarnrc.yml").contains("yarnPath") => {
                format!("@yarnpkg/cli-dist@{}", version.unwrap_or("latest"))
            }
            // It hands over to the version that the repository holds.
            Manager::Yarn | Manager::YarnClassic => "yarn".into(),
            Manager::Bun => format!("bun@{}", version.unwrap_or("latest")),
        };
        Some(format!(
            "npm install --global --force --prefix ~/.tools {package}"
        ))
    }

    /// The packages of its workspace.
    fn members(&self) -> Vec<Self> {
        if self.json["workspaces"].is_null() && !self.folder.has("pnpm-workspace.yaml") {
            return Vec::new();
        }
        self.folder
            .members()
            .into_iter()
            .filter_map(Self::read)
            .collect()
    }

    /// Whether the file that others load of it is made by its `build` script.
    fn needs_building(&self) -> bool {
        let entries = format!("{} {}", self.json["main"], self.json["exports"]);
        let is_missing = |file: regex::Captures| !self.folder.has(&file[1]);
        let mut files = regex!(r#""([^"*]+\.[cm]?js)""#).captures_iter(&entries);
        let is_built_folder = |name| {
            let main = self.json["main"].as_str().unwrap_or_default();
            main.trim_start_matches("./").split('/').next() == Some(name)
                && !self.folder.has_folder(name)
        };
        files.any(is_missing) || ["dist", "lib", "build"].into_iter().any(is_built_folder)
    }

    fn depends_on(&self, other: &Self) -> bool {
        let name = other.json["name"].as_str().unwrap_or_default();
        let kinds = ["dependencies", "devDependencies", "peerDependencies"];
        kinds.iter().any(|kind| self.json[kind][name].is_string())
    }
}

/// The script or the command that a package manager is asked for.
fn script_of(line: &Line) -> Option<&str> {
    let mut words = line.after(&MANAGERS)?.iter().map(String::as_str);
    words.find(|word| !word.starts_with('-') && !["run", "run-script"].contains(word))
}

fn install(folder: Folder, manager: Manager, job: &[&Line]) -> String {
    let if_locked = |locks: &[&str], option| {
        if locks.iter().any(|name| folder.has(name)) {
            option
        } else {
            ""
        }
    };
    let (mut line, options): (String, &[&str]) = match manager {
        Manager::Npm => {
            let is_locked = folder.has("package-lock.json") || folder.has("npm-shrinkwrap.json");
            let verb = if is_locked {
                "ci"
            } else {
                "install --no-package-lock"
            };
            let line = format!("npm {verb} --no-audit --no-fund");
            (line, &["--legacy-peer-deps", "--force", "--ignore-scripts"])
        }
        Manager::Pnpm => {
            let frozen = if_locked(&["pnpm-lock.yaml"], " --frozen-lockfile");
            (format!("pnpm install{frozen}"), &["--ignore-scripts"])
        }
        Manager::YarnClassic => {
            let frozen = if_locked(&["yarn.lock"], " --frozen-lockfile");
            (
                format!("yarn install --ignore-engines{frozen}"),
                &["--ignore-scripts"],
            )
        }
        Manager::Yarn => ("yarn install --immutable".into(), &[]),
        Manager::Bun => {
            let frozen = if_locked(&["bun.lock", "bun.lockb"], " --frozen-lockfile");
            (format!("bun install{frozen}"), &["--ignore-scripts"])
        }
    };
    let installs =
        |it: &&&Line| matches!(script_of(it), Some("install" | "ci" | "i")) && !it.has("-g");
    for option in options {
        if job.iter().filter(installs).any(|it| it.has(option)) {
            line += &format!(" {option}");
        }
    }
    line
}

/// The lines that build what the tests load: those that CI runs first, or else what the manifests call for.
fn build(package: &Package, manager: Manager, members: &[Package], job: &[&Line]) -> Vec<String> {
    let before_tests = job.iter().filter_map(|line| script_of(line));
    let stated = before_tests
        .take_while(|name| !name.starts_with("test"))
        .filter(|name| regex!(r"^(build|compile|generate|codegen)\b").is_match(name))
        .filter(|name| package.has_script(name) && !name.contains("doc"));
    let stated = Vec::from_iter(stated.map(|name| manager.run(name)));
    if !stated.is_empty() {
        return stated;
    }

    let mut needed = Vec::from_iter(members.iter().filter(|member| {
        member.needs_building() && members.iter().any(|other| other.depends_on(member))
    }));
    let loads_own_build =
        job.is_empty() && package.needs_building() && !package.has_script("pretest");
    if package.has_script("build") && (loads_own_build || !needed.is_empty()) {
        return vec![manager.run("build")];
    }
    // Each is built after those that it depends on. A circle is broken anywhere.
    needed.retain(|member| member.has_script("build"));
    let mut lines = Vec::new();
    while !needed.is_empty() {
        let is_ready = |member: &&Package| !needed.iter().any(|other| member.depends_on(other));
        let member = needed.remove(needed.iter().position(is_ready).unwrap_or(0));
        let folder = &member.folder.prefix[package.folder.prefix.len()..];
        lines.push(in_folder(folder, &manager.run("build")));
    }
    lines
}

fn test(package: &Package, manager: Manager, members: &[Package], job: &[&Line]) -> Option<String> {
    let stated = job.iter().filter_map(|line| script_of(line));
    let mut scripts = ["test"]
        .into_iter()
        .chain(stated.filter(|name| name.contains("test")))
        .chain(["test:unit", "tests", "unit"]);
    if let Some(script) = scripts.find(|name| package.has_script(name)) {
        return Some(manager.run(script));
    }
    if members.iter().any(|member| member.has_script("test")) {
        let in_each = match manager {
            Manager::Npm | Manager::YarnClassic => "npm test --workspaces --if-present",
            Manager::Pnpm => "pnpm --recursive --no-bail test",
            Manager::Yarn => "yarn workspaces foreach --all run test",
            Manager::Bun => "bun run --filter '*' test",
        };
        return Some(in_each.into());
    }
    let has_files = package
        .folder
        .has_match(regex!(r"[._](test|spec)\.[jt]sx?$"));
    (manager == Manager::Bun && has_files).then(|| "bun test".into())
}
