//! Set-up and a suite for a repository that names none. Each ecosystem has a module, which reads one folder.

mod cargo;
mod cmake;
mod folder;
mod go;
mod jvm;
mod make;
mod node;
mod php;
mod pins;
mod python;
mod recipe;
mod ruby;
mod script;
mod stated;
#[cfg(test)]
mod tests;

use anyhow::Result;
use pullwright_git::Git;
use pullwright_protocol::{Oid, Pin, RepoConfig};

pub use self::folder::is_manifest;
use self::{
    folder::{Folder, Tree},
    recipe::Recipe,
    stated::Stated,
};

/// The most projects in sub-folders that are set up.
const MAX_PROJECTS: usize = 8;

/// Reads what one ecosystem's files in a folder ask for. `None` where it has none.
type Ecosystem = fn(Folder, &Stated) -> Option<Recipe>;

/// The first with tests picks the image. Node is last, since many projects in other languages have a package.json.
const LANGUAGES: [Ecosystem; 8] = [
    cargo::recipe,
    go::recipe,
    jvm::maven,
    jvm::gradle,
    ruby::recipe,
    php::recipe,
    python::recipe,
    node::recipe,
];

/// These often wrap one of the above, so the first of them counts only where none of those has tests.
const BUILD_TOOLS: [Ecosystem; 3] = [cmake::recipe, make::recipe, script::recipe];

/// What a repository's files suggest.
#[derive(Default)]
pub struct Inferred {
    /// Only `setup`, `test`, `test_report` and `image` are filled in.
    pub config: RepoConfig,
    pub pins: Vec<Pin>,
    /// The programs that a sandbox must have for these commands.
    pub programs: Vec<&'static str>,
}

/// Reads the repository at `commit`, whose files are `paths`.
pub async fn infer(git: &Git, commit: &Oid, paths: &[String]) -> Result<Inferred> {
    Ok(from_tree(&Tree::read(git, commit, paths).await?))
}

fn from_tree(tree: &Tree) -> Inferred {
    let stated = Stated::read(tree.top());
    let projects = projects(tree, &stated);
    let mut folders = vec![tree.top()];
    folders.extend(projects.iter().map(|(folder, _)| *folder));
    let pins = pins::read(&folders);

    let recipes = || projects.iter().map(|(_, recipe)| recipe);
    let official_image = recipes().find_map(|recipe| recipe.image);
    let config = RepoConfig {
        setup: script_of(setup(&projects, &stated)),
        test: script_of(
            projects
                .iter()
                .flat_map(|(folder, recipe)| folder.inside(&recipe.test)),
        ),
        test_report: recipes().find_map(|recipe| recipe.test_report.map(String::from)),
        image: stated
            .image
            .or(official_image.map(|image| pins::tagged(image, &pins))),
        ..RepoConfig::default()
    };
    let mut programs = Vec::from_iter(recipes().flat_map(|recipe| recipe.programs).copied());
    programs.sort();
    programs.dedup();
    Inferred {
        config,
        pins,
        programs,
    }
}

/// The projects at the top. Where none of those has tests, the outermost ones in sub-folders that have.
fn projects<'a>(tree: &'a Tree, stated: &Stated) -> Vec<(Folder<'a>, Recipe)> {
    let top = tree.top();
    let mut found = with_tests(top, stated, &LANGUAGES);
    // A Makefile at the top may only call the projects below it. A CMakeLists.txt is a project.
    if found.is_empty() {
        found = with_tests(top, stated, &[cmake::recipe]);
    }
    if found.is_empty() {
        for folder in tree.project_folders() {
            if found.len() < MAX_PROJECTS && !found.iter().any(|(outer, _)| outer.holds(folder)) {
                found.extend(with_tests(folder, stated, &LANGUAGES));
            }
        }
    }
    if !found.is_empty() {
        return found;
    }
    let mut folders = [top].into_iter().chain(tree.project_folders());
    let build_tool =
        folders.find_map(|folder| with_tests(folder, stated, &BUILD_TOOLS).into_iter().next());
    // Its tests may need what a package manager installs. With no tests at all, the first may be the model's.
    let folder = build_tool.as_ref().map_or(top, |(folder, _)| *folder);
    for mut recipe in LANGUAGES.iter().filter_map(|read| read(folder, stated)) {
        if build_tool.is_some() {
            recipe.test.clear();
        }
        found.push((folder, recipe));
    }
    found.extend(build_tool);
    found
}

fn with_tests<'a>(
    folder: Folder<'a>,
    stated: &Stated,
    ecosystems: &[Ecosystem],
) -> Vec<(Folder<'a>, Recipe)> {
    let recipes = ecosystems.iter().filter_map(|read| read(folder, stated));
    recipes
        .filter(|recipe| recipe.has_tests)
        .map(|recipe| (folder, recipe))
        .collect()
}

/// The lines of set-up. The repository's own steps for an agent take the place of what they install.
fn setup(projects: &[(Folder, Recipe)], stated: &Stated) -> Vec<String> {
    let mut lines = Vec::new();
    for tool in projects.iter().flat_map(|(_, recipe)| &recipe.tools) {
        if !lines.contains(tool) {
            lines.push(tool.clone());
        }
    }
    for (folder, recipe) in projects {
        if !stated.installs_for_agent(*folder, recipe.installers) {
            lines.extend(folder.inside(&recipe.install));
        }
    }
    lines.extend(stated.preparation(!projects.is_empty()));
    for (folder, recipe) in projects {
        for line in folder.inside(&recipe.finish) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines
}

fn script_of(lines: impl IntoIterator<Item = String>) -> Option<String> {
    let script = Vec::from_iter(lines).join("\n");
    (!script.is_empty()).then_some(script)
}
