//! The processes of a local sandbox, as its guest finds them in `/proc`.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt};

use rustix::process::{self, Pid, Signal};

/// A process other than the guest.
pub struct Process {
    pid: Pid,
    group: u64,
    flags: u64,
    pending_signals: u64,
    pub threads: u64,
    /// With the pages that it shares, so a sum of these can only be too high.
    pub resident_bytes: u64,
}

/// What processes are killed together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    /// A process group of a vendor's CLI, an MCP server, or a script of ours.
    Group(u64),
    /// All that `shell::run` started for the command with this number.
    Command(u64),
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name comes before, and may hold anything.
        let (_, rest) = stat.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' '));
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            pid,
            group: number(2)?,
            flags: number(6)?,
            pending_signals: number(28)?,
            threads: number(17)?,
            resident_bytes: number(21)? * rustix::param::page_size() as u64,
        })
    }

    /// Whether it has been killed or has ended, and is not gone yet.
    pub fn is_dying(&self) -> bool {
        const EXITING: u64 = 0x4;
        const SIGKILL: u64 = 1 << 8;
        self.flags & EXITING != 0 || self.pending_signals & SIGKILL != 0
    }

    /// Its share of the memory that the kernel cannot drop. Slow for a large process.
    pub fn own_bytes(&self) -> u64 {
        let kib = self.sum_of("smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
        kib.map_or(self.resident_bytes, |kib| kib << 10)
    }

    /// How much it and its finished children have written to disk.
    pub fn written_bytes(&self) -> u64 {
        self.sum_of("io", &["write_bytes:"]).unwrap_or(0)
    }

    /// The same to anywhere, files in memory included.
    pub fn output_bytes(&self) -> u64 {
        self.sum_of("io", &["wchar:"]).unwrap_or(0)
    }

    /// The files that it holds open, and that no folder lists.
    pub fn deleted_files(&self) -> impl Iterator<Item = fs::Metadata> + use<> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.pid));
        let files = descriptors.into_iter().flatten().flatten();
        files
            .flat_map(|descriptor| fs::metadata(descriptor.path()))
            .filter(|file| file.nlink() == 0)
    }

    fn sum_of(&self, file: &str, names: &[&str]) -> Option<u64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.pid)).ok()?;
        let lines = text.lines();
        let values = lines.filter_map(|line| names.iter().find_map(|name| line.strip_prefix(name)));
        let numbers = values.filter_map(|it| it.split_whitespace().next()?.parse::<u64>().ok());
        numbers.reduce(|sum, number| sum + number)
    }

    fn job(&self) -> Job {
        let variables = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        let variables = String::from_utf8_lossy(&variables);
        let number = variables
            .split('\0')
            .find_map(|it| it.strip_prefix("PULLWRIGHT_COMMAND=")?.parse().ok());
        number.map_or(Job::Group(self.group), Job::Command)
    }
}

/// The ids of all processes but the guest's.
pub fn ids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|pid| !pid.is_init())
}

pub fn all() -> Vec<Process> {
    ids().filter_map(Process::read).collect()
}

/// Kills the job that weighs most, or the newest of equals. `announce` is called first, if there is one.
///
/// Every process is stopped meanwhile, so that none can fork or grow.
pub fn kill_heaviest(weight: fn(&Process) -> u64, announce: impl FnOnce()) {
    signal_all(Signal::STOP);
    let mut jobs = BTreeMap::<Job, Vec<Process>>::new();
    for process in all() {
        jobs.entry(process.job()).or_default().push(process);
    }
    let heaviest = jobs
        .values()
        .max_by_key(|job| job.iter().map(weight).sum::<u64>());
    if let Some(job) = heaviest {
        announce();
        for process in job {
            let _ = process::kill_process(process.pid, Signal::KILL);
        }
    }
    signal_all(Signal::CONT);
}

/// Signals every other process of the sandbox at once. Only its first process may, since it is `kill -1`.
fn signal_all(signal: Signal) {
    if process::getpid().is_init() {
        let _ = process::kill_process_group(Pid::INIT, signal);
    }
}
