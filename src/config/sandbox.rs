//! The settings that choose a kind of sandbox, and set it up.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pullwright_protocol::{Refusal, SandboxKind};
use pullwright_sandbox::{Backend, Sandboxes, container, e2b, local};
use pullwright_store::Role;

use super::{Settings, env::with_home};

impl Settings {
    /// The kind of sandbox that new runs get.
    pub fn sandboxes(&self, role: Role) -> Result<Sandboxes> {
        self.parse_sandboxes(role).map_err(Refusal::misuse)
    }

    fn parse_sandboxes(&self, role: Role) -> Result<Sandboxes> {
        let kind = self.sandbox_kind(role)?;
        let backend = self.backend(kind)?;
        let policy = self.policy()?;
        Ok(Sandboxes { backend, policy })
    }

    /// The kinds besides `usual` that these settings are enough for.
    ///
    /// A server that is set to another kind never runs commands on its own machine.
    pub fn other_sandboxes(&self, role: Role, usual: &Sandboxes) -> Vec<Sandboxes> {
        let mut others = Vec::new();
        for kind in SandboxKind::ALL {
            if kind == SandboxKind::Local && role != Role::Terminal {
                continue;
            }
            let Ok(backend) = self.backend(kind) else {
                continue;
            };
            let sandboxes = Sandboxes {
                backend,
                policy: usual.policy.clone(),
            };
            if sandboxes.name() != usual.name() {
                others.push(sandboxes);
            }
        }
        others
    }

    fn sandbox_kind(&self, role: Role) -> Result<SandboxKind> {
        let from_env = self.env.parse("PULLWRIGHT_SANDBOX")?;
        let chosen = self.sandbox_flag.or(from_env).or(self.file.sandbox.kind);
        Ok(chosen.unwrap_or_else(|| self.default_sandbox_kind(role)))
    }

    fn default_sandbox_kind(&self, role: Role) -> SandboxKind {
        if role == Role::Server && self.env.get("E2B_API_KEY").is_some() {
            SandboxKind::E2b
        } else if cfg!(target_os = "linux") {
            SandboxKind::Local
        } else {
            SandboxKind::Container
        }
    }

    fn backend(&self, kind: SandboxKind) -> Result<Backend> {
        let backend = match kind {
            SandboxKind::Local => Backend::Local(self.local_config()?),
            SandboxKind::Container => Backend::Container(self.container_config()),
            SandboxKind::E2b => Backend::E2b(self.e2b_config()?),
        };
        Ok(backend)
    }

    fn local_config(&self) -> Result<local::Config> {
        let read_only = Vec::from_iter(self.file.sandbox.read_only.iter().map(|it| with_home(it)));
        if let Some(folder) = read_only.iter().find(|folder| !folder.is_absolute()) {
            bail!(
                "Mend [sandbox] read_only: {} must be a whole path, starting with / or ~.",
                folder.display()
            );
        }
        let home = self.user_home();
        let path = self.env.get("PATH").unwrap_or_default();
        let rustup_home = self.env.parse("RUSTUP_HOME")?;
        Ok(local::Config {
            guest: std::env::current_exe()?,
            scratch: self.cache().join("work"),
            path: std::env::split_paths(path).collect(),
            rustup_home: rustup_home.unwrap_or_else(|| home.join(".rustup")),
            home,
            private: self.private.clone(),
            read_only,
        })
    }

    fn container_config(&self) -> container::Config {
        let env = &self.env;
        let sockets = match env.get("DOCKER_HOST").or(env.get("CONTAINER_HOST")) {
            Some(named) => vec![named.into()],
            None => usual_sockets(&self.user_home(), env.get("XDG_RUNTIME_DIR")),
        };
        container::Config {
            sockets,
            image: self.file.sandbox.image.clone(),
        }
    }

    fn e2b_config(&self) -> Result<e2b::Config> {
        let env = &self.env;
        let key = env
            .secret("E2B_API_KEY")
            .context("The sandbox e2b needs E2B_API_KEY. Set it.")?;
        Ok(e2b::Config {
            key,
            domain: env.parse("E2B_DOMAIN")?,
            api_url: env.url("E2B_API_URL")?,
            sandbox_url: env.url("E2B_SANDBOX_URL")?,
            template: env.parse("E2B_TEMPLATE")?,
        })
    }

    /// The user's home folder, or Pullwright's own for a user who has none.
    fn user_home(&self) -> PathBuf {
        dirs::home_dir().unwrap_or_else(|| self.home.clone())
    }
}

/// The sockets on which Docker and Podman usually listen: the user's own first, then the system's.
fn usual_sockets(home: &Path, runtime_folder: Option<&str>) -> Vec<String> {
    let mut sockets = Vec::new();
    if let Some(folder) = runtime_folder {
        sockets.push(Path::new(folder).join("docker.sock"));
        sockets.push(Path::new(folder).join("podman/podman.sock"));
    }
    sockets.push(home.join(".docker/run/docker.sock"));
    sockets.push(home.join(".colima/default/docker.sock"));
    sockets.push("/var/run/docker.sock".into());
    sockets.push("/run/podman/podman.sock".into());
    sockets
        .iter()
        .map(|path| path.to_string_lossy().into())
        .collect()
}
