//! What the engine is asked to create.

use std::{collections::BTreeMap, io};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, ImageInspect,
};
use tar::{EntryType, Header};

use super::{LABEL, guest};
use crate::{HOME, LimitsInForce, Policy, WORKSPACE, WRITABLE};

/// The id of the user and group. Not root, which many programs refuse or expect to have privileges.
/// Most images' own user has this id.
const USER: u32 = 1000;
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
pub const USERS: &str = "/etc/passwd";

/// The request that creates a sandbox's container from `image`.
pub fn container(
    image: ImageInspect,
    policy: &Policy,
    label: &str,
    limits: &LimitsInForce,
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
        host_config: Some(host_config(limits)),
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
fn host_config(limits: &LimitsInForce) -> HostConfig {
    // An engine without cgroups may refuse a limit, and the watchdog then holds it alone.
    let in_cgroup = |limit: u64| i64::try_from(limit).ok().filter(|_| limits.has_cgroup);
    let memory = in_cgroup(limits.memory_mib << 20);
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
        pids_limit: in_cgroup(limits.hard_processes()),
        ..Default::default()
    }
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
