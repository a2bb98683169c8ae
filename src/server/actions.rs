//! Turns what a signed-in caller sends into orders. The API and the WebSocket both come here.

use anyhow::Result;
use pullwright_github::promptly;
use pullwright_protocol::{
    Approval, Door, Identity, Origin, Policy, Refusal, Repository, RunId, RunSpec, ThreadOrder,
    api::{Confirm, Message, Start, Subject},
};
use pullwright_run::{Action, Commits, Request, Seen};
use pullwright_store::Run;

use super::{Server, caller::Caller, order_key::Orderer, problem::Answer};

/// The rules for the page's runs. Each waits for approval.
fn policy() -> Policy {
    Policy {
        thread_order: ThreadOrder::AfterWork,
        commits_as_app: true,
        is_attended: true,
        ..Policy::default()
    }
}

impl Server {
    pub async fn start(&self, orderer: Orderer, start: Start) -> Answer<RunId> {
        let caller = &orderer.caller;
        let mut target = self.target(caller, &start).await?;
        let task = task(start.issue, start.task);
        if target.issue.is_none() && task.is_none() {
            return Err(misuse("Give an issue's number, or describe a task.").into());
        }
        let model = self.model.as_ref().map_err(|cause| misuse(cause))?;
        self.check_on_github(caller, &mut target).await?;
        let publish = Approval {
            author: self.identity(caller, &target.repository).await?,
            ..Approval::default()
        };
        let mut spec = RunSpec {
            issue: target.issue,
            plan_first: start.plan == Some(true),
            uncommitted: start.uncommitted == Some(true),
            base: target.base,
            task,
            publish,
            ..self
                .runner
                .spec(Door::Web, target.repository, Some(model.clone()), policy())
        };
        spec.overrides.attempts = start.attempts;
        self.order(orderer, Action::Start(spec.into())).await
    }

    pub async fn confirm(&self, orderer: Orderer, id: &str, confirm: Confirm) -> Answer<RunId> {
        let caller = &orderer.caller;
        let (run, _) = self.readable_run(caller, id).await?;
        let seen = match (confirm.plan, confirm.review, confirm.tree) {
            (Some(plan), ..) => Seen::Plan(plan),
            (_, Some(review), _) => Seen::Review(review),
            (.., Some(tree)) => Seen::Tree(tree.to_string()),
            _ => Seen::OwnOrder,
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
        self.order(
            orderer,
            Action::Approve(run.id, approval.into(), seen, confirm.attempt),
        )
        .await
    }

    /// Returns the run that hears `message`: a new one, where the one that is named has answered or published.
    pub async fn message(&self, orderer: Orderer, id: &str, message: Message) -> Answer<RunId> {
        let (run, _) = self.readable_run(&orderer.caller, id).await?;
        let from = given(message.from).map(|name| Commits { name, folder: None });
        let is_words_alone =
            from.is_none() && message.attempt.is_none() && message.question.is_none();
        if run.state().has_ended() && is_words_alone {
            let mut spec = self
                .again(&orderer.caller, &run, Origin::Sequel(run.id.clone()))
                .await?;
            spec.task = Some(message.content);
            return self.order(orderer, Action::Start(spec.into())).await;
        }
        let request = Request {
            text: Some(message.content).filter(|text| !text.trim().is_empty()),
            from,
            attempt: message.attempt,
            question: message.question,
            ..Request::default()
        };
        self.order(orderer, Action::Revise(run.id, request.into()))
            .await
    }

    pub async fn retry(&self, orderer: Orderer, id: &str) -> Answer<RunId> {
        let (run, _) = self.readable_run(&orderer.caller, id).await?;
        let mut spec = self
            .again(&orderer.caller, &run, Origin::Retry(run.id.clone()))
            .await?;
        // The model is the operator's choice, and may be what they have mended.
        if let (Some(_), Ok(model)) = (&spec.model, &self.model) {
            spec.model = Some(model.clone());
            spec.other_models.clear();
        }
        self.order(orderer, Action::Start(spec.into())).await
    }

    /// The request of `run`, as the caller's, and under this server's limits.
    async fn again(&self, caller: &Caller, run: &Run, origin: Origin) -> Result<RunSpec> {
        let repository = &run.spec.repository;
        let fresh = self
            .runner
            .spec(Door::Web, repository.clone(), None, policy());
        let mut spec = run.spec.again(origin, fresh.door, fresh.policy);
        spec.limits = fresh.limits;
        spec.sandbox = fresh.sandbox;
        spec.publish.author = self.identity(caller, repository).await?;
        spec.publish.signing = None;
        Ok(spec)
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

fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

fn misuse(words: &str) -> anyhow::Error {
    Refusal::Misuse(words.into()).into()
}
