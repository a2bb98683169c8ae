//! What the engine is asked to create.

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, ImageInspect,
};
use tar::{EntryType, Header};

use super::{LABEL, guest};
use crate::{HOME, Limits, Policy, WORKSPACE};

/// The id of the user and group. Not root, which many programs refuse or expect to have privileges.
/// Most images' own user has this id.
const USER: u32 = 1000;
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
pub const USERS: &str = "/etc/passwd";
pub const WRITABLE: [&str; 4] = [WORKSPACE, HOME, "/tmp", "/var/tmp"];

/// The request that creates a sandbox's container from `image`.
pub fn container(
    image: ImageInspect,
    policy: &Policy,
    label: &str,
    is_podman: bool,
) -> ContainerCreateBody {
    let config = image.config.unwrap_or_default();
    let mut command = environment(&config.env.unwrap_or_default(), policy);
    command.extend(guest::COMMAND.map(String::from));
    ContainerCreateBody {
        image: image.id,
        // Starting from nothing drops what the engine adds, such as its host's proxy and password.
        entrypoint: Some(["/usr/bin/env", "-i", "--"].map(Into::into).into()),
        cmd: Some(command),
        user: Some(format!("{USER}:{USER}")),
        working_dir: Some(WORKSPACE.into()),
        labels: Some([(LABEL.into(), label.into())].into()),
        healthcheck: config.healthcheck.map(|_| HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        stop_signal: Some("SIGKILL".into()),
        // When our process dies, the guest's input closes, it leaves, and the engine removes the
        // container.
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(host_config(policy.limits, is_podman)),
        ..Default::default()
    }
}

/// The guest's variables, as `NAME=value`. The policy's override the image's.
fn environment(image_env: &[String], policy: &Policy) -> Vec<String> {
    let mut env = BTreeMap::from([("PATH", PATH.to_owned())]);
    for variable in image_env {
        if let Some((name, value)) = variable.split_once('=') {
            env.insert(name, value.to_owned());
        }
    }
    env.extend(policy.variables());
    env.iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

/// The container's isolation and limits.
fn host_config(limits: Limits, is_podman: bool) -> HostConfig {
    let memory = limits.memory_mib.map(|mib| i64::from(mib) << 20);
    let tmpfs = limits.disk_mib.map(|mib| tmpfs_mounts(mib, is_podman));
    HostConfig {
        auto_remove: Some(true),
        init: Some(false),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        network_mode: Some("none".into()),
        // A log would keep every byte of every command.
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".into()),
            config: None,
        }),
        memory,
        memory_swap: memory,
        pids_limit: limits.processes.map(i64::from),
        readonly_rootfs: Some(tmpfs.is_some()),
        tmpfs,
        ..Default::default()
    }
}

/// The writable folders as mounts of `mib` each. Few engines can limit a container's own layer,
/// but all can limit a folder in memory.
fn tmpfs_mounts(mib: u32, is_podman: bool) -> HashMap<String, String> {
    let owner = if is_podman {
        "U,notmpcopyup".into()
    } else {
        format!("uid={USER},gid={USER}")
    };
    let mut mounts = HashMap::new();
    for folder in WRITABLE {
        mounts.insert(folder.into(), format!("exec,size={mib}m,{owner}"));
    }
    // Podman would add a /run of its own, writable and without a limit.
    mounts.insert("/run".into(), "size=1m".into());
    mounts
}

/// A tar archive of what the guest has no right to make: the writable folders, and the image's `users` with its own.
pub fn files(users: Option<Vec<u8>>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    // Unpacking a file in the workspace's place first removes what the image had there.
    append(&mut archive, WORKSPACE, EntryType::Regular)?;
    for folder in WRITABLE {
        append(&mut archive, folder, EntryType::Directory)?;
    }
    if let Some(users) = users {
        append_users(&mut archive, users)?;
    }
    archive.into_inner()
}

/// Docker gives the user no name, which many programs need. Of two entries for one id, the first counts.
fn append_users(archive: &mut tar::Builder<Vec<u8>>, others: Vec<u8>) -> io::Result<()> {
    let ours = format!("agent:x:{USER}:{USER}::{HOME}:/bin/bash\n");
    let users = [ours.into_bytes(), others].concat();
    let mut header = Header::new_ustar();
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(users.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, USERS.trim_start_matches('/'), &users[..])
}

/// Appends an empty file or folder that the guest's user owns.
fn append(archive: &mut tar::Builder<Vec<u8>>, path: &str, kind: EntryType) -> io::Result<()> {
    let mode = if path.ends_with("/tmp") {
        0o1777
    } else {
        0o755
    };
    let mut header = Header::new_ustar();
    header.set_uid(USER.into());
    header.set_gid(USER.into());
    header.set_size(0);
    header.set_entry_type(kind);
    header.set_mode(mode);
    archive.append_data(&mut header, path.trim_start_matches('/'), io::empty())
}
