//! `list_files` and `search_code`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use ignore::overrides::OverrideBuilder;
use pullwright_sandbox::{Command, WORKSPACE};

use super::{Tools, files::shortened};

const MAX_LISTING_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 300;
const MAX_MATCHES: usize = 200;
const MAX_MATCH_CHARS: usize = 300;

/// A deleted file is listed twice, and so dropped.
/// `find` serves where git knows nothing: an ignored folder asked for by name, or a broken `.git`.
const LIST: &str = r#"[[ -e $1 ]] || { echo "$1 does not exist. Use list_files to see what does." >&2; exit 1; }
    [[ -L $1 ]] && set -- "$(realpath --relative-base=. -- "$1")"
    files() { git --literal-pathspecs ls-files -z --deduplicate "${@:2}" -- "$1" 2>/dev/null; }
    { files "$1" --cached --others --exclude-standard; files "$1" --deleted; } | LC_ALL=C sort -z | LC_ALL=C uniq -zu |
        grep -z . || find "${1/#-/./-}" -name .git -prune -o ! -type d -print0 2>/dev/null || true"#;

/// The first `grep` picks the text files: in the C locale, those in any 8-bit encoding.
const GREP: &str = r#"export LC_ALL=C.UTF-8
    grep -P -e "$1" </dev/null; (($? < 2)) || { echo "Mend the pattern: escape any literal ( [ { + * ?" >&2; exit 1; }
    LC_ALL=C xargs -0 grep -lIsZ -D skip -d skip -e '' -- | xargs -0r grep -anHP -e "$1" -- 2>/dev/null |
        cut -b "1-$2" | head -n "$3""#;

impl Tools<'_> {
    pub(super) async fn list_files(&self, path: Option<String>) -> Result<String> {
        let listing = self.listing(path).await?;
        let listing = listing.to_str_lossy();
        let files = Vec::from_iter(listing.split_terminator('\0'));
        let mut entries = outline(&files, 0);
        for depth in 1..32 {
            let deeper = outline(&files, depth);
            if deeper.len() > MAX_ENTRIES && entries.len() > 1 {
                break;
            }
            entries = deeper;
        }
        let line = |(entry, count): (&&str, &usize)| match entry.ends_with('/') {
            true => format!("{entry} ({count} files)\n"),
            false => format!("{entry}\n"),
        };
        Ok(if files.is_empty() {
            "[No files.]".into()
        } else {
            entries.iter().map(line).collect()
        })
    }

    pub(super) async fn search_code(
        &self,
        pattern: &str,
        path: Option<String>,
        glob: Option<String>,
    ) -> Result<String> {
        let mut wanted = OverrideBuilder::new("");
        if let Some(glob) = glob.filter(|glob| !glob.is_empty()) {
            // Unanchored, so that it means the same under any `path`.
            wanted.add(&if glob.starts_with('!') {
                glob
            } else {
                format!("**/{}", glob.trim_start_matches("./"))
            })?;
        }
        let (wanted, listing) = (wanted.build()?, self.listing(path).await?);
        let files = listing.split_inclusive(|&byte| byte == 0);
        let is_wanted = |file: &&[u8]| {
            !wanted
                .matched(file[..file.len() - 1].to_path_lossy(), false)
                .is_ignore()
        };
        let files = bstr::concat(files.filter(is_wanted));
        ensure!(
            !files.is_empty(),
            "No file is under that path and matches that glob. Use list_files to look."
        );

        let pattern = match pattern
            .strip_suffix('$')
            .filter(|start| !start.ends_with('\\'))
        {
            Some(start) => format!(r"{start}\r?$"),
            None => pattern.into(),
        };
        let line_bytes = 4 * (MAX_MATCH_CHARS + 1);
        let grep = Command::bash(GREP)
            .arg(pattern)
            .arg(line_bytes)
            .arg(MAX_MATCHES + 1);
        let matches = self
            .sandbox
            .output(&grep, &files, (line_bytes + 1) * (MAX_MATCHES + 1))
            .await?;
        let mut shown = String::new();
        for (count, line) in matches.lines().enumerate() {
            let line = shortened(line, MAX_MATCH_CHARS);
            if count == MAX_MATCHES || shown.len() + line.len() > self.room / 2 {
                return Ok(format!(
                    "{shown}[Cut after {count} matches. Narrow the pattern, path or glob.]"
                ));
            }
            shown += &(line + "\n");
        }
        Ok(if shown.is_empty() {
            "[No matches.]".into()
        } else {
            shown
        })
    }

    /// Paths, each ended by a NUL.
    async fn listing(&self, path: Option<String>) -> Result<Vec<u8>> {
        let path = path
            .filter(|path| !matches!(path.as_str(), "" | "/"))
            .unwrap_or(WORKSPACE.into());
        self.sandbox
            .output(&Command::bash(LIST).arg(path), b"", MAX_LISTING_BYTES)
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
