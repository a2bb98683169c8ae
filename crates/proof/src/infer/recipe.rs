//! What one project needs.

/// The commands for one ecosystem's project in one folder.
#[derive(Default)]
pub struct Recipe {
    /// What the sandbox must have.
    pub programs: &'static [&'static str],
    /// Docker's official image that has them.
    pub image: Option<&'static str>,
    /// Lines that bring the package manager. They run at the top, once for all projects.
    pub tools: Vec<String>,
    /// Lines that install the dependencies.
    pub install: Vec<String>,
    /// The programs by which the repository's own steps would install them.
    pub installers: &'static [&'static str],
    /// What comes after that, such as a build that the tests load.
    pub finish: Vec<String>,
    pub test: Vec<String>,
    /// Whether `test` is likely to find any.
    pub has_tests: bool,
    /// A glob for its JUnit files.
    pub test_report: Option<&'static str>,
}
