//! Asks a sandbox about its files. All that comes back is untrusted bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use pullwright_git::tree::Mode;
use pullwright_protocol::Oid;
use pullwright_sandbox::{Command, Gone, Sandbox};

const MAX_LIST_BYTES: usize = 128 << 20;

/// A copy of the checkout's `.git`, whose index stays the base's. So the model may do as it likes with the first.
const GIT: &str = "export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_CONFIG_GLOBAL=/dev/null XDG_CONFIG_HOME=/dev/null LC_ALL=C";

/// Prints five lists, with one more NUL between two. A submodule that is broken fails the first try.
const SURVEY: &str = r#"set -e
    status() { git status --porcelain -z --untracked-files=all --ignored=matching --no-renames --ignore-submodules="$1"; }
    status untracked 2>/dev/null || status all
    printf '\0'; cat "$GIT_DIR/set-up"
    printf '\0'; cat "$GIT_DIR/ignored"
    export GIT_INDEX_FILE=$PWD/.git/index
    printf '\0'; GIT_DIR=.git git ls-files -z --cached --ignored --exclude-standard 2>/dev/null || true
    printf '\0'; [[ -f .gitmodules ]] || exit 0
    git ls-files -z --stage 2>/dev/null | grep -z ^160000 | while IFS=$' \t' read -rd '' _ id _ path; do
        printf '%s %s\0' "$id" "$path"
        [[ -e $path/.git || -z $(ls -A -- "$path" 2>/dev/null) ]] || printf 'written %s\0' "$path"
    done"#;

/// Prints those of the paths in its input that hold a file from after set-up.
const CHANGED_SINCE_SETUP: &str = r#"while IFS= read -rd '' path; do
        [[ -z $(find "./$path" -type f -cnewer "$GIT_DIR/ignored" -print -quit 2>/dev/null) ]] || printf '%s\0' "$path"
    done"#;

/// Prints the time, then a record for each path that exists.
const STAT: &str = r#"printf '%(%s)T\0' -1
    xargs -0 stat --printf '%f %s %Z %i:%.9Z %n\0' -- 2>/dev/null; (($? == 0 || $? == 123))"#;

/// Tar reads with no `mmap`, so a file that shrinks meanwhile is a warning, and no bus error.
const READ: &str = r#"exec 3>&1
    said=$(LC_ALL=C TAR_OPTIONS= exec tar --create --file=- --format=gnu --numeric-owner --no-recursion --hard-dereference \
        --ignore-failed-read --null --files-from=- 2>&1 >&3) && [[ $said != *shrank* && $said != *"$1"* ]] && exit
    echo "$said" >&2; exit 1"#;

/// Converts its input as git would the new file `$1`. Our own git folder turns all conversion off.
const CONVERT: &str = r#"set -e; GIT_DIR+=/converting
    [[ -d $GIT_DIR ]] || env -u GIT_WORK_TREE git init --quiet --bare --template=
    git cat-file blob "$(git hash-object -w --stdin --path "$1" 2>/dev/null)""#;

/// The error for files that a sandbox which still runs could not show. Trying again may help.
#[derive(Debug, thiserror::Error)]
#[error("The workspace's files could not be read")]
pub struct Unreadable;

/// How the workspace differs from the base, as git sees it. A folder's path ends in a slash.
#[derive(Default)]
pub struct Survey {
    /// The base's files that are changed or gone.
    pub changed: Vec<BString>,
    /// Those of them that are gone.
    pub deleted: BTreeSet<BString>,
    pub untracked: Vec<BString>,
    pub ignored: Vec<BString>,
    /// What was untracked when set-up had ended, and what was ignored.
    pub from_setup: Vec<BString>,
    pub ignored_at_setup: Vec<BString>,
    /// Ignored files in the model's own index, where only `git add --force` puts a new one.
    pub forced: Vec<BString>,
    /// The submodules in that index, each with its commit. `None` for one that was never fetched and yet has files.
    pub submodules: Vec<(BString, Option<Oid>)>,
}

/// What `stat` says of a file or a link.
#[derive(Clone)]
pub struct Stat {
    pub size: u64,
    /// Differs once the file has changed. `None` for one so new that it could change again within the clock's tick.
    pub version: Option<BString>,
}

/// A file's content, or a link's target.
pub struct Content {
    pub path: BString,
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

/// What to do with a file that is written while it is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Restless {
    Fail,
    /// Take what was read, as is right for a log that never rests.
    Take,
}

pub async fn ask(
    sandbox: &dyn Sandbox,
    command: Command,
    input: &[u8],
    max: usize,
) -> Result<Vec<u8>> {
    match sandbox.output(&command, input, max).await {
        Err(error) if !error.is::<Gone>() => Err(error.context(Unreadable)),
        output => output,
    }
}

pub fn git(script: &str) -> Command {
    Command::bash(&format!("{GIT}\n{script}"))
}

fn list<'a>(paths: impl IntoIterator<Item = &'a BString>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(path.as_slice());
        list.push(0);
    }
    list
}

/// Whether `path` is relative, and names each of its parts plainly. It may end in a slash.
pub fn is_plain(path: &[u8]) -> bool {
    const MAX_BYTES: usize = 4096;
    let mut names = path.strip_suffix(b"/").unwrap_or(path).split_str("/");
    path.len() <= MAX_BYTES
        && !path.contains(&0)
        && names.all(|name| !matches!(name, b"" | b"." | b".."))
}

fn plain_paths<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<BString> {
    let plain = paths.into_iter().filter(|path| is_plain(path));
    plain.map(BString::from).collect()
}

