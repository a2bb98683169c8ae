//! A release binary embeds the page, so that is built first. A debug binary reads `web/dist` as it
//! runs.

use std::{env, error::Error, fs, io, path::Path, process::Command};

/// The files and folders in `web` that the page is built from.
const SOURCES: [&str; 6] = [
    "src",
    "index.html",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    "vite.config.ts",
];
/// The major and minor version of the oldest Node.js that can build the page.
const OLDEST_NODE: [u32; 2] = [20, 19];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("PROFILE")? != "release" {
        println!("cargo::rustc-env=PAGE_FOLDER=web/dist");
        return Ok(());
    }
    // In a copy, because the source's folder may be read-only, or shared with other builds.
    let web = Path::new(&env::var("OUT_DIR")?).join("web");
    println!("cargo::rustc-env=PAGE_FOLDER={}/dist", web.display());
    let _ = fs::remove_dir_all(&web);

    if !has_node_and_npm() {
        warn_of_missing_node();
        return Ok(());
    }

    fs::create_dir(&web)?;
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
        copy(&Path::new("web").join(source), &web.join(source))?;
    }
    npm(
        &web,
        &[
            "ci",
            "--omit=dev",
            "--prefer-offline",
            "--no-audit",
            "--no-fund",
        ],
    )?;
    npm(&web, &["run", "build"])
}

fn has_node_and_npm() -> bool {
    version("npm").is_some() && version("node").is_some_and(|found| found >= OLDEST_NODE.into())
}

/// Says that the page is left out, and asks Cargo to try again once Node.js is installed.
fn warn_of_missing_node() {
    println!(
        "cargo::warning=Everything will work but the web page, which needs npm and Node.js 20.19 \
         or later. Install them, then build again; `cargo install` needs --force for that."
    );
    // Installing Node.js changes either PATH or one of its folders.
    println!("cargo::rerun-if-env-changed=PATH");
    let path = env::var_os("PATH").unwrap_or_default();
    for folder in env::split_paths(&path) {
        if folder.is_absolute() && folder.is_dir() {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
    }
}

/// A program's major and minor version, or `None` if it does not run.
fn version(program: &str) -> Option<Vec<u32>> {
    let output = Command::new(program).arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    text.trim_start_matches('v')
        .split('.')
        .take(2)
        .map(|number| number.parse().ok())
        .collect()
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let status = Command::new("npm")
        .args(arguments)
        .current_dir(folder)
        .status()?;
    if !status.success() {
        let arguments = arguments.join(" ");
        return Err(format!("`npm {arguments}` failed for the web page").into());
    }
    Ok(())
}

/// Copies a file or a folder without its permissions, so that a copy of a read-only file can be
/// replaced.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        let content = fs::read(from)?;
        return fs::write(to, content);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
