//! Makes trees that differ from a commit's in a few paths, at a cost that follows those paths alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};
use pullwright_protocol::Oid;

use crate::{Custody, GitError, Object, objects::Kind};

/// What a name in a tree stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    File = 0o100644,
    Executable = 0o100755,
    Link = 0o120000,
    Folder = 0o40000,
    Submodule = 0o160000,
}

impl Mode {
    /// The mode that git gives a file with these bits of `stat`.
    pub fn of(bits: u32) -> Option<Self> {
        match bits & 0o170000 {
            0o100000 if bits & 0o100 != 0 => Some(Self::Executable),
            0o100000 => Some(Self::File),
            0o120000 => Some(Self::Link),
            0o40000 => Some(Self::Folder),
            0o160000 => Some(Self::Submodule),
            _ => None,
        }
    }

    pub fn is_blob(self) -> bool {
        !matches!(self, Self::Folder | Self::Submodule)
    }
}

/// One entry of a tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

/// The new entry of each path that changes. `None` deletes it.
pub type Edits = BTreeMap<BString, Option<Entry>>;

/// A tree's entries, by name.
type Folder = BTreeMap<BString, Entry>;

/// The folders of a commit or a tree, read as they are needed.
pub struct BaseTree {
    commit: Oid,
    /// By their path, with its last slash. The top one's is empty.
    folders: HashMap<BString, Folder>,
}

/// The folders above `path`, from the outermost, each with its last slash.
pub fn folders_of(path: &[u8]) -> impl DoubleEndedIterator<Item = &BStr> {
    let slashes = (0..path.len()).filter(|&place| path[place] == b'/');
    slashes.map(|place| path[..=place].as_bstr())
}

/// `path` as its folder, with the last slash, and its name.
pub fn split(path: &[u8]) -> (&BStr, &BStr) {
    let start = path.rfind_byte(b'/').map_or(0, |slash| slash + 1);
    (path[..start].as_bstr(), path[start..].as_bstr())
}

impl BaseTree {
    pub fn new(commit: Oid) -> Self {
        let folders = HashMap::new();
        Self { commit, folders }
    }

    /// The entry at `path`, which must have been loaded. A folder's path may end in a slash.
    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        let (folder, name) = split(path.strip_suffix(b"/").unwrap_or(path));
        self.folders.get(folder)?.get(name)
    }

    /// Reads the folders that lead to `paths`, with one git process for each level that is new.
    pub async fn load<'a>(
        &mut self,
        custody: &Custody,
        paths: impl IntoIterator<Item = &'a BString>,
    ) -> Result<()> {
        let wanted = BTreeSet::from_iter(paths.into_iter().flat_map(|path| folders_of(path)));
        let mut level = Vec::new();
        if self.folders.is_empty() {
            level.push((b"".as_bstr(), format!("{}^{{tree}}", self.commit)));
        }
        loop {
            for &path in &wanted {
                if let Some(entry) = self.get(path)
                    && entry.mode == Mode::Folder
                    && !self.folders.contains_key(path)
                {
                    level.push((path, entry.id.to_string()));
                }
            }
            if level.is_empty() {
                return Ok(());
            }
            let request = String::from_iter(level.iter().map(|(_, name)| format!("{name}\n")));
            let read = ["cat-file", "--batch=%(objectsize)"];
            let reply = custody.git.bytes(&read, request.as_bytes()).await?;
            let mut rest = &reply[..];
            for (path, name) in level.drain(..) {
                let folder = read_folder(&mut rest, self.commit.as_str().len() / 2)
                    .with_context(|| GitError::new(format!("git cannot read the tree {name}")))?;
                self.folders.insert(path.into(), folder);
            }
        }
    }

    /// Writes the tree that `edits` make, whose paths must have been loaded.
    ///
    /// Returns its id, and the blobs and trees on the way to each edit.
    pub fn write(&self, custody: &Custody, edits: &Edits) -> Result<(Oid, Vec<Object>)> {
        let mut changed = BTreeMap::<&BStr, Folder>::new();
        for path in edits.keys() {
            for folder in folders_of(path) {
                changed
                    .entry(folder)
                    .or_insert_with(|| self.copy_of(folder));
            }
        }
        changed.insert("".into(), self.copy_of("".into()));

        let mut objects = Vec::new();
        for (path, entry) in edits {
            let (folder, name) = split(path);
            let folder = changed.entry(folder).or_default();
            let Some(entry) = entry else {
                folder.remove(name);
                continue;
            };
            folder.insert(name.into(), entry.clone());
            if entry.mode.is_blob() {
                objects.push(object(Kind::Blob, &entry.id, path));
            }
        }
        // In this order a folder comes before the one that holds it.
        while let Some((path, folder)) = changed.pop_last() {
            let path = path.strip_suffix(b"/").unwrap_or(path);
            let id = custody.write_object(Kind::Tree, &serialise(&folder)?)?;
            if path.is_empty() {
                objects.push(object(Kind::Tree, &id, path));
                return Ok((id, objects));
            }
            let (parent, name) = split(path);
            let parent = changed.entry(parent).or_default();
            if !folder.is_empty() {
                objects.push(object(Kind::Tree, &id, path));
                let mode = Mode::Folder;
                parent.insert(name.into(), Entry { mode, id });
            } else if parent.get(name).is_some_and(|it| it.mode == Mode::Folder) {
                parent.remove(name);
            }
        }
        anyhow::bail!("The tree has no top folder.")
    }

    fn copy_of(&self, folder: &BStr) -> Folder {
        self.folders.get(folder).cloned().unwrap_or_default()
    }
}

