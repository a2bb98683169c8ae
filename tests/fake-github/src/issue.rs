//! A test's handles on an issue or pull request, and on what is said there.

use chrono::Utc;

use crate::{
    Repo,
    state::{IssueState, PullState, Shared, ThreadState},
};

/// An issue or a pull request.
#[derive(Clone)]
pub struct Issue {
    pub(crate) repo: Repo,
    pub(crate) number: u32,
}

#[derive(Clone)]
pub struct Comment {
    state: Shared,
    id: usize,
}

#[derive(Clone)]
pub struct ReviewThread {
    pull: Issue,
    index: usize,
}

impl Issue {
    pub fn url(&self) -> String {
        self.repo.state.lock().issue_url(self.repo.id, self.number)
    }

    pub fn comment(&self, author: &str, text: &str) -> Comment {
        let comment = self.post(author, text);
        self.with(|issue| issue.comments.push(comment.id));
        comment
    }

    /// Replaces the body.
    pub fn edit(&self, text: &str) {
        Comment { state: self.repo.state.clone(), id: self.with(|issue| issue.opening) }.edit(text);
    }

    pub fn retitle(&self, title: &str) {
        self.with(|issue| {
            issue.title = title.into();
            issue.renamed_at.push(Utc::now());
        });
    }

    pub fn close(&self) {
        self.with(|issue| issue.closed = true);
    }

    pub fn allow_maintainer_edits(&self) {
        self.with_pull(|pull| pull.maintainer_can_modify = true);
    }

    /// `state` is `APPROVED`, `CHANGES_REQUESTED`, `COMMENTED`, `DISMISSED` or `PENDING`.
    pub fn review(&self, author: &str, state: &str, text: &str) -> Comment {
        let review = self.post(author, text);
        self.with_pull(|pull| pull.reviews.push((state.into(), review.id)));
        review
    }

    /// Starts a review thread on a line of the head's version of `path`.
    pub fn review_comment(&self, author: &str, path: &str, line: u32, text: &str) -> ReviewThread {
        let file = self.repo.git(&["show", &format!("refs/pull/{}/head:{path}", self.number)]);
        let lines = file.lines().take(line as usize);
        let hunk = lines.fold(format!("@@ -0,0 +1,{line} @@"), |hunk, line| format!("{hunk}\n+{line}"));
        let index = self.with_pull(|pull| {
            pull.threads.push(ThreadState {
                path: path.into(),
                line,
                hunk,
                resolved: false,
                comments: vec![],
            });
            pull.threads.len() - 1
        });
        let thread = ReviewThread { pull: self.clone(), index };
        thread.reply(author, text);
        thread
    }

    fn post(&self, author: &str, text: &str) -> Comment {
        Comment { state: self.repo.state.clone(), id: self.repo.state.lock().post(author, Some(text)) }
    }

    fn with<T>(&self, act: impl FnOnce(&mut IssueState) -> T) -> T {
        self.repo.with(|repo| act(repo.issues.get_mut(&self.number).unwrap()))
    }

    fn with_pull<T>(&self, act: impl FnOnce(&mut PullState) -> T) -> T {
        self.with(|issue| act(issue.pull.as_mut().expect("this is an issue, not a pull request")))
    }
}

impl Comment {
    pub fn minimise(&self) {
        self.state.lock().posts[self.id].minimised = true;
    }

    pub fn edit(&self, text: &str) {
        let post = &mut self.state.lock().posts[self.id];
        (post.body, post.edited_at) = (Some(text.into()), Some(Utc::now()));
    }
}

impl ReviewThread {
    pub fn reply(&self, author: &str, text: &str) -> Comment {
        let reply = self.pull.post(author, text);
        self.pull.with_pull(|pull| pull.threads[self.index].comments.push(reply.id));
        reply
    }

    pub fn resolve(&self) {
        self.pull.with_pull(|pull| pull.threads[self.index].resolved = true);
    }
}
