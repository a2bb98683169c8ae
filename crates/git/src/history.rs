//! The history that a sandbox gets.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use pullwright_protocol::{Branch, Oid};

use crate::Mirror;

const RECENT_COMMITS: usize = 50;
/// The most that are sent back to the merge base, or to the nearest tag.
const MAX_COMMITS: usize = 1000;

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
    fn remote_branch(name: &str, id: String) -> Self {
        let name = format!("refs/remotes/origin/{name}");
        Self { id, name }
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
        if let Some(target) = target {
            refs.push(Ref::remote_branch(&target.name, target.commit.to_string()));
        }
        Ok(History {
            shallow: self.shallow().lines().map(String::from).collect(),
            refs,
            pack: None,
        })
    }

    /// The latest commits, and those back to the merge base and the nearest tag, which builds ask for.
    pub async fn recent_history(&self, head: &Oid, target: Option<&Branch>) -> Result<History> {
        let head = head.as_str();
        let refs = self.landmarks(head, target).await?;
        let mut parents = self.parents(RECENT_COMMITS, &[head]).await?;
        for Ref { id, .. } in &refs {
            parents.extend(self.parents(MAX_COMMITS, &[head, "--not", id]).await?);
            parents.extend(self.parents(1, &[id]).await?);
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

    /// The tag that is nearest to `head`, and its merge base with `target`, where it has them.
    async fn landmarks(&self, head: &str, target: Option<&Branch>) -> Result<Vec<Ref>> {
        let mut refs = Vec::new();
        if let Ok(tag) = self
            .git
            .text(&["describe", "--tags", "--abbrev=0", head])
            .await
        {
            let name = format!("refs/tags/{tag}");
            let id = self.git.text(&["rev-parse", &name]).await?;
            refs.push(Ref { id, name });
        }
        if let Some(target) = target
            && let Ok(id) = self
                .git
                .text(&["merge-base", head, target.commit.as_str()])
                .await
        {
            refs.push(Ref::remote_branch(&target.name, id));
        }
        Ok(refs)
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
