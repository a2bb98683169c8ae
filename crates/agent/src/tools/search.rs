//! `list_files` and `search_code`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use ignore::overrides::{Override, OverrideBuilder};
use pullwright_sandbox::{Command, WORKSPACE};

use super::{Tools, files::shortened};

const MAX_LISTING_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 300;
const MAX_MATCHES: usize = 200;
const MAX_MATCH_CHARS: usize = 300;

/// Prints the files under `$1`, each ended by a NUL. A deleted file is listed twice, and so
/// dropped. `find` serves where git knows nothing: an ignored folder asked for by name, a submodule,
/// or a broken `.git`.
const LIST: &str = r#"[[ -e $1 ]] || { echo "$1 does not exist. Use list_files to see what does." >&2; exit 1; }
    [[ ! -d $1 || $1 == "$PWD" || $(ls -A -- "$1") ]] || { echo "$1 is an empty folder." >&2; exit 1; }
    [[ -L $1 ]] && set -- "$(realpath --relative-base=. -- "$1")"
    files() { [[ -f $1/.git ]] || git --literal-pathspecs ls-files -z --deduplicate "${@:2}" -- "$1" 2>/dev/null; }
    { files "$1" --cached --others --exclude-standard; files "$1" --deleted; } | LC_ALL=C sort -z | LC_ALL=C uniq -zu |
        grep -z . || find "${1/#-/./-}" -name .git -prune -o ! -type d -print0 2>/dev/null || true"#;

/// Searches the files that its input names. The first `grep` over them picks the text files: in the
/// C locale, those in any 8-bit encoding.
const GREP: &str = r#"export LC_ALL=C.UTF-8
    grep -P -e "$1" </dev/null; (($? < 2)) || { echo "Mend the pattern: escape any literal ( [ { + * ?" >&2; exit 1; }
    LC_ALL=C xargs -0 grep -lIsZ -D skip -d skip -e '' -- | xargs -0r grep -anHP -e "$1" -- 2>/dev/null |
        cut -b "1-$2" | head -n "$3""#;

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

    pub(super) async fn search_code(
        &self,
        pattern: &str,
        path: Option<String>,
        glob: Option<String>,
    ) -> Result<String> {
        let filter = glob_filter(&glob.unwrap_or_default())?;
        let listing = self.listing(path).await?;
        let mut files = Vec::new();
        for entry in listing.split_inclusive(|&byte| byte == 0) {
            let file = entry[..entry.len() - 1].to_path_lossy();
            if !filter.matched(file, false).is_ignore() {
                files.extend(entry);
            }
        }
        ensure!(
            !files.is_empty(),
            "No file is under that path and matches that glob. Use list_files to look."
        );

        // One more character and one more match than are shown, to tell when some are missing.
        let line_bytes = 4 * (MAX_MATCH_CHARS + 1);
        let lines = MAX_MATCHES + 1;
        let grep = Command::bash(GREP)
            .arg(allow_crlf(pattern))
            .arg(line_bytes)
            .arg(lines)
            .reading();
        let max_bytes = (line_bytes + 1) * lines;
        let matches = self.sandbox.output(&grep, &files, max_bytes).await?;
        Ok(show_matches(&matches, self.room / 2))
    }

    /// The paths of the files under `path`, each ended by a NUL.
    async fn listing(&self, path: Option<String>) -> Result<Vec<u8>> {
        let path = path
            .filter(|path| !matches!(path.as_str(), "" | "/"))
            .unwrap_or(WORKSPACE.into());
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

/// The filter for a search's `glob`. An empty one passes every file.
fn glob_filter(glob: &str) -> Result<Override> {
    let mut filter = OverrideBuilder::new("");
    if glob.starts_with('!') {
        filter.add(glob)?;
    } else if !glob.is_empty() {
        // Unanchored, so that it means the same under any `path`.
        filter.add(&format!("**/{}", glob.trim_start_matches("./")))?;
    }
    Ok(filter.build()?)
}

/// `pattern`, with a final `$` that also matches before a CR.
fn allow_crlf(pattern: &str) -> String {
    match pattern.strip_suffix('$') {
        Some(start) if !start.ends_with('\\') => format!(r"{start}\r?$"),
        _ => pattern.into(),
    }
}

/// As many of grep's lines as fit `max_bytes`.
fn show_matches(matches: &[u8], max_bytes: usize) -> String {
    if matches.is_empty() {
        return "[No matches.]".into();
    }
    let mut shown = String::new();
    for (count, line) in matches.lines().enumerate() {
        let line = shortened(line, MAX_MATCH_CHARS);
        if count == MAX_MATCHES || shown.len() + line.len() > max_bytes {
            return format!(
                "{shown}[Cut after {count} matches. Narrow the pattern, path or glob.]"
            );
        }
        shown += &line;
        shown.push('\n');
    }
    shown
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
