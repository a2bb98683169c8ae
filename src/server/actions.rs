//! Turns what a signed-in caller sends into orders. The API and the WebSocket both come here.

use anyhow::Result;
use pullwright_github::promptly;
use pullwright_protocol::{
    Approval, Door, Identity, Policy, Refusal, Repository, RunId, RunSpec, ThreadOrder,
    api::{Confirm, Start, Subject},
};
use pullwright_run::{Action, Seen};

use super::{Server, caller::Caller, order_key::Orderer, problem::Answer};

impl Server {
    pub async fn start(&self, orderer: Orderer, start: Start) -> Answer<RunId> {
        let caller = &orderer.caller;
        let target = self.target(caller, &start).await?;
        let task = task(start.issue, start.task);
        if target.issue.is_none() && task.is_none() {
            return Err(misuse("Give an issue's number, or describe a task.").into());
        }
        let model = self.model.as_ref().map_err(|cause| misuse(cause))?;
        self.check_on_github(caller, &target).await?;
        let policy = Policy {
            thread_order: ThreadOrder::AfterWork,
            commits_as_app: true,
            ..Policy::default()
        };
        let publish = Approval {
            author: self.identity(caller, &target.repository).await?,
            ..Approval::default()
        };
        let spec = RunSpec {
            issue: target.issue,
            base: target.base,
            task,
            publish,
            ..self
                .runner
                .spec(Door::Web, target.repository, Some(model.clone()), policy)
        };
        self.order(orderer, Action::Start(spec.into())).await
    }

    pub async fn confirm(&self, orderer: Orderer, id: &str, confirm: Confirm) -> Answer<RunId> {
        let caller = &orderer.caller;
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
        self.order(orderer, Action::Approve(run.id, approval.into(), seen))
            .await
    }

    /// Guidance while the run works, a request for changes while it waits.
    pub async fn message(&self, orderer: Orderer, id: &str, text: String) -> Answer<RunId> {
        let (run, _) = self.readable_run(&orderer.caller, id).await?;
        self.order(orderer, Action::Message(run.id, text)).await
    }

    pub async fn cancel(&self, orderer: Orderer, id: &str) -> Answer<RunId> {
        let (run, _) = self.readable_run(&orderer.caller, id).await?;
        self.order(orderer, Action::Cancel(run.id)).await
    }

    async fn order(&self, orderer: Orderer, action: Action) -> Answer<RunId> {
        let actor = orderer.caller.actor();
        Ok(self.runner.order_once(actor, action, orderer.key).await?)
    }

    /// The author of the caller's commits. `None` leaves that to the App, or to Pullwright.
    async fn identity(&self, caller: &Caller, repository: &Repository) -> Result<Option<Identity>> {
        let endpoints = &self.settings.endpoints;
        Ok(match (caller, repository) {
            (Caller::Person { user, .. }, _) => Some(user.identity(endpoints)),
            (_, Repository::Local { path, .. }) => self.settings.git.at(path).identity().await,
            (_, Repository::Github(_)) => match self.credentials.operator().await? {
                Some(github) => promptly(github.user())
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
