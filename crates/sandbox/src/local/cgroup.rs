//! A sandbox's cgroup, below this process's own, where we may make one.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use crate::LimitsInForce;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "pullwright-";
/// Where our systemd unit puts this process, since in cgroup v2 a group with a process can limit no child.
const OWN_SUBGROUP: &str = "supervisor";

/// The folders of a cgroup for its two controllers. In cgroup v2 they are one.
struct Folders {
    memory: PathBuf,
    pids: PathBuf,
}

impl Folders {
    fn of_this_process() -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let folder = |controller: &str| {
            let line = format!(":{controller}:/");
            let (_, path) = memberships.lines().find_map(|it| it.split_once(&line))?;
            Some(Path::new(MOUNT).join(controller).join(path))
        };
        if let (Some(memory), Some(pids)) = (folder("memory"), folder("pids")) {
            return Some(Self { memory, pids });
        }
        let mut unified = folder("")?;
        if unified.ends_with(OWN_SUBGROUP) {
            unified.pop();
        }
        Some(Self {
            memory: unified.clone(),
            pids: unified,
        })
    }

    fn is_v2(&self) -> bool {
        self.memory == self.pids
    }

    fn both(&self) -> [&Path; 2] {
        [&self.memory, &self.pids]
    }
}

/// The most memory that this process's cgroups allow, in bytes, if they limit it.
pub fn own_memory() -> Option<u64> {
    least(
        &Folders::of_this_process()?.memory,
        &["memory.max", "memory.limit_in_bytes"],
    )
}

/// The same for processes.
pub fn own_processes() -> Option<u64> {
    least(&Folders::of_this_process()?.pids, &["pids.max"])
}

/// The least number in the files of these names, in `folder` and those above it.
fn least(folder: &Path, names: &[&str]) -> Option<u64> {
    let groups = folder.ancestors().take_while(|it| it.starts_with(MOUNT));
    let files = groups.flat_map(|group| names.iter().map(|name| group.join(name)));
    files
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
}

/// One sandbox's cgroup. It is removed when this is dropped.
pub struct Cgroup {
    folders: Folders,
    reported_kills: AtomicU64,
}

impl Cgroup {
    /// Makes one with `limits`. `None` where cgroups are not ours to use.
    pub fn make(name: &str, limits: &LimitsInForce) -> Option<Self> {
        let own = Folders::of_this_process()?;
        if own.is_v2() {
            set(&own.memory, "cgroup.subtree_control", "+memory +pids").ok()?;
        }
        let name = format!("{PREFIX}{name}");
        let cgroup = Self {
            folders: Folders {
                memory: own.memory.join(&name),
                pids: own.pids.join(&name),
            },
            reported_kills: AtomicU64::new(0),
        };
        own.both().into_iter().for_each(remove_abandoned);
        cgroup.limit(limits).ok()?;
        Some(cgroup)
    }

    fn limit(&self, limits: &LimitsInForce) -> io::Result<()> {
        let Folders { memory, pids } = &self.folders;
        fs::create_dir(memory)?;
        let bytes = limits.memory_mib << 20;
        // A kernel that does not count swap has no file for it.
        if self.folders.is_v2() {
            set(memory, "memory.max", bytes)?;
            let _ = set(memory, "memory.swap.max", 0);
        } else {
            fs::create_dir(pids)?;
            set(memory, "memory.limit_in_bytes", bytes)?;
            let _ = set(memory, "memory.memsw.limit_in_bytes", bytes);
        }
        set(pids, "pids.max", limits.hard_processes())
    }

    /// Moves the one child of `parent` in. The kernel takes some milliseconds over that.
    pub fn adopt_child_of(&self, parent: u32) -> io::Result<()> {
        let child = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))?;
        for folder in self.folders.both() {
            set(folder, "cgroup.procs", child.trim())?;
        }
        Ok(())
    }

    /// Whether the kernel has killed a process for its memory since the last call.
    pub fn has_killed(&self) -> bool {
        let name = if self.folders.is_v2() {
            "memory.events"
        } else {
            "memory.oom_control"
        };
        let events = fs::read_to_string(self.folders.memory.join(name)).unwrap_or_default();
        let count = events.lines().find_map(|it| it.strip_prefix("oom_kill "));
        let kills = count.and_then(|it| it.parse().ok()).unwrap_or(0);
        self.reported_kills.swap(kills, Ordering::Relaxed) < kills
    }

    /// Removes it, unless a process is still in it.
    pub fn remove(&self) {
        for folder in self.folders.both() {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Writes to a file that the kernel has made. It never makes one, so a folder that is no cgroup fails.
fn set(folder: &Path, name: &str, value: impl ToString) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(folder.join(name))?;
    io::Write::write_all(&mut file, value.to_string().as_bytes())
}

/// Removes the cgroups that killed processes have left. The kernel refuses for one that is in use.
fn remove_abandoned(parent: &Path) {
    // A new one has no process yet.
    const NEW: Duration = Duration::from_secs(60);
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
            continue;
        }
        let made = entry.metadata().and_then(|about| about.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > NEW)) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
