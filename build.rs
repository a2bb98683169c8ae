//! A release binary embeds the page, so that is built first. A debug binary reads `web/dist` as it runs.

use std::{env, io::ErrorKind, path::Path, process::Command};

fn main() {
    if env::var("PROFILE").as_deref() != Ok("release") {
        return println!("cargo::rerun-if-changed=build.rs");
    }
    for source in ["src", "index.html", "package-lock.json", "vite.config.ts"] {
        println!("cargo::rerun-if-changed=web/{source}");
    }
    let install = ["ci", "--omit=dev", "--no-audit", "--no-fund"];
    let steps = [(!Path::new("web/node_modules").exists()).then_some(&install[..]), Some(&["run", "build"])];
    for args in steps.into_iter().flatten() {
        match Command::new("npm").args(args).current_dir("web").status() {
            Ok(status) if status.success() => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return println!(
                    "cargo::warning=npm is missing, so there will be no web page. Install Node.js 20."
                );
            }
            failure => return println!("cargo::error=`npm {}` failed in web/: {failure:?}", args.join(" ")),
        }
    }
}
