//! How much one sandbox may use, and the words for a command that has used more.

use std::{fmt, fs};

/// The share of the host's memory, and of its free disk, that a sandbox gets by default.
const SIZE_SHARE: u64 = 2;
/// The same for its processes.
const PROCESS_SHARE: u64 = 8;
const FEWEST_PROCESSES: u64 = 256;
const MOST_PROCESSES: u64 = 8192;

/// How many more processes the kernel allows than the watchdog, so that the watchdog can see the limit passed.
const SPARE_PROCESSES: u64 = 64;

/// The limits that the operator has set. `None` is a share of what the host has.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub memory_mib: Option<u32>,
    pub processes: Option<u32>,
    pub disk_mib: Option<u32>,
}

impl Limits {
    /// The limit on memory, on a host that has `bytes` of it.
    pub(crate) fn memory_of(self, bytes: u64) -> u64 {
        self.memory_mib
            .map_or((bytes >> 20) / SIZE_SHARE, u64::from)
    }

    /// The limit on disk, where `bytes` are free.
    pub(crate) fn disk_of(self, bytes: u64) -> u64 {
        let share = ((bytes >> 20) / SIZE_SHARE).max(1);
        self.disk_mib.map_or(share, u64::from)
    }

    /// The limit on processes, on a host that allows `count`.
    pub(crate) fn processes_of(self, count: u64) -> u64 {
        let share = (count / PROCESS_SHARE).clamp(FEWEST_PROCESSES, MOST_PROCESSES);
        self.processes.map_or(share, u64::from)
    }
}

/// How many processes this machine's kernel allows.
pub(crate) fn kernel_processes() -> u64 {
    const LINUX_DEFAULT: u64 = 32_768;
    let read = |name| {
        let text = fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
        text.trim().parse().ok()
    };
    let limits = ["pid_max", "threads-max"].into_iter().filter_map(read);
    limits.min().unwrap_or(LINUX_DEFAULT)
}

/// The limits of a sandbox that has started. A watchdog inside it ends the command that passes one.
#[derive(Clone, Copy, Debug)]
pub struct LimitsInForce {
    pub memory_mib: u64,
    /// Threads count too.
    pub processes: u64,
    pub disk_mib: u64,
    /// Whether the kernel holds the first two as well, and so leaves no moment between two polls.
    pub has_cgroup: bool,
}

impl LimitsInForce {
    /// The limit on processes for a cgroup.
    pub(crate) fn hard_processes(&self) -> u64 {
        self.processes + SPARE_PROCESSES
    }

    /// The three numbers, as a watchdog is given them.
    pub(crate) fn arguments(&self) -> [String; 3] {
        [self.memory_mib, self.processes, self.disk_mib].map(|limit| limit.to_string())
    }

    /// A sentence for each limit that a watchdog's `report` names.
    pub(crate) fn breaches(&self, report: &str) -> Vec<String> {
        let limits = [
            ("memory", self.memory_mib, "MiB of memory", "max_memory_mib"),
            (
                "processes",
                self.processes,
                "processes and threads",
                "max_processes",
            ),
            ("disk", self.disk_mib, "MiB of disk", "max_disk_mib"),
        ];
        let mut breaches = Vec::new();
        for (name, limit, unit, setting) in limits {
            if report.lines().any(|line| line == name) {
                breaches.push(format!(
                    "The sandbox passed its limit of {limit} {unit} ([sandbox] {setting}), \
                     which kills the command that causes it. It must do with less."
                ));
            }
        }
        if report.lines().any(|line| line == "full") {
            breaches.push("The disk is nearly full, which kills the command that fills it. Large files must go.".into());
        }
        breaches
    }
}

impl fmt::Display for LimitsInForce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let means = if self.has_cgroup {
            "a cgroup and a watchdog"
        } else {
            "a watchdog"
        };
        write!(
            f,
            "{} MiB of memory, {} processes and {} MiB of disk for each sandbox, held by {means}",
            self.memory_mib, self.processes, self.disk_mib
        )
    }
}
