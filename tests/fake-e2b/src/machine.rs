//! What stands for a microVM: a bubblewrap process that holds namespaces open, which commands enter.
//!
//! There is one user id. The ordinary user differs from root by having no capabilities.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStdin, Command},
};
use tokio_util::sync::CancellationToken;

const LAYOUT: &str = "--unshare-all --unshare-user --uid 0 --gid 0 --as-pid-1 --new-session --proc /proc --dev /dev \
    --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/sbin /sbin --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --ro-bind-try /etc/alternatives /etc/alternatives \
    --ro-bind-try /etc/ld.so.cache /etc/ld.so.cache --dir /tmp --dir /var/tmp --dir /home/user";

pub type Input = Arc<tokio::sync::Mutex<Option<ChildStdin>>>;

pub struct Machine {
    init: String,
    /// The first process leaves when this closes, and the kernel then ends all the others.
    lifeline: Mutex<Option<ChildStdin>>,
    env: Value,
    pub stopped: CancellationToken,
    pub processes: Mutex<HashMap<u64, Input>>,
}

impl Machine {
    pub async fn start(env: &Value, memory_mib: u64) -> Self {
        let meminfo = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&meminfo, format!("MemTotal: {} kB\n", memory_mib << 10)).unwrap();
        let mut bwrap = Command::new("/usr/bin/bwrap")
            .args(LAYOUT.split_whitespace())
            .arg("--ro-bind")
            .args([meminfo.path(), "/proc/meminfo".as_ref()])
            .args(["/bin/bash", "-c", "chmod 555 / && echo && read"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the stand-in for E2B needs bubblewrap");
        bwrap
            .stdout
            .take()
            .unwrap()
            .read_u8()
            .await
            .expect("bubblewrap cannot start");
        let children = format!("/proc/{0}/task/{0}/children", bwrap.id().unwrap());
        let init = std::fs::read_to_string(children).unwrap().trim().into();
        let lifeline = Mutex::new(bwrap.stdin.take());
        tokio::spawn(async move { bwrap.wait().await });
        Self {
            init,
            lifeline,
            env: env.clone(),
            stopped: Default::default(),
            processes: Default::default(),
        }
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.lifeline.lock().unwrap().take();
    }

    /// A shell script, to which the caller adds arguments.
    pub fn script(&self, is_root: bool, env: &Value, script: &str) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command.args([
            "--target",
            &self.init,
            "-U",
            "-m",
            "-p",
            "-n",
            "-i",
            "-u",
            "--preserve-credentials",
        ]);
        if !is_root {
            command.args(["/usr/bin/setpriv", "--bounding-set=-all", "--inh-caps=-all"]);
        }
        // Set inside, so that they cannot affect nsenter.
        command.args([
            "/usr/bin/env",
            "PATH=/usr/local/bin:/usr/bin:/bin",
            "HOME=/home/user",
            "USER=user",
        ]);
        let variables = [&self.env, env]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        command.args(
            variables.map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or_default())),
        );
        command
            .args(["/bin/sh", "-c", &format!("cd; {script}"), "sh"])
            .env_clear()
            .process_group(0);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}
