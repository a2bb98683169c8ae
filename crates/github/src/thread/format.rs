//! A thread as the model reads it.

use chrono::SecondsFormat;
use regex::regex;

use super::{Author, Post, Pull, ReviewThread, Thread};
use crate::{Untrusted, budget, outbound::code_block};

/// How many of a hunk's last lines are quoted. It ends at the line that the comment is about, and can
/// begin a whole file earlier.
const HUNK_LINES: usize = 12;

/// A part of the prompt that is shortened on its own.
struct Section {
    tag: &'static str,
    entries: Vec<String>,
    /// What stands between two entries.
    separator: &'static str,
}

impl Thread {
    /// The thread in the prompt's tags, in at most about `budget` bytes.
    pub fn format(&self, budget: usize) -> String {
        let mut prompt = tagged("formatted_context", &self.context());
        let sections = self.sections();
        let frames: usize = sections
            .iter()
            .map(|section| "\n\n".len() + tagged(section.tag, "").len())
            .sum();
        let sizes = sections
            .iter()
            .map(|section| budget::size(&section.entries, section.separator));
        let share = budget::share(sizes, budget.saturating_sub(prompt.len() + frames));
        for section in sections {
            let text = budget::fit(&section.entries, section.separator, share);
            prompt += "\n\n";
            prompt += &tagged(section.tag, &text);
        }
        prompt
    }

    fn sections(&self) -> Vec<Section> {
        let mut sections = vec![
            Section {
                tag: "pr_or_issue_body",
                entries: vec![self.opening.text()],
                separator: "\n",
            },
            Section {
                tag: "comments",
                entries: self.comments.iter().map(|post| post.entry("")).collect(),
                separator: "\n\n",
            },
        ];
        if let Some(pull) = &self.pull {
            sections.push(Section {
                tag: "review_comments",
                entries: pull.review_entries(),
                separator: "\n\n",
            });
            sections.push(Section {
                tag: "changed_files",
                entries: pull.file_entries(),
                separator: "\n",
            });
        }
        sections
    }

    /// The title, the author, the state and a pull request's figures, a line each.
    fn context(&self) -> String {
        let title = self.title.sanitise_line();
        let author = self.opening.login();
        let state = self.state.sanitise_line();
        let Some(pull) = &self.pull else {
            return format!("Issue Title: {title}\nIssue Author: {author}\nIssue State: {state}");
        };
        let branches = format!("{} -> {}", pull.head_branch, pull.base_branch);
        let branches = Untrusted::from(branches).sanitise_line();
        let lines = [
            format!("PR Title: {title}"),
            format!("PR Author: {author}"),
            format!("PR Branch: {branches}"),
            format!("PR State: {state}"),
            format!("PR Additions: {}", pull.additions),
            format!("PR Deletions: {}", pull.deletions),
            format!("Total Commits: {}", pull.commits),
            format!("Changed Files: {}", pull.changed_files),
        ];
        lines.join("\n")
    }
}

fn tagged(tag: &str, text: &str) -> String {
    let text = if text.is_empty() { "(none)" } else { text };
    format!("<{tag}>\n{text}\n</{tag}>")
}

impl Pull {
    /// Reviews and review threads in the order in which they began. Replies stay with their thread.
    fn review_entries(&self) -> Vec<String> {
        let mut groups = Vec::new();
        for review in &self.reviews {
            // GitHub wraps each lone review comment in an empty review.
            if review.state == "COMMENTED" && review.text().is_empty() {
                continue;
            }
            let verdict = Untrusted::from(format!("(review: {})", review.state)).sanitise_line();
            let entry = review.entry(&format!("{verdict} "));
            groups.push((review.time(), vec![entry]));
        }
        for thread in &self.review_threads {
            if let Some(first) = thread.comments.nodes.first() {
                groups.push((first.time(), thread.entries()));
            }
        }
        groups.sort_by_key(|(time, _)| *time);
        groups
            .into_iter()
            .flat_map(|(_, entries)| entries)
            .collect()
    }

    fn file_entries(&self) -> Vec<String> {
        let mut entries = Vec::new();
        for file in &self.files {
            let path = file.path.sanitise_line();
            let change = file.change_type.sanitise_line();
            entries.push(format!(
                "- {path} ({change}) +{}/-{}",
                file.additions, file.deletions
            ));
        }
        let unlisted = self.changed_files.saturating_sub(self.files.len() as u64);
        if unlisted > 0 {
            entries.push(format!("[{unlisted} more that GitHub does not list]"));
        }
        entries
    }
}

impl ReviewThread {
    /// Its file, line and state, such as `src/port.rs:12, resolved`.
    pub(super) fn place(&self) -> String {
        let mut place = self.path.sanitise_line();
        if let Some(line) = self.line.or(self.original_line) {
            place += &format!(":{line}");
        }
        if self.is_resolved {
            place += ", resolved";
        }
        if self.is_outdated {
            place += ", outdated";
        }
        place
    }

    /// An entry for each comment. The first also quotes the code.
    fn entries(&self) -> Vec<String> {
        let about = match self.open_id() {
            Some(id) => format!("(on {}, thread {id}) ", self.place()),
            None => format!("(on {}) ", self.place()),
        };
        let mut entries = Vec::new();
        for post in &self.comments.nodes {
            let mut entry = post.entry(&about);
            if entries.is_empty() {
                entry += &quote_hunk(&post.diff_hunk, 0);
            }
            entries.push(entry);
        }
        entries
    }
}

/// The end of a hunk, with `more` lines than usual, to follow the line that introduces it.
pub fn quote_hunk(hunk: &Untrusted, more: usize) -> String {
    let hunk = hunk.sanitise_code();
    let lines: Vec<_> = hunk.lines().collect();
    let first = lines.len().saturating_sub(HUNK_LINES).saturating_sub(more);
    let end = lines[first..].join("\n");
    if end.is_empty() {
        return String::new();
    }
    format!("\n{}", code_block("diff", &end))
}

impl Post {
    pub(super) fn login(&self) -> String {
        Author::login(self.author.as_ref())
    }

    /// The body, in which no line can pass for the start of another person's comment.
    pub(super) fn text(&self) -> String {
        let body = self.body.sanitise();
        let body = regex!(r"(?m)^(\[\S+ at \d{4}-\S+\]:)").replace_all(&body, r"\$1");
        body.trim_start_matches('\n').trim_end().to_owned()
    }

    /// The post as the prompt lists it: its author and time, then `about`, then its text.
    fn entry(&self, about: &str) -> String {
        let time = self.time().to_rfc3339_opts(SecondsFormat::Secs, true);
        let entry = format!("[{} at {time}]: {about}{}", self.login(), self.text());
        entry.trim_end().to_owned()
    }
}