pub async fn survey(sandbox: &dyn Sandbox) -> Result<Survey> {
    let output = ask(sandbox, git(SURVEY), b"", MAX_LIST_BYTES).await?;
    Ok(read_survey(&output))
}

pub fn read_survey(output: &[u8]) -> Survey {
    let fields = Vec::from_iter(output.split_str("\0"));
    let mut lists = fields.split(|field| field.is_empty());
    let mut next_list = || lists.next().unwrap_or_default().iter().copied();
    let mut survey = Survey::default();
    for (state, path) in next_list().filter_map(|entry| entry.split_at_checked(3)) {
        let list = match state {
            b"?? " => &mut survey.untracked,
            b"!! " => &mut survey.ignored,
            _ => &mut survey.changed,
        };
        list.extend(plain_paths([path]));
        if state == b" D " {
            survey.deleted.extend(plain_paths([path]));
        }
    }
    survey.from_setup = plain_paths(next_list());
    survey.ignored_at_setup = plain_paths(next_list());
    survey.forced = plain_paths(next_list());
    for (commit, path) in next_list().filter_map(|entry| entry.split_once_str(" ")) {
        if is_plain(path) {
            survey
                .submodules
                .push((path.into(), commit.to_str_lossy().parse().ok()));
        }
    }
    survey
}

/// The untracked files in `folders`, ignored or not.
pub async fn files_in(sandbox: &dyn Sandbox, folders: &[&BString]) -> Result<Vec<BString>> {
    ask_for_paths(
        sandbox,
        "xargs -0 git --literal-pathspecs ls-files -z --others --",
        folders,
    )
    .await
}

/// Those of `paths`, which set-up made, in which a file has been written since.
pub async fn changed_since_setup(
    sandbox: &dyn Sandbox,
    paths: &[&BString],
) -> Result<Vec<BString>> {
    ask_for_paths(sandbox, CHANGED_SINCE_SETUP, paths).await
}

async fn ask_for_paths(
    sandbox: &dyn Sandbox,
    script: &str,
    paths: &[&BString],
) -> Result<Vec<BString>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let input = list(paths.iter().copied());
    let output = ask(sandbox, git(script), &input, MAX_LIST_BYTES).await?;
    Ok(plain_paths(output.split_str("\0")))
}

/// Those of `paths` that are files or links.
pub async fn stat(sandbox: &dyn Sandbox, paths: &[&BString]) -> Result<BTreeMap<BString, Stat>> {
    if paths.is_empty() {
        return Ok(BTreeMap::new());
    }
    // To `stat`, a lone dash would be its input.
    let paths = Vec::from_iter(
        paths
            .iter()
            .map(|path| [b"./", path.as_slice()].concat().into()),
    );
    let output = ask(sandbox, Command::bash(STAT), &list(&paths), MAX_LIST_BYTES).await?;
    Ok(read_stats(&output))
}

pub fn read_stats(output: &[u8]) -> BTreeMap<BString, Stat> {
    let number = |text: &[u8], radix| u64::from_str_radix(text.to_str().ok()?, radix).ok();
    let mut records = output.split_str("\0");
    let now = records.next().and_then(|now| number(now, 10)).unwrap_or(0);
    let read = |record: &[u8]| {
        let [mode, size, changed, version, path] = Vec::from_iter(record.splitn_str(5, " "))[..]
        else {
            return None;
        };
        let mode = Mode::of(number(mode, 16)?.try_into().ok()?)?;
        let is_settled = number(changed, 10)? < now.saturating_sub(1);
        let stat = Stat {
            size: number(size, 10)?,
            version: is_settled.then(|| version.into()),
        };
        let path = path.strip_prefix(b"./")?;
        mode.is_blob().then(|| (path.into(), stat))
    };
    records.filter_map(read).collect()
}

/// A tar archive of those of `paths` that can be read, in at most `max_bytes`.
pub async fn read(
    sandbox: &dyn Sandbox,
    paths: &[&BString],
    max_bytes: usize,
    restless: Restless,
) -> Result<Vec<u8>> {
    let refused_warning = match restless {
        Restless::Fail => "tar:",
        Restless::Take => "shrank",
    };
    let command = Command::bash(READ).arg(refused_warning);
    ask(sandbox, command, &list(paths.iter().copied()), max_bytes).await
}

/// The files and links of an archive.
pub fn unpack(archive: &[u8]) -> Result<Vec<Content>> {
    let mut contents = Vec::new();
    for entry in tar::Archive::new(archive).entries().context(Unreadable)? {
        let mut entry = entry.context(Unreadable)?;
        let path = BString::from(entry.path_bytes().into_owned());
        let mut bytes = Vec::new();
        let mode = match entry.header().entry_type() {
            tar::EntryType::Symlink => {
                bytes.extend(&*entry.link_name_bytes().unwrap_or_default());
                Mode::Link
            }
            tar::EntryType::Regular => {
                entry.read_to_end(&mut bytes).context(Unreadable)?;
                match entry.header().mode().context(Unreadable)? & 0o100 {
                    0 => Mode::File,
                    _ => Mode::Executable,
                }
            }
            _ => continue,
        };
        contents.push(Content { path, mode, bytes });
    }
    Ok(contents)
}

/// A new file's content as git would store it, by the repository's rules for line ends.
pub async fn convert(sandbox: &dyn Sandbox, file: &Content) -> Result<Vec<u8>> {
    let command = git(CONVERT).arg(&file.path);
    ask(sandbox, command, &file.bytes, 2 * file.bytes.len()).await
}
