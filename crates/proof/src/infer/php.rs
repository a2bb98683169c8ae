//! PHP, with Composer.

use regex::regex;

use super::{Folder, Recipe, Stated};

pub fn recipe(folder: Folder, _: &Stated) -> Option<Recipe> {
    if !folder.has("composer.json") {
        return None;
    }
    let manifest = folder.json("composer.json");
    let needs = |package: &str| manifest["require-dev"][package].is_string();
    let has_settings = folder.has_match(regex!(r"^phpunit(\.dist)?\.xml(\.dist)?$"));
    // PHPUnit stops where it is not told what to run.
    let tests = if has_settings { "" } else { " tests" };
    let test = if needs("pestphp/pest") {
        Some("composer exec -- pest --log-junit .phpunit-report.xml".into())
    } else if has_settings || needs("phpunit/phpunit") {
        Some(format!(
            "composer exec -- phpunit --log-junit .phpunit-report.xml{tests}"
        ))
    } else if !manifest["scripts"]["test"].is_null() {
        Some("composer test".into())
    } else {
        None
    };
    Some(Recipe {
        programs: &["composer"],
        install: vec!["composer install --no-interaction --no-progress".into()],
        installers: &["composer"],
        has_tests: test.is_some(),
        test: Vec::from_iter(test),
        test_report: Some("**/.phpunit-report.xml"),
        ..Recipe::default()
    })
}
