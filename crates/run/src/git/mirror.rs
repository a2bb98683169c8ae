//! A bare copy of one repository, shared by its runs. It is a cache: deleting it loses nothing.

use std::{
    fs::File,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use pullwright_protocol::Oid;

use super::{Git, Remote};
use crate::files::lock;

pub(super) const MIRRORS: &str = "mirrors";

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
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "300"),
    // Sandboxes are reading the objects, so they must stay where they are.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.recurseSubmodules", "false"),
];

#[derive(Clone)]
pub struct Mirror {
    pub git: Git,
    pub(super) folder: PathBuf,
    /// Held open, to tell when the folder has been deleted.
    pub(super) handle: Arc<File>,
    object_format: &'static str,
}

impl Mirror {
    /// `sample` is any commit of the repository, which shows how it names objects.
    pub fn new(git: &Git, cache: &Path, url: &str, sample: Option<&Oid>) -> Result<Self> {
        let object_format = if sample.is_some_and(|oid| oid.as_str().len() == 64) {
            "sha256"
        } else {
            "sha1"
        };
        let folder = cache.join(MIRRORS).join(short_name((url, object_format)));
        // Made now, so that a sandbox can start on it during the first fetch.
        std::fs::create_dir_all(folder.join("objects"))
            .with_context(|| format!("Cannot make {}", folder.display()))?;
        let git = git.at(&folder).env("GIT_DIR", &folder);
        let git = CONFIG
            .into_iter()
            .fold(git, |git, (key, value)| git.config(key, value));
        Ok(Self {
            git,
            handle: File::open(&folder)?.into(),
            folder,
            object_format,
        })
    }

    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    pub async fn fetch_branch(&self, remote: &Remote, name: &str) -> Result<Oid> {
        self.fetch_ref(remote, &format!("refs/heads/{name}")).await
    }

    /// The commit that a remote's ref names now.
    pub async fn fetch_ref(&self, remote: &Remote, name: &str) -> Result<Oid> {
        let _alone = self.lock().await?;
        // Flat, so that a branch `a` never clashes with an older `a/b`.
        let ours = format!("refs/fetched/{}", short_name(name));
        self.fetch(remote, &format!("+{name}:{ours}"), &[]).await?;
        Ok(self.git.text(&["rev-parse", &ours]).await?.parse()?)
    }

    pub async fn fetch_commit(&self, remote: &Remote, commit: &Oid) -> Result<()> {
        let _alone = self.lock().await?;
        let ours = format!("refs/commits/{commit}");
        if self.folder.join(&ours).exists() {
            return Ok(());
        }
        let refspec = format!("{commit}:{ours}");
        match self.fetch(remote, &refspec, &[]).await {
            // A partial clone has the files of its checkout, and not those of its history.
            Err(_) if matches!(remote, Remote::Folder(_)) => {
                let lacking = "Cannot copy the commit. If the clone is sparse and partial, run: git sparse-checkout disable";
                self.fetch(remote, &refspec, &["--depth=1"])
                    .await
                    .context(lacking)
            }
            result => result,
        }
    }

    async fn fetch(&self, remote: &Remote, refspec: &str, options: &[&str]) -> Result<()> {
        let command = [&["fetch", "--quiet", "--update-shallow"], options].concat();
        remote
            .run(&self.git, &command, refspec)
            .await
            .with_context(|| format!("Cannot fetch from {}", remote.url()))?;
        Ok(())
    }

    async fn lock(&self) -> Result<File> {
        let alone = lock(self.folder.join("lock")).await?;
        if !self.folder.join("HEAD").exists() {
            // What `git init --bare` would write, without the time that it takes. `HEAD` marks it as whole.
            let format = self.object_format;
            let config = format!(
                "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n"
            );
            std::fs::create_dir_all(self.folder.join("refs"))?;
            std::fs::write(self.folder.join("config"), config)?;
            std::fs::write(self.folder.join("HEAD"), "ref: refs/heads/none\n")?;
        }
        Ok(alone)
    }

    /// The mode, id and path of each file in `commit` whose path is wanted.
    pub async fn entries(
        &self,
        commit: &Oid,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let entries = self
            .git
            .text(&["ls-tree", "-r", "-z", commit.as_str()])
            .await?;
        let wanted = entries.split('\0').filter(|entry| {
            entry
                .split_once('\t')
                .is_some_and(|(_, path)| is_wanted(path))
        });
        Ok(wanted.map(String::from).collect())
    }

    /// A file name for `key`, and for this repository alone.
    pub fn name_for(&self, key: impl std::hash::Hash) -> String {
        format!("{}-{}", short_name(&self.folder), short_name(key))
    }

    /// The commits at which the history is cut off, one a line.
    pub fn shallow(&self) -> String {
        std::fs::read_to_string(self.folder.join("shallow")).unwrap_or_default()
    }
}

fn short_name(key: impl std::hash::Hash) -> String {
    format!(
        "{:016x}",
        BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
    )
}
