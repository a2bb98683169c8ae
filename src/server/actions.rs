//! Turns what a signed-in caller sends into orders. The API and the WebSocket both come here.

use std::path::Path;

use anyhow::{Result, ensure};
use pullwright_protocol::{
    Approval, Door, Identity, IssueRef, Policy, Refusal, Repository, RunId, RunSpec, ThreadOrder,
    api::{Confirm, Start, Subject},
};
use pullwright_run::{Action, Seen};

use super::{Server, caller::Caller, problem::Answer};

/// Where a run is to work.
struct Target {
    repository: Repository,
    issue: Option<IssueRef>,
}

impl Server {
    pub async fn start(&self, caller: &Caller, start: Start) -> Answer<RunId> {
        let number = start.issue.as_ref().and_then(|issue| issue.number);
        let target = self.target(caller, start.repo_url.trim(), number).await;
        let Target { repository, issue } = target.map_err(Refusal::misuse)?;
        let task = task(start.issue, start.task);
        if issue.is_none() && task.is_none() {
            return Err(misuse("Give an issue's number, or describe a task.").into());
        }
        let model = self.model.as_ref().map_err(|cause| misuse(cause))?;
        let policy = Policy {
            thread_order: ThreadOrder::AfterWork,
            commits_as_app: true,
            ..Policy::default()
        };
        let publish = Approval {
            author: self.identity(caller, &repository).await?,
            ..Approval::default()
        };
        let spec = RunSpec {
            issue,
            base: start
                .base
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty()),
            task,
            publish,
            ..self
                .runner
                .spec(Door::Web, repository, Some(model.clone()), policy)
        };
        self.order(caller, Action::Start(spec.into())).await
    }

    pub async fn confirm(&self, caller: &Caller, id: &str, confirm: Confirm) -> Answer<RunId> {
        let (run, _) = self.readable_run(caller, id).await?;
        let seen = match (confirm.review, confirm.tree) {
            (Some(review), _) => Seen::Review(review),
            (None, Some(tree)) => Seen::Tree(tree.to_string()),
            (None, None) => Seen::OwnOrder,
        };
        let given = |text: Option<String>| {
            text.map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let approval = Approval {
            branch: given(confirm.branch_name).or(given(confirm.branch)),
            draft: confirm.draft,
            signoff: false,
            signing: None,
            author: self.identity(caller, &run.spec.repository).await?,
            title: given(confirm.title),
            summary: confirm.summary,
            commit_message: given(confirm.commit_message),
        };
        self.order(caller, Action::Approve(run.id, approval.into(), seen))
            .await
    }

    /// Guidance while the run works, a request for changes while it waits.
    pub async fn message(&self, caller: &Caller, id: &str, text: String) -> Answer<RunId> {
        let (run, _) = self.readable_run(caller, id).await?;
        self.order(caller, Action::Message(run.id, text)).await
    }

    pub async fn cancel(&self, caller: &Caller, id: &str) -> Answer<RunId> {
        let (run, _) = self.readable_run(caller, id).await?;
        self.order(caller, Action::Cancel(run.id)).await
    }

    async fn order(&self, caller: &Caller, action: Action) -> Answer<RunId> {
        Ok(self.runner.order(caller.actor(), action).await?)
    }

    /// Reads `place`, which names a folder, a repository or an issue. `number` beats an issue's own.
    async fn target(&self, caller: &Caller, place: &str, number: Option<u32>) -> Result<Target> {
        let is_recorded = self.demo.as_ref().is_none_or(|demo| demo.repo_url == place);
        ensure!(
            is_recorded,
            "The demo's replies are recorded, so it can only work on its own repository."
        );

        let folder = Path::new(place.strip_prefix("file://").unwrap_or(place));
        if folder.is_absolute() {
            // Refused before git looks, since its answer would tell what is on this machine.
            ensure!(
                caller.is_operator(),
                "Only the operator can work on a folder. Give a repository on GitHub."
            );
            let repository = self.settings.git.repository(folder).await?;
            return Ok(Target {
                repository,
                issue: None,
            });
        }
        let endpoints = &self.settings.endpoints;
        let linked = endpoints.parse_issue(place).ok();
        let repo = match &linked {
            Some(issue) => issue.repo.clone(),
            None => endpoints.parse_repo(place)?,
        };
        Ok(Target {
            repository: Repository::Github(repo.clone()),
            issue: number.map(|number| IssueRef { repo, number }).or(linked),
        })
    }

    /// The author of the caller's commits. `None` leaves that to the App, or to Pullwright.
    async fn identity(&self, caller: &Caller, repository: &Repository) -> Result<Option<Identity>> {
        let endpoints = &self.settings.endpoints;
        Ok(match (caller, repository) {
            (Caller::Person { user, .. }, _) => Some(user.identity(endpoints)),
            (_, Repository::Local { path, .. }) => self.settings.git.at(path).identity().await,
            (_, Repository::Github(_)) => match self.credentials.operator().await? {
                Some(github) => github
                    .user()
                    .await
                    .ok()
                    .map(|user| user.identity(endpoints)),
                None => None,
            },
        })
    }
}

/// The title and body of a subject that has no issue, and any further instructions, as one text.
fn task(subject: Option<Subject>, instructions: Option<String>) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(Subject {
        number: None,
        title,
        body,
    }) = subject
    {
        parts.extend(title);
        parts.extend(body);
    }
    parts.extend(instructions);
    parts.retain(|text| !text.trim().is_empty());
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

fn misuse(words: &str) -> anyhow::Error {
    Refusal::Misuse(words.into()).into()
}
