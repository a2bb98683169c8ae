//! C and C++, with CMake. The suite builds, so that each side is compiled from its own source.

use regex::regex;

use super::{Folder, Recipe, Stated};

pub fn recipe(folder: Folder, _: &Stated) -> Option<Recipe> {
    if !folder.has("CMakeLists.txt") {
        return None;
    }
    let lists = folder.text("CMakeLists.txt");
    let build = if folder.has_folder("build") {
        "cmake-build"
    } else {
        "build"
    };
    let mut configure = format!("cmake -S . -B {build}");
    for option in regex!(r"(?i)option\s*\(\s*(\w+)").captures_iter(lists) {
        let name = &option[1];
        if turns_tests_on(name) {
            configure += &format!(" -D{name}=ON");
        }
    }
    let declares_tests =
        regex!(r"(?i)enable_testing|include\s*\(\s*CTest|add_test\b|_discover_tests");
    let all_lists = [
        lists,
        folder.text("test/CMakeLists.txt"),
        folder.text("tests/CMakeLists.txt"),
    ];
    Some(Recipe {
        programs: &["cmake"],
        install: vec![configure],
        test: vec![
            format!("cmake --build {build} --parallel $(nproc)"),
            format!("ctest --test-dir {build} --output-on-failure"),
        ],
        has_tests: all_lists.iter().any(|text| declares_tests.is_match(text)),
        ..Recipe::default()
    })
}

/// Whether an option is the switch for the ordinary tests, as `ZIP_BUILD_TESTS` is and `ZIP_FUZZ_TESTS` is not.
fn turns_tests_on(name: &str) -> bool {
    let switch = regex!(r"(?i)^((\w+_)?(build|enable|with)_?(unit_?)?|[a-z0-9]+_)test(s|ing)?$");
    let other = regex!(r"(?i)(^|_)(no|disable|skip|install|fuzz|perf|cuda|slow)_");
    switch.is_match(name) && !other.is_match(name)
}
