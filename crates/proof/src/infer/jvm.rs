//! Java and its kin, with Maven or Gradle. Set-up compiles the tests, which fetches all that they need.

use regex::regex;

use super::{Folder, Recipe, Stated};

pub fn maven(folder: Folder, _: &Stated) -> Option<Recipe> {
    if !folder.has("pom.xml") {
        return None;
    }
    let has_wrapper = folder.has("mvnw") && folder.has_folder(".mvn/wrapper");
    let maven = if has_wrapper { "sh mvnw" } else { "mvn" };
    Some(Recipe {
        programs: if has_wrapper { &["java"] } else { &["mvn"] },
        image: Some("maven:3"),
        install: vec![format!("{maven} -B -q -DskipTests test")],
        test: vec![format!("{maven} -B -ntp --fail-at-end test")],
        has_tests: has_tests(folder),
        test_report: Some("**/surefire-reports/TEST-*.xml"),
        ..Recipe::default()
    })
}

pub fn gradle(folder: Folder, _: &Stated) -> Option<Recipe> {
    let scripts = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    if folder.has("pom.xml") || !scripts.iter().any(|name| folder.has(name)) {
        return None;
    }
    let has_wrapper = folder.has("gradlew") && folder.has("gradle/wrapper/gradle-wrapper.jar");
    let gradle = if has_wrapper {
        "bash gradlew"
    } else {
        "gradle"
    };
    Some(Recipe {
        programs: if has_wrapper { &["java"] } else { &["gradle"] },
        image: Some("gradle:jdk21"),
        install: vec![format!("{gradle} --no-daemon -q testClasses")],
        // Without `cleanTest`, Gradle skips tests that it has seen pass.
        test: vec![format!("{gradle} --no-daemon --continue cleanTest test")],
        has_tests: has_tests(folder),
        test_report: Some("**/test-results/**/TEST-*.xml"),
        ..Recipe::default()
    })
}

fn has_tests(folder: Folder) -> bool {
    folder.has_match(regex!(r"(?i)test.*\.(java|kt|groovy|scala)$"))
}
