//! The history that a sandbox gets.

use std::collections::HashSet;

use anyhow::Result;

use super::Mirror;
use crate::run::Basis;

const RECENT_COMMITS: usize = 50;
/// Back to the merge base or the nearest tag.
const MAX_COMMITS: usize = 1000;

pub struct History {
    /// Lines of `shallow` and of `packed-refs`.
    pub lines: String,
    /// For a sandbox that cannot read the mirror.
    pub pack: Option<Vec<u8>>,
}

impl Mirror {
    pub async fn whole_history(&self, basis: &Basis) -> Result<History> {
        let tags = self
            .git
            .text(&[
                "for-each-ref",
                "--format=%(objectname) %(refname)",
                "refs/tags",
            ])
            .await?;
        let target = basis
            .target
            .iter()
            .map(|target| format!("{} refs/remotes/origin/{}\n", target.commit, target.name));
        Ok(History {
            lines: format!("{}{tags}\n{}", self.shallow(), String::from_iter(target)),
            pack: None,
        })
    }

    /// The latest commits, and those back to the merge base and the nearest tag, which builds ask for.
    pub async fn recent_history(&self, basis: &Basis) -> Result<History> {
        let head = basis.commit.as_str();
        let mut landmarks = Vec::new();
        if let Ok(tag) = self
            .git
            .text(&["describe", "--tags", "--abbrev=0", head])
            .await
        {
            let name = format!("refs/tags/{tag}");
            landmarks.push((self.git.text(&["rev-parse", &name]).await?, name));
        }
        if let Some(target) = &basis.target
            && let Ok(merge_base) = self
                .git
                .text(&["merge-base", head, target.commit.as_str()])
                .await
        {
            landmarks.push((merge_base, format!("refs/remotes/origin/{}", target.name)));
        }

        let list = async |most: usize, range: &[&str]| {
            self.git
                .text(
                    &[
                        &["rev-list", "--parents", &format!("--max-count={most}")],
                        range,
                    ]
                    .concat(),
                )
                .await
        };
        let mut commits = list(RECENT_COMMITS, &[head]).await?;
        for (landmark, _) in &landmarks {
            commits = [
                commits,
                list(MAX_COMMITS, &[head, "--not", landmark]).await?,
                list(1, &[landmark]).await?,
            ]
            .join("\n");
        }
        let commits = Vec::from_iter(
            commits
                .lines()
                .filter(|line| !line.is_empty())
                .map(|line| Vec::from_iter(line.split(' '))),
        );
        let ids: HashSet<&str> = commits.iter().map(|commit| commit[0]).collect();
        let already_cut = self.shallow();
        let is_cut = |commit: &&Vec<&str>| {
            commit.iter().any(|id| !ids.contains(id)) || already_cut.contains(commit[0])
        };
        let cut: HashSet<&str> = commits
            .iter()
            .filter(is_cut)
            .map(|commit| commit[0])
            .collect();

        let tips = ids
            .iter()
            .copied()
            .chain(landmarks.iter().map(|(id, _)| id.as_str()));
        let request = cut
            .iter()
            .map(|id| format!("--shallow {id}\n"))
            .chain(tips.map(|id| format!("{id}\n")));
        let pack = self
            .git
            .bytes(
                &["pack-objects", "-q", "--revs", "--stdout"],
                String::from_iter(request).as_bytes(),
            )
            .await?;
        let refs = landmarks.iter().map(|(id, name)| format!("{id} {name}\n"));
        Ok(History {
            lines: cut.iter().map(|id| format!("{id}\n")).chain(refs).collect(),
            pack: Some(pack),
        })
    }
}
