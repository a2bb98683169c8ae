//! Writes git objects and small packs with no git process, which would cost more than the rest of a turn.

use std::{
    fs,
    io::{BufWriter, Read, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use aws_lc_rs::digest;
use bstr::{BString, ByteSlice};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use pullwright_protocol::Oid;

use crate::Custody;

/// A larger file is worth a git process, which stores only how it differs from its last version.
const MAX_WHOLE_BLOB_BYTES: u64 = 16 << 10;
const MAX_OWN_PACK_BYTES: u64 = 256 << 10;

/// The kinds of object that a checkpoint holds, with their numbers in a pack.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Tree = 2,
    Blob = 3,
}

/// A blob or a tree that [`Custody`] has written, with its place in the repository.
pub struct Object {
    pub id: Oid,
    pub(crate) kind: Kind,
    pub(crate) path: BString,
}

impl Custody {
    /// Stores a file's content, and returns its id.
    pub fn write_blob(&self, content: &[u8]) -> Result<Oid> {
        self.write_object(Kind::Blob, content)
    }

    pub(crate) fn write_object(&self, kind: Kind, content: &[u8]) -> Result<Oid> {
        let name = match kind {
            Kind::Tree => "tree",
            Kind::Blob => "blob",
        };
        let header = format!("{name} {}\0", content.len());
        let id: Oid = hex::encode(self.hash(&[header.as_bytes(), content])).parse()?;
        let path = self.path_of(&id);
        if path.exists() {
            return Ok(id);
        }
        // Not compressed, since the folder is deleted when the run's work ends.
        let file = tempfile::NamedTempFile::new_in(self.objects.path())?;
        let mut stream = ZlibEncoder::new(BufWriter::new(&file), Compression::none());
        stream.write_all(header.as_bytes())?;
        stream.write_all(content)?;
        stream.finish()?.flush()?;
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        file.persist(path)?;
        Ok(id)
    }

    fn path_of(&self, id: &Oid) -> PathBuf {
        let (folder, name) = id.as_str().split_at(2);
        self.objects.path().join(folder).join(name)
    }

    fn hash(&self, parts: &[&[u8]]) -> digest::Digest {
        let mut hash = digest::Context::new(match self.mirror.object_format {
            "sha256" => &digest::SHA256,
            _ => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        });
        for part in parts {
            hash.update(part);
        }
        hash.finish()
    }

    /// A pack of `objects`. It may hold them as differences from those of `earlier`, a tree or a commit.
    pub async fn pack_objects(&self, objects: &[Object], earlier: &Oid) -> Result<Vec<u8>> {
        let mut total = 0;
        for object in objects {
            let size = fs::metadata(self.path_of(&object.id))?.len();
            total += size;
            if total > MAX_OWN_PACK_BYTES
                || object.kind == Kind::Blob && size > MAX_WHOLE_BLOB_BYTES
            {
                return self.thin_pack(objects, earlier).await;
            }
        }
        self.plain_pack(objects)
    }

    async fn thin_pack(&self, objects: &[Object], earlier: &Oid) -> Result<Vec<u8>> {
        let mut list = format!("-{earlier}\n").into_bytes();
        for Object { id, path, .. } in objects {
            // The path is only a hint, of where to find the earlier version.
            let hint = path.lines().next().unwrap_or_default();
            list.extend(
                [
                    id.as_str().as_bytes(),
                    b" ",
                    &hint[..hint.len().min(4000)],
                    b"\n",
                ]
                .concat(),
            );
        }
        let pack = ["pack-objects", "-q", "--stdout", "--threads=1"];
        self.git.bytes(&pack, &list).await
    }

    /// A pack of whole objects, as `gitformat-pack(5)` describes it.
    pub(crate) fn plain_pack(&self, objects: &[Object]) -> Result<Vec<u8>> {
        let mut pack = b"PACK\0\0\0\x02".to_vec();
        pack.extend(u32::try_from(objects.len())?.to_be_bytes());
        for object in objects {
            let mut stored = Vec::new();
            ZlibDecoder::new(fs::File::open(self.path_of(&object.id))?).read_to_end(&mut stored)?;
            let (_, content) = stored
                .split_once_str("\0")
                .context("An object is damaged.")?;

            // The kind and four bits of the size, then seven bits in each byte. The top bit says that more follow.
            let mut byte = (object.kind as u8) << 4 | (content.len() & 0xf) as u8;
            let mut rest = content.len() >> 4;
            while rest > 0 {
                pack.push(byte | 0x80);
                byte = (rest & 0x7f) as u8;
                rest >>= 7;
            }
            pack.push(byte);
            let mut stream = ZlibEncoder::new(&mut pack, Compression::fast());
            stream.write_all(content)?;
            stream.finish()?;
        }
        let checksum = self.hash(&[&pack]);
        pack.extend(checksum.as_ref());
        Ok(pack)
    }
}
