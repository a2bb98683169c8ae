//! What a repository says of itself: in its CI workflows, its steps for Copilot, and its dev container.

use regex::regex;
use serde_json::Value;

use super::folder::{Folder, in_folder, strings};
use crate::words::quoted;

const COPILOT: &str = "copilot-setup-steps";
/// How long a step may take that set-up can do without.
const OPTIONAL_SECONDS: u32 = 300;
const MAX_WORKFLOW_BYTES: usize = 256 << 10;
/// This counts what aliases repeat, too.
const MAX_WORKFLOW_NODES: usize = 20_000;

/// The commands that a repository has written down for itself.
#[derive(Default)]
pub struct Stated {
    /// Those of its workflows that run on Linux, the likeliest to be its tests first.
    jobs: Vec<Vec<Line>>,
    /// The steps that it has written for a coding agent.
    for_agent: Vec<Step>,
    /// What its dev container runs once it is made.
    for_container: Vec<Step>,
    /// Its dev container's image.
    pub image: Option<String>,
}

/// A script, and the folder that it starts in.
struct Step {
    prefix: String,
    script: String,
}

/// One simple command of a script.
pub struct Line {
    prefix: String,
    /// A value that only CI knows stands as `$CI`.
    pub words: Vec<String>,
}

impl Line {
    /// Splits `script`, which starts in the folder `prefix`, into its commands.
    pub fn all(prefix: &str, script: &str) -> Vec<Self> {
        let script = script.replace("\\\n", " ");
        let script = regex!(r"\$\{\{.*?\}\}").replace_all(&script, "$$CI");
        let mut prefix = prefix.to_owned();
        let mut lines = Vec::new();
        for command in regex!(r"\n|&&|\|\||;( *(then|do|else|fi|done)\b)?").split(&script) {
            let mut words = shlex::split(command).unwrap_or_default();
            let redirection = words
                .iter()
                .position(|it| regex!(r"^(\||\d?>)").is_match(it));
            words.truncate(redirection.unwrap_or(words.len()));
            match &words[..] {
                [] => {}
                [cd, folder] if cd == "cd" => prefix = enter(&prefix, folder),
                _ => lines.push(Self {
                    prefix: prefix.clone(),
                    words,
                }),
            }
        }
        lines
    }

    /// The words after the first that is one of `programs`.
    pub fn after(&self, programs: &[&str]) -> Option<&[String]> {
        let is_wanted = |word: &String| programs.contains(&word.as_str());
        let index = self.words.iter().position(is_wanted)?;
        Some(&self.words[index + 1..])
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|it| it == word)
    }

    /// Whether it can be run as it stands.
    pub fn is_literal(&self) -> bool {
        !self.words.iter().any(|word| word.contains(['$', '{', '`']))
    }
}

