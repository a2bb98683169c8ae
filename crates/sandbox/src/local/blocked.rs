//! Why bubblewrap cannot have its namespaces, and what to do about it.

use std::path::Path;

/// The remedy for bubblewrap's error output `stderr`, on this machine.
pub fn remedy(stderr: &str) -> &'static str {
    let in_container = ["/.dockerenv", "/run/.containerenv"]
        .iter()
        .any(|file| Path::new(file).exists());
    choose(stderr, sysctl, in_container)
}

/// A kernel setting, where it exists and is a number.
fn sysctl(name: &str) -> Option<u64> {
    let value = std::fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?;
    value.trim().parse().ok()
}

fn choose(
    stderr: &str,
    setting: impl Fn(&'static str) -> Option<u64>,
    in_container: bool,
) -> &'static str {
    let namespace_errors = [
        "namespace",
        "uid map",
        "RTM_NEWADDR",
        "not permitted",
        "Permission denied",
    ];
    if !namespace_errors.iter().any(|words| stderr.contains(words)) {
        "Check [sandbox] read_only and the folders on PATH, and that bubblewrap is version 0.8 or later."
    } else if in_container {
        "This container does not allow user namespaces. Start it with `--security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or use PULLWRIGHT_SANDBOX=e2b."
    } else if setting("kernel/apparmor_restrict_unprivileged_userns") == Some(1) {
        "AppArmor forbids user namespaces, as on Ubuntu 24.04. Copy packaging/apparmor/pullwright-bwrap to \
         /etc/apparmor.d/, then run `sudo apparmor_parser -r /etc/apparmor.d/pullwright-bwrap`."
    } else if setting("kernel/unprivileged_userns_clone") == Some(0) {
        "User namespaces are turned off. Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    } else {
        "Bubblewrap needs user namespaces. Run `sudo sysctl user.max_user_namespaces=15000`, or use \
         PULLWRIGHT_SANDBOX=container."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_block_gets_its_own_remedy() {
        let ubuntu = |name: &str| name.contains("apparmor").then_some(1);
        assert!(
            choose(
                "bwrap: setting up uid map: Permission denied",
                ubuntu,
                false
            )
            .contains("apparmor_parser")
        );
        assert!(
            choose("bwrap: loopback: Failed RTM_NEWADDR", ubuntu, false)
                .contains("apparmor_parser")
        );
        assert!(
            choose("No permissions to create new namespace", ubuntu, true)
                .contains("seccomp=unconfined")
        );
        assert!(
            choose("No permissions to create new namespace", |_| Some(0), false)
                .contains("userns_clone=1")
        );
        assert!(
            choose("Creating new namespace failed", |_| None, false)
                .contains("max_user_namespaces")
        );
        assert!(choose("Can't find source path /opt/x", ubuntu, true).contains("read_only"));
    }
}
