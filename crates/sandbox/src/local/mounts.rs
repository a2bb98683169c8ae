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
use crate::{
    HOME, LENT_OBJECTS, Policy, WORKSPACE,
    network::{CERTIFICATES, Network},
};

const GUEST: &str = "/run/pullwright/guest";
const ISOLATION: &str = "--unshare-all --unshare-user --uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL \
    --new-session --as-pid-1 --proc /proc --dev /dev";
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

/// `/etc` is not shown whole: where the host's user is root, that would include `shadow`.
const ETC: &str = "alternatives fonts ld.so.cache ld.so.conf ld.so.conf.d localtime maven/logging maven/m2.conf \
    mime.types os-release pki/ca-trust pki/tls/certs protocols services ssl/certs ssl/openssl.cnf";

const WRITABLE: [(&str, &str); 4] = [
    ("workspace", WORKSPACE),
    ("home", HOME),
    ("tmp", "/tmp"),
    ("var", "/var/tmp"),
];
const OWN_ETC: [(&str, &str); 3] = [
    (
        "passwd",
        "agent:x:1000:1000::/home/agent:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    ),
    ("group", "agent:x:1000:\nnogroup:x:65534:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
];

/// The files that are one sandbox's own.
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
    if let Some(certificates) = &network.certificates {
        fs::write(files.path().join("certificates"), certificates)?;
    }
    Ok(files)
}

pub fn arguments(
    config: &Config,
    policy: &Policy,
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
    let mut args = Arguments(ISOLATION.split_whitespace().map(OsString::from).collect());

    for folder in SYSTEM {
        match fs::read_link(folder) {
            Ok(target) => args.pair("--symlink", target, folder),
            Err(_) => args.pair("--ro-bind-try", folder, folder),
        }
    }
    for path in ETC
        .split_whitespace()
        .map(|name| Path::new("/etc").join(name))
        .chain(java_settings())
    {
        args.pair("--ro-bind-try", &path, &path);
    }
    for (name, _) in OWN_ETC {
        args.pair("--ro-bind", files.join(name), Path::new("/etc").join(name));
    }
    let in_system = private
        .iter()
        .map(PathBuf::as_path)
        .filter(|path| is_system(path));
    for path in in_system.chain(SYSTEM_PRIVATE.map(Path::new)) {
        args.cover(path);
    }
    // Before the toolchains, which may be under /tmp or /home.
    for (name, place) in WRITABLE {
        match policy.limits.disk_mib {
            Some(mib) => args.0.extend(
                [
                    "--size",
                    &(u64::from(mib) << 20).to_string(),
                    "--tmpfs",
                    place,
                ]
                .map(Into::into),
            ),
            None => args.pair("--bind", files.join(name), place),
        }
    }
    args.pair("--ro-bind-try", files.join("certificates"), CERTIFICATES);
    for folder in &toolchains.folders {
        args.pair("--ro-bind", folder, folder);
    }
    for folder in &config.read_only {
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
        args.pair("--ro-bind", real, folder);
    }
    for file in &toolchains.credentials {
        args.cover(file);
    }
    if let Some(objects) = objects {
        args.pair("--ro-bind", objects, LENT_OBJECTS);
    }
    args.pair("--ro-bind", &config.guest, GUEST);

    // Without it, every bash that starts looks the user up.
    args.pair("--setenv", "SHELL", "/bin/bash");
    for (name, value) in &toolchains.env {
        args.pair("--setenv", name, value);
    }
    for (name, value) in policy.variables() {
        args.pair("--setenv", name, value);
    }
    args.0
        .extend(["--chdir", WORKSPACE, "--", GUEST, guest::ARGUMENT].map(OsString::from));
    Ok(args.0)
}

/// Whether a sandbox sees this path as part of the system.
pub fn is_system(path: &Path) -> bool {
    let is_under = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
    is_under(&SYSTEM) && !is_under(&SYSTEM_PRIVATE)
}

/// Debian's Java links to its settings, in a folder named for its version.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("java-"))
        .map(|entry| entry.path())
}

struct Arguments(Vec<OsString>);

impl Arguments {
    fn pair(&mut self, option: &str, first: impl AsRef<OsStr>, second: impl AsRef<OsStr>) {
        self.0
            .extend([option.into(), first.as_ref().into(), second.as_ref().into()]);
    }

    fn cover(&mut self, path: &Path) {
        if path.is_dir() {
            self.0.extend(["--tmpfs".into(), path.into()]);
        } else if path.exists() {
            self.pair("--dev-bind", "/dev/null", path);
        }
    }
}