/// The prefix of `folder`, seen from `prefix`.
fn enter(prefix: &str, folder: &str) -> String {
    let mut parts = Vec::new();
    for part in prefix.split('/').chain(folder.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.iter().map(|part| format!("{part}/")).collect()
}

impl Stated {
    pub fn read(top: Folder) -> Self {
        let mut stated = Self::default();
        let mut jobs = Vec::new();
        for path in top.names_under(".github/workflows/") {
            let workflow = yaml(top.text(path));
            for (name, job) in workflow["jobs"].as_object().into_iter().flatten() {
                let steps = steps(&workflow, job);
                if path.contains(COPILOT) {
                    stated.for_agent.extend(steps);
                } else if is_like_a_sandbox(job) {
                    let lines = Vec::from_iter(steps.iter().flat_map(Step::lines));
                    jobs.push((rank(path, name), lines));
                }
            }
        }
        jobs.sort_by_key(|(rank, _)| *rank);
        stated.jobs = jobs.into_iter().map(|(_, lines)| lines).collect();
        stated.for_agent.retain(Step::can_run_here);
        stated.read_container(top);
        stated
    }

    fn read_container(&mut self, top: Folder) {
        let paths = [".devcontainer/devcontainer.json", ".devcontainer.json"];
        let Some(path) = paths.into_iter().find(|path| top.has(path)) else {
            return;
        };
        let container = json_with_comments(top.text(path));
        // A bare image gets its toolchains from features, or from a script that needs root.
        let has_features = container["features"]
            .as_object()
            .is_some_and(|it| !it.is_empty());
        let is_bare = |image: &&str| {
            has_features || regex!(r"/base\b|^(ubuntu|debian|alpine)\b").is_match(image)
        };
        self.image = container["image"]
            .as_str()
            .filter(|it| !is_bare(it))
            .map(String::from);
        for key in [
            "onCreateCommand",
            "updateContentCommand",
            "postCreateCommand",
        ] {
            let commands = match &container[key] {
                Value::Object(named) => named.values().collect(),
                command => vec![command],
            };
            for command in commands {
                let script = match command {
                    Value::String(script) => script.clone(),
                    words => shlex::try_join(strings(words)).unwrap_or_default(),
                };
                let prefix = String::new();
                self.for_container.push(Step { prefix, script });
            }
        }
        self.for_container.retain(Step::can_run_here);
    }

    /// The lines that run in `folder`, of the first job that has one which `runs_tests`.
    pub fn job(&self, folder: Folder, runs_tests: impl Fn(&Line) -> bool) -> Vec<&Line> {
        let in_folder = |job| -> Vec<&Line> {
            <[Line]>::iter(job)
                .filter(|line| line.prefix == folder.prefix)
                .collect()
        };
        let mut jobs = self.jobs.iter().map(|job| in_folder(job));
        jobs.find(|lines| lines.iter().any(|line| runs_tests(line)))
            .unwrap_or_default()
    }

    /// Whether the steps for an agent install the dependencies of `folder`, with one of `installers`.
    pub fn installs_for_agent(&self, folder: Folder, installers: &[&str]) -> bool {
        let installs = |line: Line| {
            let is_global = line.has("-g") || line.has("--global") || line.has("tool");
            line.prefix == folder.prefix
                && line.after(installers).is_some()
                && !is_global
                && is_install(&line)
        };
        self.for_agent.iter().flat_map(Step::lines).any(installs)
    }

    /// Its own lines of set-up. Beside a known project, one that installs nothing may fail: it may need a
    /// program that an action brings, or be meant for an editor.
    pub fn preparation(&self, has_project: bool) -> Vec<String> {
        let is_for_agent = !self.for_agent.is_empty();
        let steps = if is_for_agent {
            &self.for_agent
        } else {
            &self.for_container
        };
        let mut lines = Vec::new();
        for step in steps {
            let installs = Vec::from_iter(step.lines().iter().map(is_install));
            if !has_project || is_for_agent && installs.contains(&true) {
                lines.push(step.as_line());
            } else if installs.contains(&false) {
                let limited = format!(
                    "timeout {OPTIONAL_SECONDS} bash -ec {}",
                    quoted(step.script.trim())
                );
                lines.push(format!("{} || true", in_folder(&step.prefix, &limited)));
            }
        }
        lines
    }

    pub fn has_steps_for_agent(&self) -> bool {
        !self.for_agent.is_empty()
    }
}

/// Whether a line installs a project's own dependencies, as against a named package.
fn is_install(line: &Line) -> bool {
    let install = regex!(
        r"(?x) \bsync\b | \s(ci|i|install)(\s+-\S+)*$ | ^yarn(\s+-\S+)*$
             | \binstall\s(.*\s)?(-r|-e|--group|--with|\.)"
    );
    let installers = [
        "npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "poetry", "pdm", "pipenv", "bundle",
        "composer",
    ];
    line.after(&installers).is_some() && install.is_match(&line.words.join(" "))
}

impl Step {
    fn lines(&self) -> Vec<Line> {
        Line::all(&self.prefix, &self.script)
    }

    /// Whether it ends, and does without root and GitHub's runner.
    fn can_run_here(&self) -> bool {
        let needs_more = regex!(
            r"\$\{\{|\$\{?(GITHUB|RUNNER)_|\$\{(container|local)|\b(sudo|apt|apt-get|docker|rustup|nvm|corepack|pre-commit|with-deps)\b"
        );
        let never_ends =
            regex!(r"\b(npm|pnpm|yarn|bun)( run)? (start|dev|serve|watch)\b|runserver");
        let is_unfit = needs_more.is_match(&self.script) || never_ends.is_match(&self.script);
        !self.script.trim().is_empty() && !is_unfit && !self.prefix.contains('$')
    }

    /// The script in a shell of its own, as CI would run it.
    fn as_line(&self) -> String {
        let script = self.script.trim();
        if script.contains(['\n', '#', ';', '&']) || script.starts_with("cd ") {
            let shell = format!("bash -ec {}", quoted(script));
            in_folder(&self.prefix, &shell)
        } else {
            in_folder(&self.prefix, script)
        }
    }
}

/// JSON as editors allow it: with comments, and with a comma after the last item.
fn json_with_comments(text: &str) -> Value {
    let text = regex!(r#"("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/"#).replace_all(text, "$1");
    let text = regex!(r#"("(?:[^"\\]|\\.)*")|,(\s*[}\]])"#).replace_all(&text, "$1$2");
    serde_json::from_str(&text).unwrap_or_default()
}

fn yaml(text: &str) -> Value {
    if text.len() > MAX_WORKFLOW_BYTES {
        return Value::Null;
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_nodes: MAX_WORKFLOW_NODES },
    };
    serde_saphyr::from_str_with_options(text, options).unwrap_or_default()
}

/// Whether a job runs on Linux, with no nightly toolchain.
fn is_like_a_sandbox(job: &Value) -> bool {
    let is_elsewhere = regex!(r"(?i)windows|macos").is_match(&job["runs-on"].to_string());
    let is_nightly =
        regex!(r#"(@|"toolchain":"|rustup default )nightly"#).is_match(&job["steps"].to_string());
    !is_elsewhere && !is_nightly
}

/// The scripts of a job, less those for other systems.
fn steps(workflow: &Value, job: &Value) -> Vec<Step> {
    let mut found = Vec::new();
    for step in job["steps"].as_array().into_iter().flatten() {
        let Some(script) = step["run"].as_str() else {
            continue;
        };
        let elsewhere = regex!(r"(?i)(==|startsWith\(\S+,|contains\(\S+,) *'(windows|macos)");
        if elsewhere.is_match(step["if"].as_str().unwrap_or_default()) {
            continue;
        }
        let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
        let folder = places
            .iter()
            .find_map(|it| it["working-directory"].as_str());
        found.push(Step {
            prefix: enter(
                "",
                folder
                    .unwrap_or_default()
                    .trim_start_matches("${{ github.workspace }}"),
            ),
            script: script.into(),
        });
    }
    found
}

/// How unlikely a job is to be the one that runs the usual tests.
fn rank(path: &str, job: &str) -> (bool, bool) {
    let special = regex!(
        r"(?i)release|publish|deploy|doc|lint|bench|fuzz|nightly|e2e|integration|browser|downstream|miri|wasm|msrv|min"
    );
    let is_special = special.is_match(path) || special.is_match(job);
    (is_special, !job.contains("test"))
}