impl Custody {
    /// Whether git takes `entry` at `path`. It refuses such as `.GIT/config`, and a `.gitmodules` that holds an option.
    pub async fn accepts(&self, path: &BStr, entry: &Entry) -> Result<bool> {
        // Some file systems skip certain characters, or give short names with a tilde.
        let plain = Vec::from_iter(path.bytes().filter(u8::is_ascii)).to_ascii_lowercase();
        let names = plain.split_str("/").flat_map(|name| name.split_str("\\"));
        let mut suspects = names.filter(|name| name.starts_with(b".git") || name.contains(&b'~'));
        if suspects.all(|name| matches!(name, b".github" | b".gitkeep")) {
            return Ok(true);
        }
        let empty = BaseTree::new(entry.id.clone());
        let (_, objects) = empty.write(self, &Edits::from([(path.into(), Some(entry.clone()))]))?;
        let scratch = tempfile::tempdir_in(self.objects.path())?;
        let git = self.git.clone().env("GIT_OBJECT_DIRECTORY", scratch.path());
        let check = ["unpack-objects", "-q", "--strict"];
        Ok(git.bytes(&check, &self.plain_pack(&objects)?).await.is_ok())
    }
}

fn object(kind: Kind, id: &Oid, path: &[u8]) -> Object {
    Object {
        id: id.clone(),
        kind,
        path: path.into(),
    }
}

/// Takes one tree off the front of `cat-file`'s reply: its size on a line, its entries, and a line break.
fn read_folder(reply: &mut &[u8], id_bytes: usize) -> Option<Folder> {
    let (size, rest) = reply.split_once_str("\n")?;
    let (mut entries, rest) = rest.split_at_checked(size.to_str().ok()?.parse().ok()?)?;
    *reply = rest.get(1..)?;
    let mut folder = Folder::new();
    while !entries.is_empty() {
        let (mode, rest) = entries.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("\0")?;
        let (id, rest) = rest.split_at_checked(id_bytes)?;
        let entry = Entry {
            mode: Mode::of(u32::from_str_radix(mode.to_str().ok()?, 8).ok()?)?,
            id: hex::encode(id).parse().ok()?,
        };
        folder.insert(name.into(), entry);
        entries = rest;
    }
    Some(folder)
}

/// A tree's content. Git sorts a folder as if its name ended in a slash.
fn serialise(folder: &Folder) -> Result<Vec<u8>> {
    let mut entries = Vec::from_iter(folder);
    entries.sort_by_cached_key(|(name, entry)| {
        let end: &[u8] = if entry.mode == Mode::Folder {
            b"/"
        } else {
            b""
        };
        [name.as_slice(), end].concat()
    });
    let mut content = Vec::new();
    for (name, entry) in entries {
        content.extend(format!("{:o} ", entry.mode as u32).bytes());
        content.extend(name.as_slice());
        content.push(0);
        content.extend(hex::decode(entry.id.as_str())?);
    }
    Ok(content)
}
