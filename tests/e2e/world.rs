//! A person's machine: an empty home, a repository, and the services that it talks to.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use fake_github::{FakeGitHub, Issue, Repo};
use fake_model::{FakeModel, Turn, call};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

/// The benchmarks name a release build.
pub fn binary() -> String {
    std::env::var("PULLWRIGHT_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_pullwright").into())
}

pub const PROVIDERS: [&str; 3] = ["anthropic", "openai", "openai-compatible"];

pub struct World {
    pub model: FakeModel,
    pub github: FakeGitHub,
    pub env: BTreeMap<String, String>,
    /// The name of its database there. Without one, it has SQLite.
    pub postgres: Option<String>,
    folder: TempDir,
}

impl World {
    /// The current folder is a repository on `trunk`, with one commit.
    pub async fn new() -> Self {
        let world = Self::empty().await;
        world.git(&["init", "--initial-branch=trunk"]);
        world.commit(&[("port.txt", "0\n")]);
        world
    }

    pub async fn empty() -> Self {
        let (model, github) = (FakeModel::start().await, FakeGitHub::start().await);
        let mut world = Self {
            model,
            github,
            env: BTreeMap::new(),
            postgres: None,
            folder: TempDir::new().unwrap(),
        };
        world.write(
            "../home/.gitconfig",
            "[user]\nname = Maintainer\nemail = maintainer@example.com\n",
        );
        world.set("PATH", "/usr/local/bin:/usr/bin:/bin");
        world.set(
            "HOME",
            world.path("../home").canonicalize().unwrap().display(),
        );
        world.set("GIT_CONFIG_NOSYSTEM", "1");
        // Reading the system's bundle triples each start of Node. Only the benchmarks keep that cost.
        if cfg!(debug_assertions) {
            world.trust_one_certificate();
        }
        world
            .env
            .extend(std::env::vars().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
        world.set("ANTHROPIC_API_KEY", fake_model::KEY);
        world.set("ANTHROPIC_BASE_URL", world.model.url());
        world.set("OPENAI_API_KEY", fake_model::KEY);
        world.set("OPENAI_BASE_URL", world.model.url() + "/v1");
        world.set("GITHUB_TOKEN", fake_github::TOKEN);
        world.set("GITHUB_SERVER_URL", world.github.url());
        if std::env::var("PULLWRIGHT_TEST_DATABASE").is_ok_and(|kind| kind == "postgres") {
            world.use_postgres().await;
        }
        world
    }

    fn trust_one_certificate(&mut self) {
        let system = fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
        let first = system.split_inclusive("-----END CERTIFICATE-----").next();
        self.write("../trusted.pem", first.unwrap());
        self.set("SSL_CERT_FILE", self.path("../trusted.pem").display());
    }

    pub async fn with_provider(provider: &str) -> Self {
        let mut world = Self::new().await;
        world.set("PROVIDER", provider);
        if provider == "openai-compatible" {
            world.set("PULLWRIGHT_MODEL", "small-model");
        }
        world
    }

    /// `acme/widgets`, on `trunk`, with issue 7.
    pub fn widgets(&self) -> (Repo, Issue) {
        let repo = self.github.repo("acme/widgets", "trunk");
        repo.commit("trunk", "feat: listen on a port", &[("port.txt", "0\n")]);
        let issue = repo.issue(
            7,
            "alice",
            "Port 0 is accepted",
            Some("It should be refused."),
        );
        (repo, issue)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// Relative to the repository.
    pub fn path(&self, path: &str) -> PathBuf {
        let repository = self.folder.path().join("my repo");
        fs::create_dir_all(&repository).unwrap();
        repository.join(path)
    }

    pub fn data(&self) -> PathBuf {
        Path::new(&self.env["HOME"]).join(".local/share/pullwright")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes the operator's file.
    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        self.write("../home/.config/pullwright/config.toml", toml);
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        files
            .iter()
            .for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "--force", "."]);
        self.git(&["commit", "--message=Add files"]);
    }

