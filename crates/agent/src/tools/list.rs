//! `list_files`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use pullwright_sandbox::{Command, WORKSPACE};

use super::Tools;

const MAX_LISTING_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 300;

/// Prints the files under `$1`, each ended by a NUL. A deleted file is listed twice, and so
/// dropped. `find` serves where git knows nothing: an ignored folder asked for by name, a submodule,
/// or a broken `.git`.
const LIST: &str = r#"[[ -e $1 ]] || { echo "$1 does not exist. Use list_files to see what does." >&2; exit 1; }
    [[ ! -d $1 || $1 == "$PWD" || $(ls -A -- "$1") ]] || { echo "$1 is an empty folder." >&2; exit 1; }
    [[ -L $1 ]] && set -- "$(realpath --relative-base=. -- "$1")"
    files() { [[ -f $1/.git ]] || git --literal-pathspecs ls-files -z --deduplicate "${@:2}" -- "$1" 2>/dev/null; }
    { files "$1" --cached --others --exclude-standard; files "$1" --deleted; } | LC_ALL=C sort -z | LC_ALL=C uniq -zu |
        grep -z . || find "${1/#-/./-}" -name .git -prune -o ! -type d -print0 2>/dev/null || true"#;

impl Tools<'_> {
    pub(super) async fn list_files(&self, path: Option<String>) -> Result<String> {
        let listing = self.listing(path).await?;
        let listing = listing.to_str_lossy();
        let files: Vec<&str> = listing.split_terminator('\0').collect();
        if files.is_empty() {
            return Ok("[No files.]".into());
        }
        let mut shown = String::new();
        for (entry, count) in deepest_outline(&files) {
            shown += entry;
            if entry.ends_with('/') {
                shown += &format!(" ({count} files)");
            }
            shown.push('\n');
        }
        Ok(shown)
    }

    /// The paths of the files under `path`, each ended by a NUL.
    pub(super) async fn listing(&self, path: Option<String>) -> Result<Vec<u8>> {
        let path = path
            .filter(|path| !path.is_empty())
            .unwrap_or(WORKSPACE.into());
        ensure!(
            path != "/",
            "/ is the whole sandbox. For the repository, leave `path` out."
        );
        self.sandbox
            .output(
                &Command::bash(LIST).arg(path).reading(),
                b"",
                MAX_LISTING_BYTES,
            )
            .await
    }
}

/// Files down to `depth` folders, and the folders at that depth with the number of files in each.
fn outline<'a>(files: &[&'a str], depth: usize) -> BTreeMap<&'a str, usize> {
    let mut entries = BTreeMap::new();
    for file in files {
        let end = file
            .match_indices('/')
            .nth(depth)
            .map_or(file.len(), |(slash, _)| slash + 1);
        *entries.entry(&file[..end]).or_default() += 1;
    }
    entries
}

/// The deepest outline within [`MAX_ENTRIES`]. A lone folder is opened whatever its size.
fn deepest_outline<'a>(files: &[&'a str]) -> BTreeMap<&'a str, usize> {
    let mut entries = outline(files, 0);
    for depth in 1..32 {
        let deeper = outline(files, depth);
        if deeper.len() > MAX_ENTRIES && entries.len() > 1 {
            break;
        }
        entries = deeper;
    }
    entries
}
