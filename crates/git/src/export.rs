//! A tree as a list of edits, for a server that builds the tree itself.

use std::collections::HashSet;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use pullwright_protocol::Oid;

use crate::{Custody, tree::Mode};

/// What becomes of one path.
pub struct Edit {
    pub path: String,
    /// The mode that it gets, or that it had where it is deleted.
    pub mode: Mode,
    pub content: Content,
}

/// What a path comes to hold.
pub enum Content {
    Deleted,
    /// An object that the server has, or a submodule's commit.
    Known(Oid),
    New(Vec<u8>),
}

/// One line of git's raw diff.
struct Difference {
    path: String,
    old: Option<(Mode, Oid)>,
    new: Option<(Mode, Oid)>,
}

impl Custody {
    /// The edits that make `tree` of the last of `parents`, deletions first. The server has all of `parents`.
    pub async fn export(&self, tree: &Oid, parents: &[&Oid]) -> Result<Vec<Edit>> {
        let (base, others) = parents.split_last().context("The commit has no parent.")?;
        let differences = self.differences(base, tree).await?;
        let mut known = HashSet::new();
        known.extend(differences.iter().filter_map(|it| Some(it.old.clone()?.1)));
        for other in others {
            let of_other = self.differences(base, other).await?;
            known.extend(of_other.into_iter().filter_map(|it| Some(it.new?.1)));
        }

        let new = differences.iter().filter_map(|it| it.new.as_ref());
        let unknown = new.filter(|(mode, id)| mode.is_blob() && !known.contains(id));
        let request = String::from_iter(unknown.map(|(_, id)| format!("{id}\n")));
        let blobs = self
            .git
            .bytes(&["cat-file", "--batch=%(objectsize)"], request.as_bytes())
            .await?;
        let mut blobs = &blobs[..];

        let mut edits = Vec::new();
        for Difference { path, old, new } in differences {
            let (mode, content) = match (old, new) {
                (_, Some((mode, id))) if !mode.is_blob() || known.contains(&id) => {
                    (mode, Content::Known(id))
                }
                (_, Some((mode, _))) => (
                    mode,
                    Content::New(next_blob(&mut blobs).context("git cat-file ended early")?),
                ),
                (Some((mode, _)), None) => (mode, Content::Deleted),
                (None, None) => continue,
            };
            edits.push(Edit {
                path,
                mode,
                content,
            });
        }
        edits.sort_by_key(|edit| !matches!(edit.content, Content::Deleted));
        Ok(edits)
    }

    async fn differences(&self, from: &Oid, to: &Oid) -> Result<Vec<Difference>> {
        let compare = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            from.as_str(),
            to.as_str(),
        ];
        let raw = self.git.bytes(&compare, b"").await?;
        let raw = String::from_utf8_lossy(&raw);
        let fields = Vec::from_iter(raw.split('\0'));
        // The mode of a side that has no file is zero.
        let side = |mode: &str, id: &str| {
            Some((
                Mode::of(u32::from_str_radix(mode, 8).ok()?)?,
                id.parse().ok()?,
            ))
        };
        let mut differences = Vec::new();
        for [about, path] in fields.as_chunks().0 {
            if let [old_mode, new_mode, old_id, new_id, _] =
                Vec::from_iter(about.trim_start_matches(':').split(' '))[..]
            {
                differences.push(Difference {
                    path: path.to_string(),
                    old: side(old_mode, old_id),
                    new: side(new_mode, new_id),
                });
            }
        }
        Ok(differences)
    }
}

/// Takes one blob off the front of `cat-file`'s reply: its size on a line, its content, and a line break.
fn next_blob(reply: &mut &[u8]) -> Option<Vec<u8>> {
    let (size, rest) = reply.split_once_str("\n")?;
    let (content, rest) = rest.split_at_checked(size.to_str().ok()?.parse().ok()?)?;
    *reply = rest.get(1..)?;
    Some(content.into())
}
