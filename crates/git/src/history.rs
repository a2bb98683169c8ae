//! The history that a sandbox gets.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use pullwright_protocol::{Branch, Oid};

use crate::Mirror;

const RECENT_COMMITS: usize = 50;
/// The most that are sent back to the merge base, or to the nearest tag.
const MAX_COMMITS: usize = 1000;
/// How many other branches are sent, from the one with the newest commit.
const RECENT_BRANCHES: usize = 20;

/// What a checkout needs besides its commit.
pub struct History {
    /// The commits at which the history is cut off.
    pub shallow: Vec<String>,
    pub refs: Vec<Ref>,
    /// The objects, for a sandbox that cannot read the mirror.
    pub pack: Option<Vec<u8>>,
}

/// A tag or a branch.
pub struct Ref {
    pub id: String,
    pub name: String,
}

impl Ref {
    fn remote_branch(branch: &Branch) -> Self {
        Self {
            id: branch.commit.to_string(),
            name: format!("refs/remotes/origin/{}", branch.name),
        }
    }
}

impl Mirror {
    /// All that the mirror has, for a sandbox that borrows its objects.
    pub async fn whole_history(&self, target: Option<&Branch>) -> Result<History> {
        let list = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/tags",
        ];
        let tags = self.git.text(&list).await?;
        let tags = tags.lines().filter_map(|line| line.split_once(' '));
        let mut refs = Vec::from_iter(tags.map(|(id, name)| Ref {
            id: id.into(),
            name: name.into(),
        }));
        let others = self.branches_but(target).await?;
        refs.extend(others.iter().chain(target).map(Ref::remote_branch));
        Ok(History {
            shallow: self.shallow().lines().map(String::from).collect(),
            refs,
            pack: None,
        })
    }

    /// The latest commits, those back to the merge base and the nearest tag, and the latest of other branches.
    pub async fn recent_history(&self, head: &Oid, target: Option<&Branch>) -> Result<History> {
        let mut landmarks = Vec::new();
        let mut refs = Vec::from_iter(self.nearest_tag(head).await?);
        landmarks.extend(refs.iter().map(|tag| (head.to_string(), tag.id.clone())));
        if let Some(target) = target {
            if let Some(start) = self.git.merge_base(head, &target.commit).await? {
                landmarks
                    .extend([head, &target.commit].map(|tip| (tip.to_string(), start.to_string())));
            }
            refs.push(Ref::remote_branch(target));
        }
        let mut parents = self.parents(RECENT_COMMITS, &[head.as_str()]).await?;
        for (tip, landmark) in &landmarks {
            parents.extend(self.parents(MAX_COMMITS, &[tip, "--not", landmark]).await?);
            parents.extend(self.parents(1, &[landmark]).await?);
        }
        let others = self.branches_but(target).await?;
        refs.extend(others.iter().take(RECENT_BRANCHES).map(Ref::remote_branch));
        for Ref { id, .. } in refs.iter().filter(|it| !it.name.starts_with("refs/tags/")) {
            parents.extend(self.parents(RECENT_COMMITS, &[id]).await?);
        }

        let already_cut = self.shallow();
        let already_cut = HashSet::<&str>::from_iter(already_cut.lines());
        let mut shallow = Vec::new();
        for (commit, its_parents) in &parents {
            let lacks_a_parent = its_parents.iter().any(|id| !parents.contains_key(id));
            if lacks_a_parent || already_cut.contains(commit.as_str()) {
                shallow.push(commit.clone());
            }
        }

        let mut request = String::from_iter(shallow.iter().map(|id| format!("--shallow {id}\n")));
        for id in parents.keys().chain(refs.iter().map(|it| &it.id)) {
            request += &format!("{id}\n");
        }
        let pack = ["pack-objects", "-q", "--revs", "--stdout"];
        let pack = Some(self.git.bytes(&pack, request.as_bytes()).await?);
        Ok(History {
            shallow,
            refs,
            pack,
        })
    }

    async fn nearest_tag(&self, head: &Oid) -> Result<Option<Ref>> {
        let describe = ["describe", "--tags", "--abbrev=0", head.as_str()];
        let Ok(tag) = self.git.text(&describe).await else {
            return Ok(None);
        };
        let name = format!("refs/tags/{tag}");
        let id = self.git.text(&["rev-parse", &name]).await?;
        Ok(Some(Ref { id, name }))
    }

    /// The other branches. `target` must stay where the run found it, though a later fetch may have moved it.
    async fn branches_but(&self, target: Option<&Branch>) -> Result<Vec<Branch>> {
        let mut branches = self.branches().await?;
        branches.retain(|branch| target.is_none_or(|target| target.name != branch.name));
        Ok(branches)
    }

    /// The newest commits of `range`, each with its parents.
    async fn parents(&self, most: usize, range: &[&str]) -> Result<HashMap<String, Vec<String>>> {
        let list = ["rev-list", "--parents", &format!("--max-count={most}")];
        let listing = self.git.text(&[&list[..], range].concat()).await?;
        let commits = listing.lines().filter_map(|line| {
            let mut ids = line.split(' ').map(String::from);
            Some((ids.next()?, ids.collect()))
        });
        Ok(commits.collect())
    }
}
