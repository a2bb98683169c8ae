//! Go, with modules.

use regex::regex;

use super::{Folder, Recipe, Stated};

pub fn recipe(folder: Folder, _: &Stated) -> Option<Recipe> {
    // In a workspace, `./...` stops at the edge of a module.
    let used =
        regex!(r"(?m)^(?:use)?\s*(\.[\w./-]*)\s*(?://.*)?$").captures_iter(folder.text("go.work"));
    let mut packages =
        Vec::from_iter(used.map(|found| format!("{}/...", found[1].trim_end_matches('/'))));
    if packages.is_empty() && folder.has("go.mod") {
        packages.push("./...".into());
    }
    if packages.is_empty() {
        return None;
    }
    let packages = packages.join(" ");
    Some(Recipe {
        programs: &["go"],
        image: Some("golang:1"),
        install: vec!["go mod download".into()],
        // This fills the build cache, and runs no test. What does not compile is for the tests to report.
        finish: vec![format!("go test -exec true {packages} || true")],
        test: vec![format!("go test {packages}")],
        has_tests: folder.has_match(regex!(r"_test\.go$")),
        ..Recipe::default()
    })
}
