//! Shell commands that repeat a proof in a checkout of the change.

use anyhow::Result;
use pullwright_protocol::RepoConfig;
use pullwright_sandbox::BASE_ENV;

use crate::{Project, setup::quoted, split::Split};

/// The recipe for `command`. It takes the fix back too, if there is one.
pub async fn recipe(
    project: &Project,
    split: &Split,
    command: &str,
    has_fix: bool,
) -> Result<String> {
    let setup = project.config.setup_command();
    let makes_venv = |setup: &str| {
        [".venv", "uv sync", "poetry"]
            .iter()
            .any(|it| setup.contains(it))
    };
    let mut lines = variables(project).await?;
    lines.extend(setup.map(step));
    if setup.is_some_and(makes_venv) {
        lines.push("source .venv/bin/activate".into());
    }
    for service in project.config.services.iter().flatten() {
        lines.push(format!("({}) &", service.run));
    }
    lines.push(format!("# After\n{}", step(command)));
    if has_fix {
        lines.push(format!(
            "# Before: the fix undone, the tests kept\n{}",
            undo(project, split)
        ));
        lines.extend(setup.map(step));
        lines.push(step(command));
    }
    Ok(lines.join("\n"))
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
            settings.push(quoted(&format!("{name}={value}")));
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