    pub fn git_bytes(&self, args: &[&str]) -> Vec<u8> {
        let mut git = std::process::Command::new(&*fake_github::GIT);
        let output = git
            .args(args)
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.env)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    pub fn git(&self, args: &[&str]) -> String {
        String::from_utf8(self.git_bytes(args))
            .unwrap()
            .trim()
            .into()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.env)
            .kill_on_drop(true);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The program, as a user who is not root. Where the tests run as root, all files become that user's.
    pub async fn as_ordinary_user(&self) -> Command {
        const NOBODY: u32 = 65534;
        if !rustix::process::geteuid().is_root() {
            return self.command(binary());
        }
        // By another process, since one that has a program open for writing cannot start it.
        let hand_over = r#"cp "$0" ../pullwright && chown -R "$1" .."#;
        let mut shell = self.command("sh");
        shell.args(["-c", hand_over, &binary(), &NOBODY.to_string()]);
        assert!(shell.status().await.unwrap().success());
        let mut program = self.command(self.path("../pullwright"));
        program.uid(NOBODY).gid(NOBODY);
        program
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        let database = self
            .postgres
            .as_ref()
            .map(|_| format!("--database-url={}", self.database_url()));
        self.command(binary())
            .args(args)
            .args(database)
            .spawn()
            .unwrap()
    }

    pub async fn text(&self, args: &[&str]) -> Ran {
        Ran::wait(self.spawn(args)).await
    }

    pub async fn json(&self, args: &[&str]) -> Ran {
        self.text(&[args, &["--json"]].concat()).await
    }

    /// A task that is approved in advance, for the branch `out`.
    pub async fn fix(&self) -> Ran {
        self.json(&["fix", "--task", "Refuse port 0", "--yes", "--branch", "out"])
            .await
    }

    /// A task that waits for approval. Returns its id.
    pub async fn waiting_run(&self) -> String {
        self.model.script([sh("echo 1 > port.txt"), submit()]);
        self.json(&["fix", "--task", "Refuse port 0"])
            .await
            .exits(3)
            .id()
    }

    /// What the tools answer to these turns.
    pub async fn results(&self, turns: impl IntoIterator<Item = Turn>) -> Vec<String> {
        self.model.script(turns.into_iter().chain([submit()]));
        self.fix().await.exits(0);
        self.model.assert_finished();
        self.model.requests().pop().unwrap().results()
    }
}

pub fn sh(command: impl AsRef<str>) -> Turn {
    call("run_command", json!({ "command": command.as_ref() }))
}

pub fn submit() -> Turn {
    let words = json!({
        "title": "Refuse port 0",
        "summary": "Port 0 is now refused.",
        "commit_message": "fix: refuse port 0",
    });
    call("submit", words)
}

/// A reply with no call that the model keeps to, through both reminders.
pub fn insist(text: &str) -> [Turn; 3] {
    [text; 3].map(fake_model::say)
}

/// Waits for a state that has no event of its own.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened: {what}");
}

/// Whether a process on this machine has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|it| fs::read(it.path().join("cmdline")));
    command_lines.into_iter().any(|line| {
        String::from_utf8_lossy(&line)
            .replace('\0', " ")
            .contains(marker)
    })
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(
        text.as_ref().contains(part),
        "{part:?} is not in:\n{}",
        text.as_ref()
    );
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(
        !text.as_ref().contains(part),
        "{part:?} is in:\n{}",
        text.as_ref()
    );
}

/// A command that has ended.
pub struct Ran(pub Output);

impl Ran {
    pub async fn wait(child: Child) -> Self {
        let output = tokio::time::timeout(Duration::from_secs(120), child.wait_with_output()).await;
        Self(output.expect("the command hangs").unwrap())
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.0.stdout).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.0.status.code(),
            Some(code),
            "{}\n{}",
            self.stdout(),
            self.stderr()
        );
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(self.stdout() + &self.stderr(), part);
        self
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.events()
            .into_iter()
            .filter(|event| event["type"] == kind)
            .collect()
    }

    #[track_caller]
    pub fn last(&self, kind: &str) -> Value {
        self.all(kind)
            .pop()
            .unwrap_or_else(|| panic!("no {kind} in:\n{}", self.stdout()))
    }

    pub fn solution(&self) -> Value {
        self.last("solution")["data"].take()
    }

    pub fn steps(&self) -> Vec<String> {
        self.all("status")
            .iter()
            .map(|status| status["step"].as_str().unwrap().into())
            .collect()
    }

    pub fn id(&self) -> String {
        self.events()[0]["run_id"].as_str().unwrap().into()
    }
}

/// For the servers that a test has started: no proxy, and no redirect followed.
pub fn client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}
