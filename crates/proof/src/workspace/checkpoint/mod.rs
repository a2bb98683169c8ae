//! Checkpoints: the workspace's files as a tree, which the host builds from the bytes that a sandbox sends.

mod blobs;
mod files;
mod leftovers;
mod merging;
mod sort;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use bstr::BString;
use pullwright_git::{
    Custody, Object,
    tree::{BaseTree, folders_of, split},
};
use pullwright_protocol::{Checkpoint, Oid, Snapshot};
use pullwright_sandbox::{Sandbox, WORKSPACE};

pub use self::files::Unreadable;
use self::{
    blobs::{Blobs, Source},
    files::Restless,
    sort::{Meant, Sorted, sort},
};
use crate::Project;

/// How a look treats a file that is being written, at each try.
const TRIES: [Restless; 6] = [
    Restless::Fail,
    Restless::Fail,
    Restless::Take,
    Restless::Take,
    Restless::Take,
    Restless::Take,
];
const BETWEEN_TRIES: Duration = Duration::from_millis(15);

/// How much of the workspace is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// Only the paths that were touched, where the sandbox can tell. Good enough to go on from after a crash.
    Quick,
    /// All of it, as a solution needs.
    Whole,
}

/// Takes the checkpoints of one sandbox, and remembers enough to read only what has changed.
pub struct Recorder {
    custody: Arc<Custody>,
    /// The commit that was checked out, and for a pull request the tip of its base branch.
    head: Oid,
    target: Option<Oid>,
    /// The commit of that branch which is merged in.
    merged: Option<Oid>,
    /// What the files are compared with.
    base: BaseTree,
    blobs: Blobs,
    /// What the last look found. `None` where it failed, or where a quick one cannot build on it.
    sorted: Option<Sorted>,
    /// The objects of the last look's tree that may be new, and those that a checkpoint has held.
    objects: Vec<Object>,
    packed: HashSet<Oid>,
    meant: Meant,
    /// The files that the model has written, and knows to be left out.
    told: BTreeSet<BString>,
    /// What earlier sandboxes left out, and so was not restored.
    lost: Vec<String>,
}

impl Recorder {
    /// A recorder for a sandbox of `project`, which may have been restored from an `earlier` snapshot.
    pub async fn new(project: Project, earlier: Option<Snapshot>) -> Result<Self> {
        let Project {
            custody,
            commit: head,
            target,
            ..
        } = project;
        let mut meant = Meant::default();
        let mut lost = Vec::new();
        if let Some(earlier) = earlier {
            let changes = custody.changes(&head, &earlier.tree).await?;
            meant
                .restored
                .extend(changes.into_iter().map(|it| it.path.into()));
            lost = earlier.left_out;
        }
        Ok(Self {
            custody,
            base: BaseTree::new(head.clone()),
            head,
            target: target.map(|branch| branch.commit),
            merged: None,
            blobs: Blobs::default(),
            sorted: None,
            objects: Vec::new(),
            packed: HashSet::new(),
            meant,
            told: BTreeSet::new(),
            lost,
        })
    }

