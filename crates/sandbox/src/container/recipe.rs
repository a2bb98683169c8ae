//! What the engine is asked to create.

use std::{collections::BTreeMap, io};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, ImageInspect,
};
use tar::{EntryType, Header};

use super::{LABEL, guest};
use crate::{HOME, Policy, WORKSPACE};

/// Not root, which many programs refuse or expect to have privileges. Most images' own user has this id.
const USER: u32 = 1000;
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
pub const WRITABLE: [&str; 4] = [WORKSPACE, HOME, "/tmp", "/var/tmp"];

pub fn container(
    image: ImageInspect,
    policy: &Policy,
    label: &str,
    is_podman: bool,
) -> ContainerCreateBody {
    let config = image.config.unwrap_or_default();
    let images = config
        .env
        .iter()
        .flatten()
        .filter_map(|variable| variable.split_once('='));
    let mut env = BTreeMap::from_iter(
        [("PATH", PATH)]
            .into_iter()
            .chain(images)
            .map(|(name, value)| (name, value.into())),
    );
    env.extend(policy.variables());
    let env = env.iter().map(|(name, value)| format!("{name}={value}"));

    let memory = policy.limits.memory_mib.map(|mib| i64::from(mib) << 20);
    // Few engines can limit a container's own layer, but all can limit a folder in memory.
    let tmpfs = policy.limits.disk_mib.map(|mib| {
        let owner = if is_podman {
            "U,notmpcopyup".into()
        } else {
            format!("uid={USER},gid={USER}")
        };
        let folders = WRITABLE.map(|folder| (folder.into(), format!("exec,size={mib}m,{owner}")));
        // Podman would add a /run of its own, writable and without a limit.
        folders
            .into_iter()
            .chain([("/run".into(), "size=1m".into())])
            .collect()
    });
    ContainerCreateBody {
        image: image.id,
        // Starting from nothing drops what the engine adds, such as its host's proxy and password.
        entrypoint: Some(["/usr/bin/env", "-i", "--"].map(Into::into).into()),
        cmd: Some(env.chain(guest::COMMAND.map(Into::into)).collect()),
        user: Some(format!("{USER}:{USER}")),
        working_dir: Some(WORKSPACE.into()),
        labels: Some([(LABEL.into(), label.into())].into()),
        healthcheck: config.healthcheck.map(|_| HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        stop_signal: Some("SIGKILL".into()),
        // When our process dies, the guest's input closes, it leaves, and the engine removes the container.
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(HostConfig {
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
            pids_limit: policy.limits.processes.map(i64::from),
            readonly_rootfs: Some(tmpfs.is_some()),
            tmpfs,
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// A tar archive of the writable folders, which the guest has no right to make. Unpacking a file in a
/// folder's place first removes what the image had there.
pub fn folders() -> io::Result<Vec<u8>> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), Header::new_ustar());
    header.set_uid(USER.into());
    header.set_gid(USER.into());
    header.set_size(0);
    let folders = WRITABLE.map(|folder| (folder, EntryType::Directory));
    for (path, kind) in [(WORKSPACE, EntryType::Regular)].into_iter().chain(folders) {
        header.set_entry_type(kind);
        header.set_mode(if path.ends_with("/tmp") {
            0o1777
        } else {
            0o755
        });
        archive.append_data(&mut header, &path[1..], io::empty())?;
    }
    archive.into_inner()
}
