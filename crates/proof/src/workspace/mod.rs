//! The checkout inside a sandbox. Scripts there do the work, and all that comes back is bytes.

mod checkpoint;
mod pending;

use anyhow::{Context, Result};
use pullwright_git::{GitError, Remote};
use pullwright_protocol::{Oid, Snapshot};
use pullwright_sandbox::{Backend, Command, Gone, LENT_OBJECTS, Sandbox, shell::PROFILE};

pub use self::{
    checkpoint::{Look, Recorder, Unreadable},
    pending::Pending,
};
use crate::{Project, setup};

/// Where a sandbox that cannot borrow the mirror's objects is sent a pack of them.
const SENT_OBJECTS: &str = "/var/tmp/.pullwright-history";

/// Fills an empty workspace with the project's commit and its history.
pub async fn check_out(project: &Project, sandbox: &dyn Sandbox) -> Result<()> {
    let Project {
        commit,
        base_branch,
        ..
    } = project;
    let mirror = project.mirror();
    if let Some(folder) = &project.folder {
        mirror
            .fetch_commit(&Remote::Folder(folder.clone()), commit)
            .await?;
    }
    let history = match project.sandboxes.backend {
        Backend::Local(_) => mirror.whole_history(base_branch.as_ref()).await?,
        _ => mirror.recent_history(commit, base_branch.as_ref()).await?,
    };
    let objects = match &history.pack {
        Some(pack) => {
            sandbox.write(SENT_OBJECTS, pack).await?;
            SENT_OBJECTS
        }
        None => LENT_OBJECTS,
    };
    let shallow = history.shallow.iter().map(|id| format!("{id}\n"));
    let refs = history
        .refs
        .iter()
        .map(|it| format!("{} {}\n", it.id, it.name));
    let input = String::from_iter(shallow.chain(refs));

    let script = Command::bash(include_str!("checkout.sh"))
        .arg(objects)
        .arg(commit)
        .arg(PROFILE)
        .arg(setup::profile(&project.config));
    match sandbox.output(&script, input.as_bytes(), 0).await {
        Ok(_) => Ok(()),
        Err(error) if error.is::<Gone>() => Err(error),
        // The sandbox's git reads the mirror's objects, so its failure may be the mirror's.
        Err(error) => {
            Err(GitError::new(format!("{error:#}"))).context("Cannot check the repository out")
        }
    }
}

/// Lays `tree` over a fresh checkout, as uncommitted work.
pub async fn restore(project: &Project, sandbox: &dyn Sandbox, tree: &Oid) -> Result<()> {
    restore_snapshot(project, sandbox, &Snapshot::of(tree.clone(), None)).await
}

/// The same for a snapshot. Its merge, if it has one, is under way again.
pub async fn restore_snapshot(
    project: &Project,
    sandbox: &dyn Sandbox,
    snapshot: &Snapshot,
) -> Result<()> {
    let Snapshot { tree, merged, .. } = snapshot;
    let pack = project.custody.pack(tree, [&project.commit]).await?;
    let merged = merged.as_ref().map_or("", Oid::as_str);
    let script = Command::bash(include_str!("restore.sh"))
        .arg(tree)
        .arg(merged);
    sandbox
        .output(&script, &pack, 0)
        .await
        .context("Cannot restore the work so far")?;
    Ok(())
}
