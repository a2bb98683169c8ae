//! Finds a pull request, or opens it once.

use anyhow::{Context, bail};
use aws_lc_rs::digest::{SHA256, digest};
use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{
    GitHub, STATUS_MARKER,
    client::found,
    endpoints::in_path,
    failure::{Failure, is_refusal},
    outbound,
    rest::RestRepo,
    thread::Author,
    transport::{field, parse},
};

/// A pull request to open.
pub struct NewPull {
    pub repo: RepoName,
    /// The fork that holds `head`, if it is not in `repo` itself.
    pub head_repo: Option<RepoName>,
    pub head: String,
    pub base: String,
    pub title: String,
    /// Markdown, to which a hidden marker is appended.
    pub body: String,
    pub draft: bool,
    /// The run's id, in letters and digits. It identifies the pull request even after it is closed.
    pub key: String,
}

/// The pull request that [`GitHub::open_pull`] opened or found.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenedPull {
    pub url: String,
    /// False where it was closed or merged after an earlier call opened it.
    pub is_open: bool,
}

/// A pull request that is open, with the branch that it would merge into.
#[derive(Debug, PartialEq)]
pub struct OpenPull {
    pub url: String,
    pub base: String,
}

/// The error for a draft in a repository whose plan has no drafts.
#[derive(Debug, thiserror::Error)]
#[error("{0} does not support draft pull requests: approve it as one that is no draft")]
pub struct NoDrafts(RepoName);

/// A pull request's present state, without its conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct PullFacts {
    pub head: Oid,
    /// The head's branch, where that is not in a fork.
    pub branch: Option<String>,
    /// The tip of the base branch.
    pub base: Oid,
    pub open: bool,
    /// The sanitised login. A bot's ends in `[bot]`, and a deleted account's is `ghost`.
    pub author: String,
    /// The time of the last push to any branch of the fork, in whole seconds. `None` where the pull
    /// request is not from a fork, or the fork was deleted.
    pub fork_pushed_at: Option<DateTime<Utc>>,
}

impl GitHub {
    /// Opens the pull request, unless `pull.head` has an open one, or a closed one with `pull.key`.
    /// One that is found gets this title and body, unless it was given the same ones before: so
    /// repeating a call keeps a maintainer's edits.
    pub async fn open_pull(&self, pull: &NewPull) -> anyhow::Result<OpenedPull> {
        let opened = self.patience.retry(|| self.find_or_open(pull)).await;
        if let Err(error) = &opened
            && is_refusal(error, "Draft pull requests are not supported")
        {
            bail!(NoDrafts(pull.repo.clone()));
        }
        opened.with_context(|| format!("cannot open a pull request in {}", pull.repo))
    }

    /// The open pull request from that branch of the repository itself.
    pub async fn find_open_pull(
        &self,
        repo: &RepoName,
        branch: &str,
    ) -> anyhow::Result<Option<OpenPull>> {
        let list = || self.pulls_from(repo, repo.owner(), None, branch);
        let pulls = self.patience.retry(list).await?;
        let open = pulls.into_iter().find(RestPull::is_open);
        Ok(open.map(|pull| OpenPull {
            url: pull.html_url,
            base: pull.base.name,
        }))
    }

    /// Gives a pull request a new title.
    pub async fn retitle(&self, pull: &IssueRef, title: &str) -> anyhow::Result<()> {
        let path = format!("/pulls/{}", pull.number);
        let request = json!({ "title": outbound::fit_title(title) });
        let send = || self.write(&pull.repo, Method::PATCH, &path, &request);
        self.patience
            .retry(send)
            .await
            .with_context(|| format!("cannot retitle {pull}"))?;
        Ok(())
    }

    /// Whether `commit` is the head of `pull`. What GitHub says of a pull request lags behind a push.
    pub async fn is_head(
        &self,
        repo: &RepoName,
        pull: &PullFacts,
        commit: &Oid,
    ) -> anyhow::Result<bool> {
        let Some(branch) = pull.branch.as_ref().filter(|_| pull.head != *commit) else {
            return Ok(pull.head == *commit);
        };
        let path = format!("/git/ref/heads/{}", in_path(branch));
        let tip = found(self.get::<Value>(Some(repo), &path).await)?;
        Ok(tip.is_some_and(|tip| tip["object"]["sha"] == commit.as_str()))
    }

