//! A thread as the model reads it.

use chrono::SecondsFormat;
use regex::regex;

use super::{Author, Post, Pull, ReviewThread, Thread};
use crate::{Untrusted, budget, outbound::code_block};

/// A hunk ends at the line that the comment is about, and can begin a whole file earlier.
const HUNK_LINES: usize = 12;

impl Thread {
    /// The thread in the prompt's tags, in at most about `budget` bytes.
    pub fn format(&self, budget: usize) -> String {
        let mut sections = vec![
            ("pr_or_issue_body", "\n", vec![self.opening.text()]),
            (
                "comments",
                "\n\n",
                self.comments.iter().map(|post| post.entry("")).collect(),
            ),
        ];
        if let Some(pull) = &self.pull {
            sections.push(("review_comments", "\n\n", pull.review_entries()));
            sections.push(("changed_files", "\n", pull.file_entries()));
        }
        let mut prompt = tagged("formatted_context", &self.context());
        let tags: usize = sections
            .iter()
            .map(|(tag, ..)| tagged(tag, "").len() + 2)
            .sum();
        let sizes = sections
            .iter()
            .map(|(_, separator, entries)| budget::size(entries, separator));
        let share = budget::share(sizes, budget.saturating_sub(prompt.len() + tags));
        for (tag, separator, entries) in sections {
            prompt += "\n\n";
            prompt += &tagged(tag, &budget::fit(&entries, separator, share));
        }
        prompt
    }

    fn context(&self) -> String {
        let (title, state) = (self.title.sanitise_line(), self.state.sanitise_line());
        let author = self.opening.login();
        let Some(
            pull @ Pull {
                additions,
                deletions,
                commits,
                changed_files,
                ..
            },
        ) = &self.pull
        else {
            return format!("Issue Title: {title}\nIssue Author: {author}\nIssue State: {state}");
        };
        let branches = Untrusted::from(format!("{} -> {}", pull.head_branch, pull.base_branch))
            .sanitise_line();
        format!(
            "PR Title: {title}\nPR Author: {author}\nPR Branch: {branches}\nPR State: {state}\n\
             PR Additions: {additions}\nPR Deletions: {deletions}\n\
             Total Commits: {commits}\nChanged Files: {changed_files}"
        )
    }
}

fn tagged(tag: &str, text: &str) -> String {
    format!(
        "<{tag}>\n{}\n</{tag}>",
        if text.is_empty() { "(none)" } else { text }
    )
}

impl Pull {
    /// Reviews and review threads in the order in which they began. Replies stay with their thread.
    fn review_entries(&self) -> Vec<String> {
        // GitHub wraps each lone review comment in an empty review.
        let reviews = self
            .reviews
            .iter()
            .filter(|it| it.state != "COMMENTED" || !it.text().is_empty());
        let reviews = reviews.map(|review| {
            let verdict = Untrusted::from(format!("(review: {})", review.state)).sanitise_line();
            (review.time(), vec![review.entry(&format!("{verdict} "))])
        });
        let threads = self.review_threads.iter();
        let threads =
            threads.filter_map(|it| Some((it.comments.nodes.first()?.time(), it.entries())));
        let mut groups: Vec<_> = reviews.chain(threads).collect();
        groups.sort_by_key(|(time, _)| *time);
        groups
            .into_iter()
            .flat_map(|(_, entries)| entries)
            .collect()
    }

    fn file_entries(&self) -> Vec<String> {
        let entries = self.files.iter().map(|file| {
            let (path, change) = (file.path.sanitise_line(), file.change_type.sanitise_line());
            format!(
                "- {path} ({change}) +{}/-{}",
                file.additions, file.deletions
            )
        });
        let unlisted = self.changed_files.saturating_sub(self.files.len() as u64);
        entries
            .chain((unlisted > 0).then(|| format!("[{unlisted} more that GitHub does not list]")))
            .collect()
    }
}

impl ReviewThread {
    pub(super) fn place(&self) -> String {
        let line = self
            .line
            .or(self.original_line)
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let resolved = if self.is_resolved { ", resolved" } else { "" };
        let outdated = if self.is_outdated { ", outdated" } else { "" };
        format!("{}{line}{resolved}{outdated}", self.path.sanitise_line())
    }

    fn entries(&self) -> Vec<String> {
        let id = self
            .open_id()
            .map(|id| format!(", thread {id}"))
            .unwrap_or_default();
        let place = format!("(on {}{id}) ", self.place());
        let mut entries: Vec<_> = self
            .comments
            .nodes
            .iter()
            .map(|post| post.entry(&place))
            .collect();
        if let Some((entry, post)) = entries.first_mut().zip(self.comments.nodes.first()) {
            *entry += &quote_hunk(&post.diff_hunk, 0);
        }
        entries
    }
}

/// The end of a hunk, with `more` lines than usual, to follow the line that introduces it.
pub fn quote_hunk(hunk: &Untrusted, more: usize) -> String {
    let hunk = hunk.sanitise_code();
    let lines: Vec<_> = hunk.lines().collect();
    let end = lines[lines.len().saturating_sub(HUNK_LINES).saturating_sub(more)..].join("\n");
    if end.is_empty() {
        end
    } else {
        format!("\n{}", code_block("diff", &end))
    }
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

    fn entry(&self, about: &str) -> String {
        let time = self.time().to_rfc3339_opts(SecondsFormat::Secs, true);
        format!("[{} at {time}]: {about}{}", self.login(), self.text())
            .trim_end()
            .to_owned()
    }
}
