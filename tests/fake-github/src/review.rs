//! A test's view of whole reviews.

use crate::{Comment, Issue, ReviewThread};

#[derive(Clone, Debug, PartialEq)]
pub struct PostedReview {
    pub author: String,
    /// `COMMENTED` for the event `COMMENT`.
    pub state: String,
    pub commit: String,
    pub body: String,
    pub comments: Vec<ReviewComment>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReviewComment {
    pub path: String,
    pub start_line: Option<u32>,
    pub line: u32,
    pub body: String,
}

impl Issue {
    /// A review with a thread for each path, line and text. The review's handle has its delivery.
    pub fn request_changes(
        &self,
        author: &str,
        text: &str,
        comments: &[(&str, u32, &str)],
    ) -> (Comment, Vec<ReviewThread>) {
        let threads: Vec<_> = comments
            .iter()
            .map(|(path, line, text)| self.review_comment(author, path, *line, text))
            .collect();
        let review = self.review(author, "CHANGES_REQUESTED", text);
        self.with_pull(|pull| {
            threads
                .iter()
                .for_each(|it| pull.threads[it.index].review = Some(review.id))
        });
        (review, threads)
    }

    /// Everyone's, oldest first.
    pub fn reviews(&self) -> Vec<PostedReview> {
        let state = self.repo.state.lock();
        let pull = state.repos[self.repo.id].issues[&self.number]
            .pull
            .as_ref()
            .expect("this is a pull request");
        let body = |post: usize| state.posts[post].body.clone().unwrap_or_default();
        let reviews = pull.reviews.iter().map(|review| {
            let threads = pull
                .threads
                .iter()
                .filter(|thread| thread.review == Some(review.post));
            let comments = threads.filter_map(|it| {
                Some(ReviewComment {
                    path: it.path.clone(),
                    start_line: it.start_line,
                    line: it.line,
                    body: body(*it.comments.first()?),
                })
            });
            PostedReview {
                author: state.posts[review.post].author.clone(),
                state: review.state.clone(),
                commit: review.commit.clone(),
                body: body(review.post),
                comments: comments.collect(),
            }
        });
        reviews.collect()
    }

    /// A handle on one of [`Self::reviews`].
    pub fn review_at(&self, index: usize) -> Comment {
        self.handle(self.with_pull(|pull| pull.reviews[index].post))
    }

    /// Everyone's, oldest first.
    pub fn threads(&self) -> Vec<ReviewThread> {
        (0..self.with_pull(|pull| pull.threads.len()))
            .map(|index| ReviewThread {
                pull: self.clone(),
                index,
            })
            .collect()
    }
}