    /// Reads a pull request's present state, in one request.
    pub async fn pull_facts(&self, pull: &IssueRef) -> anyhow::Result<PullFacts> {
        self.read_facts(pull)
            .await
            .with_context(|| format!("cannot read {pull}"))
    }

    async fn read_facts(&self, pull: &IssueRef) -> anyhow::Result<PullFacts> {
        let query = include_str!("../queries/facts.graphql");
        let variables = json!({
            "owner": pull.repo.owner(),
            "name": pull.repo.name(),
            "number": pull.number,
        });
        let reply = self.graphql(&pull.repo, query, &variables).await?;
        let node: Value = field(&reply, "/repository/issueOrPullRequest")?;
        // An issue has none of the fields that the query selects.
        if node.get("headRefOid").is_none() {
            bail!(Failure::NoIssue);
        }
        let facts: FactsNode = parse(node)?;
        Ok(facts.into())
    }

    /// Makes one try at [`Self::open_pull`]. It looks before it writes, so it is safe to repeat
    /// after a reply was lost.
    async fn find_or_open(&self, pull: &NewPull) -> anyhow::Result<OpenedPull> {
        if let Some(existing) = self.find_existing(pull, pull.repo.owner()).await? {
            return self.update_pull(existing, pull).await;
        }
        let error = match self.create_pull(pull).await {
            Ok(created) => return Ok(created.into()),
            Err(error) => error,
        };
        if !is_refusal(&error, "already exists") {
            return Err(error);
        }
        // It was opened since we looked, or we looked under the repository's former owner.
        let repo: RestRepo = self.get_once(Some(&pull.repo), "").await?;
        match self.find_existing(pull, repo.full_name.owner()).await? {
            Some(existing) => self.update_pull(existing, pull).await,
            None => Err(error),
        }
    }

    /// The open pull request from `pull.head`, or else a closed one with `pull.key`. Branch names
    /// are reused, so any other closed one is not ours.
    async fn find_existing(
        &self,
        pull: &NewPull,
        repo_owner: &str,
    ) -> anyhow::Result<Option<RestPull>> {
        let fork = pull.head_repo.as_ref();
        let pulls = self
            .pulls_from(&pull.repo, repo_owner, fork, &pull.head)
            .await?;
        let (open, closed): (Vec<_>, Vec<_>) = pulls.into_iter().partition(RestPull::is_open);
        if let Some(open) = open.into_iter().next() {
            return Ok(Some(open));
        }
        let key = pull.marker_start();
        Ok(closed.into_iter().find(|closed| closed.body_contains(&key)))
    }

    /// The newest hundred pull requests, open or not, from a branch of `fork` or of `repo` itself.
    async fn pulls_from(
        &self,
        repo: &RepoName,
        repo_owner: &str,
        fork: Option<&RepoName>,
        branch: &str,
    ) -> anyhow::Result<Vec<RestPull>> {
        let head_owner = fork.map_or(repo_owner, RepoName::owner);
        let head: String = byte_serialize(format!("{head_owner}:{branch}").as_bytes()).collect();
        let path = format!("/pulls?state=all&per_page=100&head={head}");
        let mut pulls: Vec<RestPull> = self.get_once(Some(repo), &path).await?;
        // GitHub ignores a filter that it does not understand, and an owner can have a fork of their own.
        pulls.retain(|pull| pull.is_from(fork, branch));
        Ok(pulls)
    }

    async fn create_pull(&self, pull: &NewPull) -> anyhow::Result<RestPull> {
        let mut request = json!({
            "head": pull.head,
            "base": pull.base,
            "title": outbound::fit_title(&pull.title),
            "body": pull.marked_body(),
            "draft": pull.draft,
        });
        if let Some(fork) = &pull.head_repo {
            request["head"] = json!(format!("{}:{}", fork.owner(), pull.head));
            // Only here does the owner not tell the two repositories apart.
            if fork.owner().eq_ignore_ascii_case(pull.repo.owner()) {
                request["head_repo"] = json!(fork);
            }
        }
        let created = self
            .write(&pull.repo, Method::POST, "/pulls", &request)
            .await?;
        Ok(parse(created)?)
    }

