//! Ruby, with Bundler.

use regex::regex;

use super::{Folder, Recipe, Stated};

/// Loads every test file, for a project with no Rake task for that.
const LOAD_TESTS: &str = r#"ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |file| require "./#{file}" }'"#;

pub fn recipe(folder: Folder, _: &Stated) -> Option<Recipe> {
    if !folder.has("Gemfile") {
        return None;
    }
    let has_specs = folder.has_match(regex!(r"^spec/.*_spec\.rb$"));
    let has_tests = folder.has_match(regex!(r"^test/.*\.rb$"));
    let has_task = regex!(r#"TestTask|task[ (]*:?["']?test\b"#).is_match(folder.text("Rakefile"));
    let runner = if folder.has(".rspec") || has_specs && !has_task {
        "rspec"
    } else if folder.has("bin/rails") {
        "rails test"
    } else if has_task {
        "rake test"
    } else {
        LOAD_TESTS
    };
    let has_tests = has_specs || has_tests;
    Some(Recipe {
        programs: &["bundle"],
        image: Some("ruby:3"),
        install: vec!["bundle install --quiet".into()],
        installers: &["bundle"],
        test: Vec::from_iter(has_tests.then(|| format!("bundle exec {runner}"))),
        has_tests,
        ..Recipe::default()
    })
}
