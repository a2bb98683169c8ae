//! A release binary embeds the page, so that is built first. A debug binary reads `web/dist` as it runs.

use std::{env, error::Error, fs, io, path::Path, process::Command};

const SOURCES: [&str; 6] = [
    "src",
    "index.html",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    "vite.config.ts",
];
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

    if version("npm").is_none() || version("node").is_none_or(|found| found < OLDEST_NODE.into()) {
        println!(
            "cargo::warning=Everything will work but the web page, which needs npm and Node.js 20.19 or later. \
             Install them, then build again; `cargo install` needs --force for that."
        );
        // Either of these changes when Node.js is installed.
        println!("cargo::rerun-if-env-changed=PATH");
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            if folder.is_absolute() && folder.is_dir() {
                println!("cargo::rerun-if-changed={}", folder.display());
            }
        }
        return Ok(());
    }

    fs::create_dir(&web)?;
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
        copy(&Path::new("web").join(source), &web.join(source))?;
    }
    npm(&web, "ci --omit=dev --prefer-offline --no-audit --no-fund")?;
    npm(&web, "run build")
}

fn version(program: &str) -> Option<Vec<u32>> {
    let said =
        String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    said.trim_start_matches('v')
        .split('.')
        .take(2)
        .map(|number| number.parse().ok())
        .collect()
}

fn npm(folder: &Path, arguments: &str) -> Result<(), Box<dyn Error>> {
    let status = Command::new("npm")
        .args(arguments.split(' '))
        .current_dir(folder)
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("`npm {arguments}` failed for the web page").into())
    }
}

/// The content alone, so that a copy of a read-only file can be replaced.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}