    /// Notes that the model has written the file at `path`, so that it is either kept or named.
    pub fn note_written(&mut self, path: &str) {
        let whole = Path::new(WORKSPACE).join(path);
        let mut plain = PathBuf::new();
        for part in whole.components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                part => plain.push(part),
            }
        }
        let Ok(inside) = plain.strip_prefix(WORKSPACE) else {
            return;
        };
        let path = BString::from(inside.as_os_str().as_encoded_bytes());
        if !files::is_plain(&path) {
            return;
        }
        if !self.is_in_tree(&path) {
            self.sorted = None;
        }
        self.meant.written.insert(path);
    }

    /// The files that the model has written and that are left out, each once.
    pub fn take_unpublished(&mut self) -> Vec<String> {
        let mut unpublished = Vec::new();
        for path in &self.meant.written {
            let is_left_out = self
                .sorted
                .as_ref()
                .is_some_and(|it| it.left_out.contains(path));
            if is_left_out && self.told.insert(path.clone()) {
                unpublished.push(path.to_string());
            }
        }
        unpublished
    }

    /// The sandbox's files as they are now, with their objects in custody.
    pub async fn snapshot(&mut self, sandbox: &dyn Sandbox, look: Look) -> Result<Snapshot> {
        // Asked before any file is read, so that what is touched meanwhile shows the next time.
        let touched = sandbox.take_touched().await.filter(|_| look == Look::Quick);
        let sorted = match self.look_at(sandbox, touched).await {
            Some(sorted) => sorted,
            None => self.look_at_all(sandbox).await?,
        };
        let (tree, objects) = self.base.write(&self.custody, &sorted.edits)?;
        self.objects = objects;

        let kept = sorted.edits.iter().filter(|(_, entry)| entry.is_some());
        let kept = Vec::from_iter(kept.map(|(path, _)| path));
        let mut left_out = leftovers::names(&self.base, &sorted.left_out, kept.iter().copied());
        for name in &self.lost {
            let holds = |path: &&BString| *path == name || folders_of(path).any(|it| it == name);
            if !left_out.contains(name) && !kept.iter().any(holds) {
                left_out.push(name.clone());
            }
        }
        let all = left_out.clone();
        left_out.retain(|name| {
            let mut above = folders_of(name.as_bytes()).filter(|it| it.len() < name.len());
            !above.any(|folder| all.iter().any(|it| it == folder))
        });
        self.sorted = Some(sorted);
        Ok(Snapshot {
            tree,
            left_out,
            merged: self.merged.clone(),
        })
    }

    /// The checkpoint for the latest `snapshot`. `last` is the tree of the one before, or else the base.
    pub async fn checkpoint(&mut self, snapshot: Snapshot, last: &Oid) -> Result<Checkpoint> {
        let mut objects = std::mem::take(&mut self.objects);
        let mut seen = HashSet::new();
        objects.retain(|it| !self.packed.contains(&it.id) && seen.insert(it.id.clone()));
        let mut pack = Vec::new();
        if let Some(merged) = &snapshot.merged {
            // It may hold what git's own merge made, which is among no edits.
            pack = self
                .custody
                .pack(&snapshot.tree, [last, &self.head, merged])
                .await?;
        } else if snapshot.tree != *last && !objects.is_empty() {
            pack = self.custody.pack_objects(&objects, last).await?;
        }
        self.packed.extend(seen);
        Ok(Checkpoint { snapshot, pack })
    }

    fn is_in_tree(&self, path: &BString) -> bool {
        match self.sorted.as_ref().and_then(|it| it.edits.get(path)) {
            Some(entry) => entry.is_some(),
            None => self.base.get(path).is_some_and(|it| it.mode.is_blob()),
        }
    }

    /// The last look, with new content for the `touched` files. `None` where more than that may have changed.
    async fn look_at(
        &mut self,
        sandbox: &dyn Sandbox,
        touched: Option<Vec<Vec<u8>>>,
    ) -> Option<Sorted> {
        let touched = Vec::from_iter(touched?.into_iter().map(BString::from));
        self.base.load(&self.custody, &touched).await.ok()?;
        let is_content_alone =
            |path: &BString| self.is_in_tree(path) && !split(path).1.starts_with(b".git");
        if !touched.iter().all(is_content_alone) {
            return None;
        }
        let mut sorted = self.sorted.take()?;
        let source = Source {
            sandbox,
            custody: &self.custody,
            restless: Restless::Fail,
        };
        let paths = Vec::from_iter(&touched);
        self.blobs
            .read_small(source, &self.base, &paths)
            .await
            .ok()?;
        for path in touched {
            let entry = self.blobs.get(&path)?.published.clone()?;
            sorted.left_out.remove(&path);
            sorted.edits.insert(path, Some(entry));
        }
        Some(sorted)
    }

    async fn follow_merge(&mut self, sandbox: &dyn Sandbox) -> Result<()> {
        let Some(target) = &self.target else {
            return Ok(());
        };
        let merged = merging::find(sandbox, &self.custody, &self.head, target).await?;
        if merged != self.merged {
            let tree =
                merging::compare_with(sandbox, &self.custody, &self.head, merged.as_ref()).await?;
            self.base = BaseTree::new(tree);
            self.blobs = Blobs::default();
            self.merged = merged;
        }
        Ok(())
    }

    async fn look_at_all(&mut self, sandbox: &dyn Sandbox) -> Result<Sorted> {
        self.sorted = None;
        self.follow_merge(sandbox).await?;
        let mut failure = Unreadable.into();
        for restless in TRIES {
            let source = Source {
                sandbox,
                custody: &self.custody,
                restless,
            };
            match sort(source, &mut self.base, &mut self.blobs, &self.meant).await {
                Err(error) if error.is::<Unreadable>() => failure = error,
                outcome => return outcome,
            }
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
        Err(failure)
    }
}
