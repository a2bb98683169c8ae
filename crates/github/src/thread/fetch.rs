//! Reads every page of a thread through GraphQL.

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, RepoName};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{Earlier, Post, Pull, ReviewThread, Thread};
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

/// The paged fields of [`THREAD`]. Each has a cursor variable of the same name.
const LISTS: [&str; 4] = ["comments", "reviews", "reviewThreads", "files"];

const EDITED_LATER: &str = "(left out: it was edited after this run was asked for)";

impl GitHub {
    /// With `frozen_at`, what was written or edited later is left out: whoever asked never saw it.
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
        let (repo, [comments, reviews, review_threads, files]) = self.all_pages(issue).await?;
        let item = &repo["issueOrPullRequest"];
        let keep = |mut posts: Vec<Post>| {
            posts.retain(|post| post.belongs_in_prompt(frozen_at));
            posts
        };

        let mut review_threads: Vec<ReviewThread> = parse(review_threads.into())?;
        for thread in &mut review_threads {
            self.read_replies(&issue.repo, thread).await?;
        }
        let reviews: Vec<Post> = parse(reviews.into())?;
        let earlier = Earlier::read(&reviews, &review_threads);
        review_threads
            .iter_mut()
            .for_each(|thread| thread.freeze(frozen_at));
        let opening: Post = parse(item.clone())?;
        let pull = match item.get("headRefOid") {
            None => None,
            Some(_) => Some(Pull {
                url: field(item, "/url")?,
                open: item["state"] == "OPEN",
                base_branch: field(item, "/baseRefName")?,
                head_branch: field(item, "/headRefName")?,
                head: field(item, "/headRefOid")?,
                head_repo: field(item, "/headRepository/nameWithOwner")?,
                maintainer_can_modify: field(item, "/maintainerCanModify")?,
                additions: field(item, "/additions")?,
                deletions: field(item, "/deletions")?,
                commits: field(item, "/commits/totalCount")?,
                changed_files: field(item, "/changedFiles")?,
                reviews: keep(reviews),
                review_threads,
                files: parse(files.into())?,
                earlier,
            }),
        };

        let as_frozen = |text: Untrusted, edited_at: Option<DateTime<Utc>>| {
            if edited_at > Some(frozen_at) {
                EDITED_LATER.to_owned().into()
            } else {
                text
            }
        };
        Ok(Thread {
            issue: IssueRef {
                repo: field(&repo, "/nameWithOwner")?,
                number: issue.number,
            },
            title: as_frozen(
                field(item, "/title")?,
                field(item, "/timelineItems/nodes/0/createdAt")?,
            ),
            default_branch: field(&repo, "/defaultBranchRef/name")?,
            state: field(
                item,
                if pull.is_some() {
                    "/state"
                } else {
                    "/issueState"
                },
            )?,
            pull,
            opening: Post {
                body: as_frozen(opening.body, opening.last_edited_at),
                ..opening
            },
            comments: keep(parse(comments.into())?),
        })
    }

    /// The repository's part of the last reply, and the nodes of each of [`LISTS`].
    async fn all_pages(&self, issue: &IssueRef) -> anyhow::Result<(Value, [Vec<Value>; 4])> {
        let mut variables = json!({ "owner": issue.repo.owner(), "name": issue.repo.name(), "number": issue.number });
        let mut lists = LISTS.map(|_| Vec::new());
        loop {
            let repo: Value = field(
                &self.graphql(&issue.repo, THREAD, &variables).await?,
                "/repository",
            )?;
            ensure!(repo.is_object(), Failure::NotFound(self.auth()));
            ensure!(repo["issueOrPullRequest"].is_object(), Failure::NoIssue);
            let mut has_more = false;
            for (name, list) in LISTS.into_iter().zip(&mut lists) {
                let page: Option<Page<Value>> =
                    field(&repo["issueOrPullRequest"], &format!("/{name}"))?;
                let Some(Page { nodes, page_info }) = page else {
                    continue;
                };
                list.extend(nodes);
                if let Some(cursor) = page_info
                    .end_cursor
                    .filter(|cursor| variables[name] != **cursor)
                {
                    variables[name] = cursor.into();
                    has_more |= page_info.has_next_page;
                }
            }
            if !has_more {
                return Ok((repo, lists));
            }
        }
    }

    async fn read_replies(&self, repo: &RepoName, thread: &mut ReviewThread) -> anyhow::Result<()> {
        let Page { nodes, page_info } = &mut thread.comments;
        while page_info.has_next_page {
            let variables = json!({ "id": thread.id, "after": page_info.end_cursor });
            let page: Page<Post> = field(
                &self.graphql(repo, REPLIES, &variables).await?,
                "/node/comments",
            )?;
            if page.page_info.end_cursor == page_info.end_cursor {
                break;
            }
            nodes.extend(page.nodes);
            *page_info = page.page_info;
        }
        Ok(())
    }
}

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

/// The schema lets a list, and any node in it, be null.
fn without_nulls<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    nodes: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Option::<Vec<Option<T>>>::deserialize(nodes)?
        .into_iter()
        .flatten()
        .flatten()
        .collect())
}
