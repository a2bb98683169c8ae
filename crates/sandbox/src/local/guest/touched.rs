//! Follows which paths in the workspace are touched, so that a checkpoint need not look at them all.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    fs,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

/// The watches are the user's, whose editor and other runs need some too.
const SHARE_OF_WATCHES: usize = 8;

const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// How far the workspace is followed.
#[derive(Default)]
pub enum Touched {
    #[default]
    NotYet,
    Followed(Watches),
    /// It has too many folders, or the kernel has refused.
    GivenUp,
}

/// An inotify instance, with the folder of each watch.
pub struct Watches {
    inotify: OwnedFd,
    folders: HashMap<i32, PathBuf>,
    most: usize,
}

impl Touched {
    /// The paths that were touched since the last call. `None` where that is not known.
    pub fn take(&mut self) -> Option<Vec<PathBuf>> {
        let mut watches = match std::mem::replace(self, Self::GivenUp) {
            Self::GivenUp => return None,
            Self::NotYet => Watches::new()?,
            Self::Followed(watches) => watches,
        };
        let paths = watches.read();
        if paths.is_none() {
            watches.add_all()?;
        }
        *self = Self::Followed(watches);
        paths
    }
}

impl Watches {
    fn new() -> Option<Self> {
        let allowed = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            folders: HashMap::new(),
            most: allowed.trim().parse::<usize>().ok()? / SHARE_OF_WATCHES,
        })
    }

    /// Watches each folder of the workspace. One that is watched already keeps its watch, under its present name.
    fn add_all(&mut self) -> Option<()> {
        self.folders.clear();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let path = Path::new(crate::WORKSPACE).join(&folder);
            match inotify::add_watch(&self.inotify, &path, CHANGES) {
                Ok(watch) => drop(self.folders.insert(watch, folder.clone())),
                Err(Errno::NOSPC) => return None,
                Err(_) => continue,
            }
            if self.folders.len() > self.most {
                return None;
            }
            // Of git's own files, only the index matters.
            if folder.ends_with(".git") {
                continue;
            }
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder && !holds_dependencies(&entry.path()) {
                    folders.push(folder.join(entry.file_name()));
                }
            }
        }
        Some(())
    }

    /// Reads the events that have gathered. `None` where folders have come or gone, or events were lost.
    fn read(&mut self) -> Option<Vec<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut is_whole = !self.folders.is_empty();
        // With each path, whether it is new since the last call.
        let mut paths = BTreeMap::new();
        while let Ok(event) = events.next() {
            let kind = event.events();
            is_whole &= !kind.intersects(ReadFlags::ISDIR | ReadFlags::QUEUE_OVERFLOW);
            let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name())
            else {
                continue;
            };
            let path = folder.join(OsStr::from_bytes(name.to_bytes()));
            let is_new = *paths
                .entry(path.clone())
                .or_insert(kind.contains(ReadFlags::CREATE));
            // A temporary file, such as that of `sed -i`.
            if is_new && kind.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) {
                paths.remove(&path);
            }
        }
        is_whole.then(|| paths.into_keys().collect())
    }
}

fn holds_dependencies(folder: &Path) -> bool {
    let has = |marker| folder.join(marker).exists();
    folder.ends_with("node_modules") || has("CACHEDIR.TAG") || has("pyvenv.cfg")
}
