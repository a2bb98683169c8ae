//! A bare copy of one repository, shared by its runs. It is a cache: deleting it loses nothing.

use std::{
    fs::File,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use pullwright_protocol::{Branch, Oid};

use crate::{Git, GitError, GitErrorKind, Remote, files::lock};

/// The mirrors' folder in the cache.
pub(crate) const MIRRORS: &str = "mirrors";

/// The person's configuration still gives proxies and certificates, but none of these.
const CONFIG: [(&str, &str); 12] = [
    ("core.hooksPath", "/dev/null"),
    ("core.attributesFile", "/dev/null"),
    ("core.quotePath", "false"),
    ("credential.helper", ""),
    ("i18n.commitEncoding", "UTF-8"),
    ("protocol.version", "2"),
    // A redirect would take the credential along.
    ("http.followRedirects", "false"),
    ("http.lowSpeedLimit", "1000"),
    ("http.lowSpeedTime", "60"),
    // Git's own upkeep deletes objects that no ref reaches, and a sandbox may be reading them.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.recurseSubmodules", "false"),
];

/// The host's copy of a repository, where all git work that needs a credential happens.
#[derive(Clone)]
pub struct Mirror {
    pub git: Git,
    pub(crate) folder: PathBuf,
    /// The folder, held open to tell when it has been deleted.
    pub(crate) handle: Arc<File>,
    pub(crate) object_format: &'static str,
}

/// A file in a commit.
#[derive(Hash)]
pub struct TreeEntry {
    pub path: String,
    /// Its mode, kind and id, as git lists them.
    pub object: String,
}

impl Mirror {
    /// The mirror of `url` in `cache`. `sample` is any of its commits, which shows how it names objects.
    pub fn new(git: &Git, cache: &Path, url: &str, sample: Option<&Oid>) -> Result<Self> {
        let object_format = match sample {
            Some(commit) if commit.as_str().len() == 64 => "sha256",
            _ => "sha1",
        };
        let folder = cache.join(MIRRORS).join(short_name((url, object_format)));
        // Made now, so that a sandbox can start on it during the first fetch.
        std::fs::create_dir_all(folder.join("objects"))
            .with_context(|| format!("Cannot make {}", folder.display()))?;
        let mut git = git.at(&folder).env("GIT_DIR", &folder);
        for (key, value) in CONFIG {
            git = git.config(key, value);
        }
        Ok(Self {
            git,
            handle: File::open(&folder)?.into(),
            folder,
            object_format,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder of its objects.
    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    /// Fetches a branch, and returns its commit.
    pub async fn fetch_branch(&self, remote: &Remote, name: &str) -> Result<Oid> {
        self.fetch_ref(remote, &format!("refs/heads/{name}")).await
    }

    /// Fetches every branch, and returns them all.
    pub async fn fetch_branches(&self, remote: &Remote) -> Result<Vec<Branch>> {
        let _alone = self.lock().await?;
        self.ready_for_fetch().await?;
        self.fetch(remote, "+refs/heads/*:refs/branches/*", &["--prune"])
            .await?;
        self.branches().await
    }

    /// The branches as they were last fetched, from the one with the newest commit.
    pub async fn branches(&self) -> Result<Vec<Branch>> {
        let list = [
            "for-each-ref",
            "--sort=-committerdate",
            "--format=%(objectname) %(refname:lstrip=2)",
            "refs/branches",
        ];
        let mut branches = Vec::new();
        for line in self.git.text(&list).await?.lines() {
            if let Some((commit, name)) = line.split_once(' ') {
                branches.push(Branch {
                    name: name.into(),
                    commit: commit.parse()?,
                });
            }
        }
        Ok(branches)
    }

    /// Fetches a ref, and returns its commit.
    pub async fn fetch_ref(&self, remote: &Remote, name: &str) -> Result<Oid> {
        let _alone = self.lock().await?;
        self.ready_for_fetch().await?;
        // Flat, so that a branch `a` never clashes with an older `a/b`.
        let ours = format!("refs/fetched/{}", short_name(name));
        self.fetch(remote, &format!("+{name}:{ours}"), &[]).await?;
        Ok(self.git.text(&["rev-parse", &ours]).await?.parse()?)
    }

    /// Fetches a commit, unless the mirror has it. So a run can go on while its source is away.
    pub async fn fetch_commit(&self, remote: &Remote, commit: &Oid) -> Result<()> {
        let _alone = self.lock().await?;
        if self.has_whole(commit).await {
            return Ok(());
        }
        self.ready_for_fetch().await?;
        let refspec = format!("{commit}:refs/commits/{commit}");
        let Err(error) = self.fetch(remote, &refspec, &[]).await else {
            return Ok(());
        };
        let Remote::Folder(path) = remote else {
            return Err(error);
        };
        if GitError::kind_of(&error) == Some(GitErrorKind::Refused) && !path.join(".git").exists() {
            let place = path.display();
            return Err(error.context(format!("The repository has left {place}. Put it back")));
        }
        // A partial clone has the files of its checkout, and not those of its history.
        self.fetch(remote, &refspec, &["--depth=1"]).await.context(
            "Cannot copy the commit. If the clone is sparse and partial, run: git sparse-checkout disable",
        )
    }

    /// Takes in a commit that no repository has. The mirror must have its parent.
    pub async fn add_commit(&self, commit: &Oid, pack: &[u8]) -> Result<()> {
        let _alone = self.lock().await?;
        if !self.has_whole(commit).await {
            self.git.bytes(&["unpack-objects", "-q"], pack).await?;
            let name = format!("refs/commits/{commit}");
            self.git
                .text(&["update-ref", &name, commit.as_str()])
                .await?;
        }
        Ok(())
    }

    /// Whether a ref reaches `commit`. One that is merely there may be all that a broken fetch left.
    async fn has_whole(&self, commit: &Oid) -> bool {
        if !self.is_initialised() {
            return false;
        }
        let find = [
            "for-each-ref",
            "--count=1",
            &format!("--contains={commit}"),
            "refs/commits",
            "refs/fetched",
            "refs/branches",
        ];
        self.git.text(&find).await.is_ok_and(|it| !it.is_empty())
    }

    async fn fetch(&self, remote: &Remote, refspec: &str, options: &[&str]) -> Result<()> {
        let command = [&["fetch", "--quiet", "--update-shallow"], options].concat();
        remote
            .run(&self.git, &command, refspec)
            .await
            .with_context(|| format!("Cannot fetch from {}", remote.url()))?;
        Ok(())
    }

    /// Keeps other fetches out. The lock file's age also tells when the mirror was last used.
    pub(crate) async fn lock(&self) -> Result<File> {
        lock(self.folder.join("lock")).await
    }

    pub(crate) fn is_initialised(&self) -> bool {
        self.folder.join("HEAD").exists()
    }

    /// Makes the repository, or packs what earlier fetches have left.
    async fn ready_for_fetch(&self) -> Result<()> {
        if self.is_initialised() {
            return self.repack_if_due().await;
        }
        let format = format!("--object-format={}", self.object_format);
        let init = ["init", "--quiet", "--bare", "--template=", &format];
        self.git.text(&init).await?;
        Ok(())
    }

    /// The files of `commit` whose path is wanted.
    pub async fn entries(
        &self,
        commit: &Oid,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<TreeEntry>> {
        let listing = self
            .git
            .text(&["ls-tree", "-r", "-z", commit.as_str()])
            .await?;
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'))
            .filter(|(_, path)| is_wanted(path))
            .map(|(object, path)| TreeEntry {
                path: path.into(),
                object: object.into(),
            });
        Ok(entries.collect())
    }

    /// Whether the history of `later` holds `earlier`.
    pub async fn is_ancestor(&self, earlier: &Oid, later: &Oid) -> bool {
        self.git.is_ancestor(earlier, later).await
    }

    /// What `head` changes since it left `target`, as GitHub shows it for a pull request.
    pub async fn pull_diff(&self, target: &Oid, head: &Oid) -> Result<String> {
        let format = [
            "diff-tree",
            "-r",
            "-M",
            "--patch",
            "--unified=3",
            "--merge-base",
        ];
        let commits = [target.as_str(), head.as_str()];
        self.git.text(&[&format[..], &commits].concat()).await
    }

    /// A file name for `key`, and for this repository alone.
    pub fn name_for(&self, key: impl Hash) -> String {
        format!("{}-{}", short_name(&self.folder), short_name(key))
    }

    /// The commits at which the history is cut off, one a line.
    pub(crate) fn shallow(&self) -> String {
        std::fs::read_to_string(self.folder.join("shallow")).unwrap_or_default()
    }
}

fn short_name(key: impl Hash) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
    format!("{hash:016x}")
}
