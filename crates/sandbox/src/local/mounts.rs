//! What a local sandbox sees, as bubblewrap's arguments. A later mount covers an earlier one.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::{Config, guest, toolchains::Toolchains};
use crate::{HOME, LENT_OBJECTS, LimitsInForce, Policy, WORKSPACE, network::Network};

const GUEST: &str = "/run/pullwright/guest";
/// The folder, among a sandbox's own files, of those that it finds in `/var/tmp`.
const CERTIFICATES: &str = "certificates";
/// The options that cut the sandbox off from the host, each with its values.
const ISOLATION: [&[&str]; 10] = [
    &["--unshare-all"],
    &["--unshare-user"],
    &["--uid", "1000"],
    &["--gid", "1000"],
    &["--hostname", "sandbox"],
    &["--cap-drop", "ALL"],
    &["--new-session"],
    &["--as-pid-1"],
    &["--proc", "/proc"],
    &["--dev", "/dev"],
];

/// The host's folders that are shown read-only.
const SYSTEM: [&str; 8] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
];

/// Settings and other people's code, which may hold credentials, inside the system folders.
const SYSTEM_PRIVATE: [&str; 4] = ["/usr/etc", "/usr/local/etc", "/usr/local/var", "/usr/src"];

/// The parts of `/etc` that are shown. Where the host's user is root, the whole would include
/// `shadow`.
const ETC: [&str; 16] = [
    "alternatives",
    "fonts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
];

/// It is kept on disk. In memory, files that outlive their writer would leave no room for a command to delete them.
pub const SHARED_MEMORY: &str = "/dev/shm";

