//! Polls what a local sandbox uses, and kills the command that passes a limit.
//!
//! It first prints the limit's name, which the host reads from the guest's output.
//! `container/watchdog.pl` does the same in a container.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use super::processes::{self, Process};
use crate::{WORKSPACE, WRITABLE, local::mounts::SHARED_MEMORY};

const POLL: Duration = Duration::from_millis(50);
/// The folders that bubblewrap keeps in memory, and that a command can write.
const IN_MEMORY: [&str; 2] = ["/", "/dev"];
/// How much of the disk is left for the database and for others, at most.
const RESERVE: u64 = 512 << 20;
/// How much more may be written once a limit is passed, so that commands can still tidy up.
const SLACK: u64 = 16 << 20;

/// Starts to watch. The disk has a thread of its own, since measuring it can take seconds.
pub fn start([memory_mib, processes, disk_mib]: [u64; 3]) -> io::Result<()> {
    thread::Builder::new().spawn(move || watch_processes(memory_mib << 20, processes))?;
    thread::Builder::new().spawn(move || watch_disk(disk_mib << 20))?;
    Ok(())
}

fn announce(limit: &str) {
    let _ = writeln!(io::stdout(), "{limit}");
}

fn enforce(limit: &str, weight: fn(&Process) -> u64) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    processes::kill_heaviest(weight, || announce(limit));
    // What was killed takes a moment to give back what it held, and must not be counted again.
    let began = Instant::now();
    while processes::all().iter().any(Process::is_dying) && began.elapsed().as_secs() < 10 {
        thread::sleep(POLL);
    }
}

fn watch_processes(max_bytes: u64, max_processes: u64) {
    let mut in_files = 0;
    loop {
        thread::sleep(POLL);
        // Counting names is quick even where there are thousands.
        if processes::ids().count() as u64 > max_processes {
            enforce("processes", |it| it.threads);
            continue;
        }
        let all = processes::all();
        let sum = |weight: fn(&Process) -> u64| all.iter().map(weight).sum::<u64>();
        let in_files_before = in_files;
        in_files = IN_MEMORY.into_iter().map(|it| Space::of(it).used()).sum();
        // Files outlive their writer, and a command must still be able to delete them.
        let room = max_bytes.saturating_sub(in_files).max(SLACK);
        if sum(|it| it.threads) > max_processes {
            enforce("processes", |it| it.threads);
        } else if sum(|it| it.resident_bytes) > room && sum(Process::own_bytes) > room {
            enforce("memory", Process::own_bytes);
        } else if in_files > max_bytes / 2 && in_files > in_files_before {
            enforce("memory", Process::output_bytes);
        }
    }
}

/// Measures the sandbox's files only once the whole disk has lost as much as they may still grow.
fn watch_disk(max_bytes: u64) {
    let reserve = RESERVE.min(Space::of(WORKSPACE).free / 4);
    let mut free = Space::of(WORKSPACE).free;
    let mut used = 0;
    let mut allowed = max_bytes;
    let mut lost_since_measured = 0;
    loop {
        thread::sleep(POLL);
        let free_before = std::mem::replace(&mut free, Space::of(WORKSPACE).free);
        lost_since_measured += free_before.saturating_sub(free);
        let is_nearly_full = free < reserve;
        let room = if is_nearly_full {
            SLACK
        } else {
            allowed - used
        };
        // A deletion may have brought it back under the limit.
        let has_gained = allowed > max_bytes && free > free_before + SLACK;
        if lost_since_measured <= room && !has_gained {
            continue;
        }

        let used_before = std::mem::replace(&mut used, files_bytes());
        let growth = used.saturating_sub(used_before);
        let has_most_of_loss = growth > lost_since_measured / 2;
        lost_since_measured = 0;
        if used > allowed || is_nearly_full && has_most_of_loss {
            let limit = if used > allowed { "disk" } else { "full" };
            if has_writer(used, growth) {
                enforce(limit, Process::written_bytes);
            } else {
                announce(limit);
            }
            used = files_bytes();
            free = Space::of(WORKSPACE).free;
        }
        allowed = if used > max_bytes {
            used + SLACK
        } else {
            max_bytes
        };
    }
}

/// Whether what has added `growth` to the files still runs. Otherwise the one to be killed would be a bystander.
fn has_writer(used: u64, growth: u64) -> bool {
    let written: u64 = processes::all().iter().map(Process::written_bytes).sum();
    if written > growth / 4 {
        return true;
    }
    // Not every way to take disk counts as writing.
    thread::sleep(4 * POLL);
    files_bytes() > used + SLACK
}

/// The size of a file system, in bytes.
#[derive(Default)]
struct Space {
    total: u64,
    free: u64,
}

impl Space {
    fn of(folder: &str) -> Self {
        let Ok(about) = rustix::fs::statvfs(folder) else {
            return Self::default();
        };
        Self {
            total: about.f_blocks.saturating_mul(about.f_frsize),
            free: about.f_bavail.saturating_mul(about.f_frsize),
        }
    }

    fn used(&self) -> u64 {
        self.total.saturating_sub(self.free)
    }
}

/// The disk that the sandbox's files take, the deleted ones that are still open included.
fn files_bytes() -> u64 {
    let mut seen = HashSet::new();
    let mut bytes = 0;
    let mut count = |file: fs::Metadata| {
        if file.nlink() == 1 || seen.insert((file.dev(), file.ino())) {
            bytes += file.blocks() * 512;
        }
    };
    let mut folders = Vec::from(WRITABLE.map(PathBuf::from));
    folders.push(SHARED_MEMORY.into());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            if file.is_dir() {
                // A toolchain under /tmp is the host's.
                if is_read_only(&entry.path()) {
                    continue;
                }
                folders.push(entry.path());
            }
            count(file);
        }
    }
    for process in processes::all() {
        process.deleted_files().for_each(&mut count);
    }
    bytes
}

fn is_read_only(folder: &Path) -> bool {
    let read_only = rustix::fs::StatVfsMountFlags::RDONLY;
    rustix::fs::statvfs(folder).is_ok_and(|about| about.f_flag.contains(read_only))
}
