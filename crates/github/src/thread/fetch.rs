//! Reads every page of a thread through GraphQL.

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, RepoName};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Earlier, File, Post, Pull, ReviewThread, Thread};
use crate::{
    GitHub, Untrusted,
    failure::Failure,
    transport::{field, parse},
};

const THREAD: &str = concat!(
    include_str!("../../queries/thread.graphql"),
    include_str!("../../queries/post.graphql")
);
const REPLIES: &str = concat!(
    include_str!("../../queries/replies.graphql"),
    include_str!("../../queries/post.graphql")
);

const EDITED_LATER: &str = "(left out: it was edited after this run was asked for)";

impl GitHub {
    /// Reads an issue or a pull request. With `frozen_at`, what was written or edited later is left out:
    /// whoever asked never saw it.
    pub async fn thread(
        &self,
        issue: &IssueRef,
        frozen_at: Option<DateTime<Utc>>,
    ) -> anyhow::Result<Thread> {
        let frozen_at = frozen_at.unwrap_or(DateTime::<Utc>::MAX_UTC);
        self.fetch(issue, frozen_at)
            .await
            .with_context(|| format!("cannot read {issue}"))
    }

    async fn fetch(&self, issue: &IssueRef, frozen_at: DateTime<Utc>) -> anyhow::Result<Thread> {
        let (repo, mut lists) = self.read_all_pages(issue).await?;
        for thread in &mut lists.review_threads {
            self.read_replies(&issue.repo, thread).await?;
        }
        let item = &repo["issueOrPullRequest"];

        let mut title = field(item, "/title")?;
        let renamed_at: Option<DateTime<Utc>> = field(item, "/timelineItems/nodes/0/createdAt")?;
        if renamed_at.is_some_and(|at| at > frozen_at) {
            title = Untrusted::from(EDITED_LATER.to_owned());
        }
        let mut opening: Post = parse(item.clone())?;
        if opening.last_edited_at.is_some_and(|at| at > frozen_at) {
            opening.body = Untrusted::from(EDITED_LATER.to_owned());
        }
        let mut comments = std::mem::take(&mut lists.comments);
        comments.iter_mut().for_each(Post::keep_what_was_said);
        comments.retain(|comment| comment.belongs_in_prompt(frozen_at));

        let is_pull = item.get("headRefOid").is_some();
        let state = field(item, if is_pull { "/state" } else { "/issueState" })?;
        let pull = if is_pull {
            Some(read_pull(item, lists, frozen_at)?)
        } else {
            None
        };
        Ok(Thread {
            issue: IssueRef {
                repo: field(&repo, "/nameWithOwner")?,
                number: issue.number,
            },
            title,
            default_branch: field(&repo, "/defaultBranchRef/name")?,
            state,
            pull,
            opening,
            comments,
        })
    }

    /// The repository's part of the last reply to [`THREAD`], and the lists of all the replies.
    async fn read_all_pages(&self, issue: &IssueRef) -> anyhow::Result<(Value, Lists)> {
        let mut variables = json!({
            "owner": issue.repo.owner(),
            "name": issue.repo.name(),
            "number": issue.number,
        });
        let mut lists = Lists::default();
        loop {
            let reply = self.graphql(&issue.repo, THREAD, &variables).await?;
            let repo: Value = field(&reply, "/repository")?;
            ensure!(repo.is_object(), Failure::NotFound(self.auth()));
            let item = &repo["issueOrPullRequest"];
            ensure!(item.is_object(), Failure::NoIssue);

            let mut pager = Pager {
                item,
                variables: &mut variables,
                has_more: false,
            };
            lists.comments.extend(pager.next_page("comments")?);
            lists.reviews.extend(pager.next_page("reviews")?);
            lists
                .review_threads
                .extend(pager.next_page("reviewThreads")?);
            lists.files.extend(pager.next_page("files")?);
            if !pager.has_more {
                return Ok((repo, lists));
            }
        }
    }

    /// Adds the replies beyond a review thread's first page.
    async fn read_replies(&self, repo: &RepoName, thread: &mut ReviewThread) -> anyhow::Result<()> {
        let Page { nodes, page_info } = &mut thread.comments;
        while page_info.has_next_page {
            let variables = json!({ "id": thread.id, "after": page_info.end_cursor });
            let reply = self.graphql(repo, REPLIES, &variables).await?;
            let page: Page<Post> = field(&reply, "/node/comments")?;
            if page.page_info.end_cursor == page_info.end_cursor {
                break;
            }
            nodes.extend(page.nodes);
            *page_info = page.page_info;
        }
        Ok(())
    }
}

/// The pull request in `item`, as it was at `frozen_at`.
fn read_pull(item: &Value, mut lists: Lists, frozen_at: DateTime<Utc>) -> Result<Pull, Failure> {
    // This comes first, since it needs the reviews that the freeze drops.
    let earlier = Earlier::read(&lists.reviews, &lists.review_threads);
    lists
        .reviews
        .retain(|review| review.belongs_in_prompt(frozen_at));
    for thread in &mut lists.review_threads {
        thread.freeze(frozen_at);
    }
    Ok(Pull {
        url: field(item, "/url")?,
        open: item["state"] == "OPEN",
        merged: item["state"] == "MERGED",
        base_branch: field(item, "/baseRefName")?,
        head_branch: field(item, "/headRefName")?,
        head: field(item, "/headRefOid")?,
        head_repo: field(item, "/headRepository/nameWithOwner")?,
        maintainer_can_modify: field(item, "/maintainerCanModify")?,
        additions: field(item, "/additions")?,
        deletions: field(item, "/deletions")?,
        commits: field(item, "/commits/totalCount")?,
        changed_files: field(item, "/changedFiles")?,
        reviews: lists.reviews,
        review_threads: lists.review_threads,
        files: lists.files,
        earlier,
    })
}

/// The paged fields of [`THREAD`]. An issue has only comments.
#[derive(Default)]
struct Lists {
    comments: Vec<Post>,
    reviews: Vec<Post>,
    review_threads: Vec<ReviewThread>,
    files: Vec<File>,
}

/// Reads the lists of one reply to [`THREAD`], and moves their cursors on for the next request.
struct Pager<'a> {
    item: &'a Value,
    /// The query's variables, in which each list has a cursor of its own name.
    variables: &'a mut Value,
    /// Whether any list that was read has another page.
    has_more: bool,
}

impl Pager<'_> {
    fn next_page<T: DeserializeOwned>(&mut self, list: &str) -> Result<Vec<T>, Failure> {
        let page: Option<Page<T>> = field(self.item, &format!("/{list}"))?;
        let Some(page) = page else {
            return Ok(Vec::new());
        };
        // A cursor that does not move would have us ask without end.
        if let Some(cursor) = page.page_info.end_cursor
            && self.variables[list] != cursor
        {
            self.variables[list] = cursor.into();
            self.has_more |= page.page_info.has_next_page;
        }
        Ok(page.nodes)
    }
}

/// A page of one of GraphQL's lists.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    #[serde(deserialize_with = "without_nulls")]
    pub nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// Reads the nodes that are not null. The schema lets a list, and any node in it, be null.
fn without_nulls<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    nodes: D,
) -> Result<Vec<T>, D::Error> {
    let nodes = Option::<Vec<Option<T>>>::deserialize(nodes)?.unwrap_or_default();
    Ok(nodes.into_iter().flatten().collect())
}