/// The writable folders: each one's name among the sandbox's files, and where it is mounted.
const WRITABLE: [(&str, &str); 5] = [
    ("workspace", WORKSPACE),
    ("home", HOME),
    ("tmp", "/tmp"),
    ("var", "/var/tmp"),
    ("shm", SHARED_MEMORY),
];
/// The files in `/etc` that we write ourselves, with their content.
const OWN_ETC: [(&str, &str); 3] = [
    (
        "passwd",
        "agent:x:1000:1000::/home/agent:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    ),
    ("group", "agent:x:1000:\nnogroup:x:65534:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
];

/// Makes the folder of files that are one sandbox's own.
pub fn make_files(scratch: &Path, label: &str, network: &Network) -> io::Result<TempDir> {
    fs::create_dir_all(scratch)?;
    let files = tempfile::Builder::new()
        .prefix(&format!("{label}-"))
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(scratch)?;
    for (name, _) in WRITABLE {
        fs::create_dir(files.path().join(name))?;
    }
    for (name, content) in OWN_ETC {
        fs::write(files.path().join(name), content)?;
    }
    fs::create_dir(files.path().join(CERTIFICATES))?;
    for (path, content) in network.files() {
        let name = path.rsplit('/').next().unwrap_or(path);
        fs::write(files.path().join(CERTIFICATES).join(name), content)?;
    }
    Ok(files)
}

/// Bubblewrap's whole command line, for the sandbox whose own files are in `files`.
pub fn arguments(
    config: &Config,
    policy: &Policy,
    limits: &LimitsInForce,
    files: &Path,
    objects: Option<&Path>,
) -> Result<Vec<OsString>> {
    let private: Vec<PathBuf> = config
        .private
        .iter()
        .chain([&config.home])
        .flat_map(fs::canonicalize)
        .collect();
    let toolchains = Toolchains::find(config, &private);

    let mut args = Arguments::default();
    for option in ISOLATION {
        args.add(option);
    }
    args.show_system(files);
    for (number, php) in entries(Path::new("/etc/php")).enumerate() {
        let folder = php.join("cli/conf.d");
        let ours = files.join(format!("php-{number}.ini"));
        fs::write(&ours, php_extensions(&folder))?;
        args.pair("--ro-bind", ours, folder.join("extensions.ini"));
    }
    args.cover_private_parts_of_system(&private);
    // Before the toolchains, which may be under /tmp or /home.
    for (name, mount_point) in WRITABLE {
        args.pair("--bind", files.join(name), mount_point);
    }
    for file in fs::read_dir(files.join(CERTIFICATES))?.flatten() {
        args.pair(
            "--ro-bind",
            file.path(),
            Path::new("/var/tmp").join(file.file_name()),
        );
    }
    for folder in &toolchains.folders {
        args.pair("--ro-bind", folder, folder);
    }
    for folder in &config.read_only {
        args.pair("--ro-bind", check_read_only(folder, &private)?, folder);
    }
    for file in &toolchains.credentials {
        args.cover(file);
    }
    if let Some(objects) = objects {
        args.pair("--ro-bind", objects, LENT_OBJECTS);
    }
    args.pair("--ro-bind", &config.guest, GUEST);
    args.set_environment(&toolchains, policy);
    args.add(&["--chdir", WORKSPACE, "--", GUEST, guest::ARGUMENT]);
    for limit in limits.arguments() {
        args.add(&[&limit]);
    }
    for port in policy.loopback_ports() {
        args.add(&[&port.to_string()]);
    }
    Ok(args.0)
}

/// The real path of a folder in `[sandbox] read_only`. Fails if showing it would be unsafe.
fn check_read_only(folder: &Path, private: &[PathBuf]) -> Result<PathBuf> {
    let real = fs::canonicalize(folder)
        .with_context(|| format!("[sandbox] read_only: {}", folder.display()))?;
    if let Some(path) = private.iter().find(|path| path.starts_with(&real)) {
        bail!(
            "[sandbox] read_only: {} would show {}. Name a narrower folder.",
            folder.display(),
            path.display()
        );
    }
    ensure!(
        !folder.starts_with(WORKSPACE),
        "[sandbox] read_only: {WORKSPACE} is the sandbox's own folder."
    );
    Ok(real)
}

/// Whether a sandbox sees this path as part of the system.
pub fn is_system(path: &Path) -> bool {
    let is_under = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
    is_under(&SYSTEM) && !is_under(&SYSTEM_PRIVATE)
}

/// The folders in `/etc` that Debian's Java links to. They are named for its version.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    entries(Path::new("/etc")).filter(|path| path.to_string_lossy().starts_with("/etc/java-"))
}

/// The lines by which Debian's PHP loads its extensions. Its other settings may hold keys and passwords.
fn php_extensions(folder: &Path) -> String {
    let mut files = Vec::from_iter(entries(folder));
    files.sort();
    let settings = Vec::from_iter(files.iter().flat_map(fs::read_to_string)).join("\n");
    let loading = settings
        .lines()
        .filter(|line| line.starts_with("extension="));
    Vec::from_iter(loading).join("\n")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Bubblewrap's command line, as it is built.
#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn show_system(&mut self, files: &Path) {
        for folder in SYSTEM {
            match fs::read_link(folder) {
                Ok(target) => self.pair("--symlink", target, folder),
                Err(_) => self.pair("--ro-bind-try", folder, folder),
            }
        }
        let etc = Path::new("/etc");
        for name in ETC {
            self.pair("--ro-bind-try", etc.join(name), etc.join(name));
        }
        for folder in java_settings() {
            self.pair("--ro-bind-try", &folder, &folder);
        }
        for (name, _) in OWN_ETC {
            self.pair("--ro-bind", files.join(name), etc.join(name));
        }
    }

    fn cover_private_parts_of_system(&mut self, private: &[PathBuf]) {
        for path in private {
            if is_system(path) {
                self.cover(path);
            }
        }
        for path in SYSTEM_PRIVATE {
            self.cover(Path::new(path));
        }
    }

    fn set_environment(&mut self, toolchains: &Toolchains, policy: &Policy) {
        // Without it, every bash that starts looks the user up.
        self.pair("--setenv", "SHELL", "/bin/bash");
        for (name, value) in &toolchains.env {
            self.pair("--setenv", name, value);
        }
        for (name, value) in policy.variables() {
            self.pair("--setenv", name, value);
        }
    }

    fn add(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(OsString::from));
    }

    /// Adds an option that takes two values.
    fn pair(&mut self, option: &str, first: impl AsRef<OsStr>, second: impl AsRef<OsStr>) {
        self.0
            .extend([option.into(), first.as_ref().into(), second.as_ref().into()]);
    }

    /// Hides a folder or a file behind an empty one.
    fn cover(&mut self, path: &Path) {
        if path.is_dir() {
            self.0.extend(["--tmpfs".into(), path.into()]);
        } else if path.exists() {
            self.pair("--dev-bind", "/dev/null", path);
        }
    }
}
