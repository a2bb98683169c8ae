//! A test's handles on an issue or pull request, and on what is said there.

use chrono::Utc;

use crate::{
    Repo,
    rest::shapes::FIRST_ID,
    state::{IssueState, Kind, Post, PullState, ReviewState, ThreadState},
};

/// An issue or a pull request.
#[derive(Clone)]
pub struct Issue {
    pub(crate) repo: Repo,
    pub(crate) number: u32,
}

#[derive(Clone)]
pub struct Comment {
    pub(crate) issue: Issue,
    pub(crate) id: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Said {
    pub author: String,
    pub body: String,
    pub edits: usize,
}

#[derive(Clone)]
pub struct ReviewThread {
    pub(crate) pull: Issue,
    pub(crate) index: usize,
}

impl Issue {
    pub fn url(&self) -> String {
        self.repo.state.lock().issue_url(self.repo.id, self.number)
    }

    pub fn comment(&self, author: &str, text: &str) -> Comment {
        self.post(Kind::Comment, author, text)
    }

    /// Everyone's, oldest first, without reviews and their threads.
    pub fn comments(&self) -> Vec<Said> {
        self.said(self.with(|issue| issue.comments.clone()))
    }

    /// A handle on one of [`Self::comments`].
    pub fn comment_at(&self, index: usize) -> Comment {
        self.handle(self.with(|issue| issue.comments[index]))
    }

    pub fn reactions(&self) -> Vec<String> {
        self.opening().reactions()
    }

    /// Replaces the body.
    pub fn edit(&self, text: &str) {
        self.opening().edit(text);
    }

    /// Refuses further comments through the API.
    pub fn lock(&self) {
        self.with(|issue| issue.locked = true);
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

    pub fn make_draft(&self) {
        self.with_pull(|pull| pull.draft = true);
    }

    /// A pull request's latest commit.
    pub fn head(&self) -> String {
        self.with_pull(|pull| pull.sha.clone())
    }

    /// The name of the repository that has a pull request's branch.
    pub fn head_repo(&self) -> String {
        let id = self.with_pull(|pull| pull.head_repo);
        self.repo.state.lock().repos[id].name.clone()
    }

    pub fn allow_maintainer_edits(&self) {
        self.with_pull(|pull| pull.maintainer_can_modify = true);
    }

    /// `state` is `APPROVED`, `CHANGES_REQUESTED`, `COMMENTED`, `DISMISSED` or `PENDING`.
    pub fn review(&self, author: &str, state: &str, text: &str) -> Comment {
        let review = self.post(Kind::Review, author, text);
        self.with_pull(|pull| {
            pull.reviews.push(ReviewState {
                state: state.into(),
                post: review.id,
                commit: pull.sha.clone(),
            })
        });
        review
    }

    /// Starts a review thread on a line of the head's version of `path`.
    pub fn review_comment(&self, author: &str, path: &str, line: u32, text: &str) -> ReviewThread {
        let file = self
            .repo
            .git(&["show", &format!("refs/pull/{}/head:{path}", self.number)]);
        let lines = file.lines().take(line as usize);
        let hunk = lines.fold(format!("@@ -0,0 +1,{line} @@"), |hunk, line| {
            format!("{hunk}\n+{line}")
        });
        let index = self.with_pull(|pull| {
            pull.threads.push(ThreadState {
                path: path.into(),
                line,
                hunk,
                ..Default::default()
            });
            pull.threads.len() - 1
        });
        let thread = ReviewThread {
            pull: self.clone(),
            index,
        };
        thread.reply(author, text);
        thread
    }

    fn post(&self, kind: Kind, author: &str, text: &str) -> Comment {
        self.handle(self.repo.state.lock().post(
            self.repo.id,
            self.number,
            kind,
            author,
            Some(text),
        ))
    }

    pub(crate) fn opening(&self) -> Comment {
        self.handle(self.with(|issue| issue.opening))
    }

    pub(crate) fn handle(&self, id: usize) -> Comment {
        Comment {
            issue: self.clone(),
            id,
        }
    }

    fn said(&self, ids: Vec<usize>) -> Vec<Said> {
        let state = self.repo.state.lock();
        let said = ids.into_iter().map(|id| {
            let Post {
                author,
                body,
                edits,
                ..
            } = &state.posts[id];
            Said {
                author: author.clone(),
                body: body.clone().unwrap_or_default(),
                edits: *edits,
            }
        });
        said.collect()
    }

    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut IssueState) -> T) -> T {
        self.repo
            .with(|repo| act(repo.issues.get_mut(&self.number).unwrap()))
    }

    pub(crate) fn with_pull<T>(&self, act: impl FnOnce(&mut PullState) -> T) -> T {
        self.with(|issue| {
            act(issue
                .pull
                .as_mut()
                .expect("this is an issue, not a pull request"))
        })
    }
}

impl Comment {
    pub fn minimise(&self) {
        self.with(|post| post.minimised = true);
    }

    pub fn edit(&self, text: &str) {
        self.with(|post| post.edit(text));
    }

    pub fn delete(&self) {
        self.issue.repo.state.lock().delete(self.id);
    }

    /// Such as `eyes`.
    pub fn reactions(&self) -> Vec<String> {
        self.with(|post| {
            post.reactions
                .iter()
                .map(|(_, content)| content.clone())
                .collect()
        })
    }

    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut Post) -> T) -> T {
        act(&mut self.issue.repo.state.lock().posts[self.id])
    }
}

impl ReviewThread {
    pub fn reply(&self, author: &str, text: &str) -> Comment {
        self.pull
            .post(Kind::ReviewComment(self.index), author, text)
    }

    /// That of its first comment.
    pub fn id(&self) -> u64 {
        (FIRST_ID + self.ids()[0]) as u64
    }

    pub fn first(&self) -> Comment {
        self.pull.handle(self.ids()[0])
    }

    /// The first one too.
    pub fn comments(&self) -> Vec<Said> {
        self.pull.said(self.ids())
    }

    fn ids(&self) -> Vec<usize> {
        self.pull
            .with_pull(|pull| pull.threads[self.index].comments.clone())
    }

    pub fn resolve(&self) {
        self.pull
            .with_pull(|pull| pull.threads[self.index].resolved = true);
    }
}
