//! Shell commands that repeat a proof in a checkout of the change.

use anyhow::Result;
use pullwright_protocol::RepoConfig;
use pullwright_sandbox::BASE_ENV;

use crate::{Project, setup::assignment, split::Split, words::quoted};

/// The recipe for `command`. It takes the fix back too, if there is one.
pub async fn recipe(
    project: &Project,
    split: &Split,
    command: &str,
    has_fix: bool,
) -> Result<String> {
    let mut lines = preparation(project).await?;
    lines.push(format!("# After\n{}", step(command)));
    if has_fix {
        lines.push(format!(
            "# Before: the fix undone, the tests kept\n{}",
            undo(project, split)
        ));
        lines.extend(setup_steps(project));
        lines.push(step(command));
    }
    Ok(lines.join("\n"))
}

/// The recipe for the project's suite alone, if it has one.
pub async fn suite_recipe(project: &Project) -> Result<Option<String>> {
    let Some(command) = project.config.suite_command() else {
        return Ok(None);
    };
    let mut lines = preparation(project).await?;
    lines.push(step(command));
    Ok(Some(lines.join("\n")))
}

/// The lines that make a checkout ready for its tests.
async fn preparation(project: &Project) -> Result<Vec<String>> {
    let mut lines = variables(project).await?;
    let setup = setup_steps(project);
    let mentions = |words: &[&str]| {
        setup
            .iter()
            .any(|step| words.iter().any(|it| step.contains(it)))
    };
    if mentions(&[".venv", "uv sync", "poetry", ".tools"]) {
        lines.push(r#"export PATH="$PWD/.venv/bin:$HOME/.tools/bin:$PATH""#.into());
    }
    lines.extend(setup);
    for service in project.config.services.iter().flatten() {
        lines.push(format!("({}) &", service.run));
    }
    Ok(lines)
}

fn setup_steps(project: &Project) -> Vec<String> {
    let supplied = project.supplied.as_ref().map(|it| it.command.as_str());
    let commands = [project.config.setup_command(), supplied];
    commands.into_iter().flatten().map(step).collect()
}

/// Sets the sandbox's variables. Those of the operator's may be secret, so they are only named.
async fn variables(project: &Project) -> Result<Vec<String>> {
    let files = project
        .custody
        .files(&project.commit, &[RepoConfig::FILE])
        .await?;
    let committed = files
        .get(RepoConfig::FILE)
        .and_then(|file| RepoConfig::read(file).ok()?.env);
    let committed = committed.unwrap_or_default();

    let mut settings = Vec::from_iter(BASE_ENV.map(|(name, value)| format!("{name}={value}")));
    let mut private = Vec::from_iter(project.sandboxes.policy.env.keys().map(String::as_str));
    for (name, value) in project.config.env.iter().flatten() {
        if committed.get(name) == Some(value) {
            settings.push(assignment(name, value));
        } else {
            private.push(name);
        }
    }
    let mut lines = vec![format!("export {}", settings.join(" "))];
    if !private.is_empty() {
        lines.push(format!(
            "# Also set: {}",
            private.join(" ").replace('\n', " ")
        ));
    }
    Ok(lines)
}

/// `command` in a subshell that fails as the proof's does.
fn step(command: &str) -> String {
    let command = command.trim();
    if command.contains(['\n', ';', '|', '#']) {
        format!("(set -eo pipefail\n{command}\n)")
    } else if command.starts_with('(') {
        format!("( {command} )")
    } else {
        format!("({command})")
    }
}

fn undo(project: &Project, split: &Split) -> String {
    let paths = String::from_iter(
        split
            .fix_files
            .iter()
            .map(|path| format!(" {}", quoted(path))),
    );
    let mut undo = format!(
        "git restore --source={} --staged --worktree --{paths}",
        project.commit
    );
    if !split.inner_tests.is_empty() {
        // Every line of a diff starts with a sign, so none can end the document.
        undo += &format!("\ngit apply <<'TESTS'\n{}TESTS", split.inner_tests);
    }
    undo
}
