//! What a signed-in caller can do. The API and the WebSocket both come here, so their rules are the same.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use pullwright_github::Access;
use pullwright_protocol::{
    Approval, Door, Identity, IssueRef, Repository, Request, RunId, State,
    api::{Confirm, Start},
};
use pullwright_run::{Misuse, OutOfTurn};

use super::{
    Server,
    caller::{Caller, needs_write},
    problem::Answer,
};

impl Server {
    pub async fn start(&self, caller: &Caller, start: Start) -> Answer<RunId> {
        let mut request = self
            .request(caller, start)
            .await
            .map_err(Misuse::caused_by)?;
        if self
            .access(caller, &request.repository, Access::Write)
            .await?
            < Access::Write
        {
            return Err(needs_write(&request.repository));
        }
        self.check_daily_cap().await?;
        request.publish.author = self.identity(caller, &request.repository).await?;
        let model = self
            .model
            .clone()
            .map_err(|cause| anyhow::Error::from(Misuse(cause)))?;
        Ok(self
            .runner
            .start(&request, model, false, &caller.actor().into())
            .await?)
    }

    pub async fn confirm(&self, caller: &Caller, id: &str, confirm: Confirm) -> Answer<()> {
        let (run, _) = self.run(caller, id, Access::Write).await?;
        let Confirm {
            branch_name,
            branch,
            title,
            summary,
            commit_message,
            draft,
            tree,
            review,
        } = confirm;
        let given = |text: Option<String>| {
            text.map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let approval = Approval {
            tree,
            review,
            draft,
            summary,
            branch: given(branch_name).or(given(branch)),
            title: given(title),
            commit_message: given(commit_message),
            author: self.identity(caller, &run.request.repository).await?,
            signoff: false,
        };
        Ok(self
            .runner
            .approve(&run.id, approval, &caller.actor().into())
            .await?)
    }

    /// Guidance while the run works, a request for changes while it waits.
    pub async fn message(&self, caller: &Caller, id: &str, text: &str) -> Answer<()> {
        let (run, _) = self.run(caller, id, Access::Write).await?;
        if run.state != State::Waiting && self.runner.guide(&run.id, text).await? {
            return Ok(());
        }
        self.check_daily_cap().await?;
        Ok(self
            .runner
            .revise(&run.id, text, false, &caller.actor().into())
            .await?)
    }

    pub async fn cancel(&self, caller: &Caller, id: &str) -> Answer<()> {
        let (run, _) = self.run(caller, id, Access::Write).await?;
        Ok(self.runner.store.cancel(&run.id).await?)
    }

    async fn request(
        &self,
        caller: &Caller,
        Start {
            repo_url,
            issue,
            task,
        }: Start,
    ) -> Result<Request> {
        let (endpoints, place) = (&self.settings.endpoints, repo_url.trim());
        let is_recorded = self.demo.as_ref().is_none_or(|demo| demo.repo_url == place);
        ensure!(
            is_recorded,
            "The demo's replies are recorded, so it can only work on its own repository."
        );
        let (number, words) = issue.map_or((None, [None, None]), |issue| {
            (issue.number, [issue.title, issue.body])
        });
        let words = words
            .into_iter()
            .filter(|_| number.is_none())
            .chain([task])
            .flatten();
        let task = words
            .filter(|text| !text.trim().is_empty())
            .reduce(|all, more| format!("{all}\n\n{more}"));

        let folder = Path::new(place.strip_prefix("file://").unwrap_or(place));
        let (repository, issue) = if folder.is_absolute() {
            ensure!(
                caller.is_operator(),
                "Only the operator can work on a folder. Give a repository on GitHub."
            );
            (self.settings.git.repository(folder).await?, None)
        } else {
            let linked = endpoints.parse_issue(place).ok();
            let repo = linked.as_ref().map_or_else(
                || endpoints.parse_repo(place),
                |issue| Ok(issue.repo.clone()),
            )?;
            (
                Repository::Github(repo.clone()),
                number.map(|number| IssueRef { repo, number }).or(linked),
            )
        };
        ensure!(
            issue.is_some() || task.is_some(),
            "Give an issue's number, or describe a task."
        );
        Ok(Request::new(Door::Web, repository, issue, task))
    }

    /// `None` leaves the commit to the App, or to Pullwright.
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

    async fn check_daily_cap(&self) -> Result<()> {
        self.runner
            .daily_cap_reached()
            .await?
            .map_or(Ok(()), |cause| bail!(OutOfTurn(cause)))
    }
}
