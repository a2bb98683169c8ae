//! Reads the patch format that GPT models write.

use anyhow::{Context, Result, bail, ensure};

/// What a patch does to one file.
pub struct FilePatch<'a> {
    pub path: &'a str,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update {
        move_to: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

/// One change, and what tells its place.
#[derive(Default)]
pub struct Hunk<'a> {
    /// Lines that come before it, in order, such as those that begin its class and its function.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<(Sign, &'a str)>,
    pub is_at_end: bool,
    /// Whether it has a unified diff's line numbers, which are too often wrong to go by.
    pub has_numbers: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Kept,
    Removed,
    Added,
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>> {
    let (_, rest) = patch
        .split_once("*** Begin Patch")
        .context("A patch starts with the line: *** Begin Patch")?;
    let (body, _) = rest
        .rsplit_once("\n*** End Patch")
        .context("A patch ends with the line: *** End Patch")?;
    let mut files: Vec<FilePatch> = Vec::new();
    // Empty lines are text where more of it follows. Otherwise they only set two parts apart.
    let mut empty_lines = 0;
    for line in body.trim_start().lines() {
        if line.is_empty() {
            empty_lines += 1;
            continue;
        }
        let is_text = line.starts_with([' ', '+', '-']);
        let before = std::iter::repeat_n("", std::mem::take(&mut empty_lines)).filter(|_| is_text);
        match (header(line), files.last_mut()) {
            (Some(file), _) => files.push(file),
            (None, Some(file)) => before
                .chain([line])
                .try_for_each(|line| add_line(&mut file.action, line))?,
            (None, None) => {
                bail!("Name a file before the line {line:?}, as in: *** Update File: PATH")
            }
        }
    }
    ensure!(!files.is_empty(), "The patch names no file.");
    Ok(files)
}

fn header(line: &str) -> Option<FilePatch<'_>> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let action = match verb {
        "Add" => Action::Add(Vec::new()),
        "Delete" => Action::Delete,
        "Update" => Action::Update {
            move_to: None,
            hunks: vec![Hunk::default()],
        },
        _ => return None,
    };
    Some(FilePatch {
        path: path.trim(),
        action,
    })
}

fn add_line<'a>(action: &mut Action<'a>, line: &'a str) -> Result<()> {
    match action {
        Action::Add(lines) if line.is_empty() => lines.push(line),
        Action::Add(lines) => {
            let text = line.strip_prefix('+');
            lines.push(text.with_context(|| {
                format!("Each line of a new file starts with +, unlike {line:?}.")
            })?);
        }
        Action::Delete => bail!("A deleted file takes no lines, such as {line:?}."),
        Action::Update { move_to, hunks } => match line.strip_prefix("*** Move to:") {
            Some(path) => *move_to = Some(path.trim()),
            None => add_to_hunks(hunks, line)?,
        },
    }
    Ok(())
}

fn add_to_hunks<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str) -> Result<()> {
    if line.starts_with("@@") && hunks.last().is_some_and(|hunk| !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let hunk = hunks.last_mut().context("The patch has no hunk.")?;
    match line.split_at_checked(1) {
        _ if line.is_empty() => hunk.lines.push((Sign::Kept, "")),
        Some((" ", text)) => hunk.lines.push((Sign::Kept, text)),
        Some(("-", text)) => hunk.lines.push((Sign::Removed, text)),
        Some(("+", text)) => hunk.lines.push((Sign::Added, text)),
        _ if line.starts_with("@@") => {
            hunk.has_numbers = line.starts_with("@@ -");
            let anchor = line.rsplit("@@").next().unwrap_or_default().trim();
            hunk.anchors
                .extend(Some(anchor).filter(|it| !it.is_empty()));
        }
        _ if line.trim() == "*** End of File" => hunk.is_at_end = true,
        _ => bail!("Each line of a change starts with a space, - or +, unlike {line:?}."),
    }
    Ok(())
}
