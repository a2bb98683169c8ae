//! Any project whose Makefile runs its tests.

use regex::regex;

use super::{Folder, Recipe, Stated};

pub fn recipe(folder: Folder, _: &Stated) -> Option<Recipe> {
    let makefile = [folder.text("GNUmakefile"), folder.text("Makefile")].join("\n");
    let rules = regex!(r"(?m)^([\w -]+)::?(?:[^=]|$)").captures_iter(&makefile);
    let targets = Vec::from_iter(rules.flat_map(|rule| rule.extract::<1>().1[0].split(' ')));
    let first_of =
        |names: &[&'static str]| names.iter().copied().find(|name| targets.contains(name));

    let mut install = Vec::new();
    let target = if folder.has("Makefile.am") {
        if !folder.has("configure") {
            install.push("autoreconf --install".into());
        }
        install.push("sh configure".into());
        "check"
    } else {
        let target = first_of(&["test", "tests", "check"])?;
        for step in [
            first_of(&["deps", "setup", "bootstrap"]),
            first_of(&["all", "build"]),
        ] {
            install.extend(step.map(|step| format!("make {step}")));
        }
        target
    };
    Some(Recipe {
        programs: &["make"],
        install,
        test: vec![format!("make -k {target}")],
        has_tests: true,
        ..Recipe::default()
    })
}