    /// Gives `existing` the title and body of `pull`, unless its marker says that it got them before.
    /// A closed one keeps its own, since its head no longer moves.
    async fn update_pull(&self, existing: RestPull, pull: &NewPull) -> anyhow::Result<OpenedPull> {
        if !existing.is_open() || existing.body_contains(&pull.marker()) {
            return Ok(existing.into());
        }
        let path = format!("/pulls/{}", existing.number);
        let request = json!({
            "title": outbound::fit_title(&pull.title),
            "body": pull.marked_body(),
        });
        let updated = self
            .write(&pull.repo, Method::PATCH, &path, &request)
            .await?;
        let updated: RestPull = parse(updated)?;
        Ok(updated.into())
    }
}

impl NewPull {
    /// The part of the marker that stays the same when the title or the body changes.
    fn marker_start(&self) -> String {
        format!("{STATUS_MARKER} pull {} ", self.key)
    }

    /// The hidden last line of the body: the key, and a hash of the title and the body.
    fn marker(&self) -> String {
        let text = format!("{}\0{}", self.title, self.body);
        let hash = digest(&SHA256, text.as_bytes());
        let short_hash = hex::encode(&hash.as_ref()[..8]);
        format!("{}{short_hash} -->", self.marker_start())
    }

    /// The body as it is posted. The marker is added last, so that shortening cannot cut it.
    fn marked_body(&self) -> String {
        let ending = format!("\n\n{}", self.marker());
        outbound::fit_body(self.body.trim_end(), ending.len()) + &ending
    }
}

/// A pull request as REST describes it.
#[derive(Deserialize)]
struct RestPull {
    number: u32,
    html_url: String,
    /// `open` or `closed`. A merged one is closed.
    state: String,
    body: Option<String>,
    head: RestBranch,
    base: RestBranch,
}

#[derive(Deserialize)]
struct RestBranch {
    #[serde(rename = "ref")]
    name: String,
    /// `None` where the fork was deleted.
    repo: Option<RestBranchRepo>,
}

#[derive(Deserialize)]
struct RestBranchRepo {
    id: u64,
    full_name: String,
}

impl RestPull {
    fn is_open(&self) -> bool {
        self.state == "open"
    }

    fn body_contains(&self, text: &str) -> bool {
        self.body.as_ref().is_some_and(|body| body.contains(text))
    }

    /// Whether its head is that branch of `fork`, or without one, of the base's own repository.
    fn is_from(&self, fork: Option<&RepoName>, branch: &str) -> bool {
        let (Some(head_repo), Some(base_repo)) = (&self.head.repo, &self.base.repo) else {
            return false;
        };
        let is_from_repo = match fork {
            Some(fork) => head_repo.full_name.eq_ignore_ascii_case(fork.as_str()),
            None => head_repo.id == base_repo.id,
        };
        is_from_repo && self.head.name == branch
    }
}

impl From<RestPull> for OpenedPull {
    fn from(pull: RestPull) -> Self {
        Self {
            is_open: pull.is_open(),
            url: pull.html_url,
        }
    }
}

/// The pull request in the reply to `facts.graphql`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FactsNode {
    author: Option<Author>,
    state: String,
    head_ref_name: String,
    head_ref_oid: Oid,
    base_ref_oid: Oid,
    /// `None` where the base branch was deleted.
    base_ref: Option<RefNode>,
    is_cross_repository: bool,
    /// `None` where the fork was deleted.
    head_repository: Option<RepositoryNode>,
}

#[derive(Deserialize)]
struct RefNode {
    target: Option<CommitNode>,
}

#[derive(Deserialize)]
struct CommitNode {
    oid: Oid,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RepositoryNode {
    pushed_at: Option<DateTime<Utc>>,
}

impl From<FactsNode> for PullFacts {
    fn from(node: FactsNode) -> Self {
        let base_tip = node.base_ref.and_then(|branch| branch.target);
        let fork_pushed_at = match node.head_repository {
            Some(fork) if node.is_cross_repository => fork.pushed_at,
            _ => None,
        };
        Self {
            head: node.head_ref_oid,
            branch: (!node.is_cross_repository).then_some(node.head_ref_name),
            base: base_tip.map_or(node.base_ref_oid, |commit| commit.oid),
            open: node.state == "OPEN",
            author: Author::login(node.author.as_ref()),
            fork_pushed_at,
        }
    }
}
