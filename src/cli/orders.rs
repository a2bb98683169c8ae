//! The commands that give a run an order, and then stay with it.

use anyhow::{Result, ensure};
use pullwright_protocol::{
    Actor, Approval, AttemptCount, AttemptId, Door, Identity, Order, Policy, Purpose, Refusal,
    Refusal::Misuse, RepoConfig, Repository, RunId, RunSpec, api::DemoTask,
};
use pullwright_run::{Action, Runner, Seen};

use super::{
    Exit, Terminal,
    arguments::{Fix, Publishing, Review, Update},
    text::{DEMO, err},
};
use crate::demo;

/// The rules for a terminal's runs. They take no turns in a thread, since a person sits and waits for each.
pub fn policy(approved_in_advance: bool) -> Policy {
    Policy {
        approved_in_advance,
        is_attended: true,
        ..Policy::default()
    }
}

/// The attempts that flags ask for: at least one for each of several `models`.
fn attempts_for(models: usize, asked: Option<AttemptCount>) -> Result<Option<AttemptCount>> {
    if models == 1 {
        return Ok(asked);
    }
    let one_each = AttemptCount::try_from(models as i64)
        .map_err(|cause| Misuse(format!("Name fewer models: {cause}.")))?;
    ensure!(
        asked.is_none_or(|asked| asked >= one_each),
        Misuse(format!(
            "{models} models need as many attempts. Raise --attempts, or leave it out."
        ))
    );
    Ok(asked.or(Some(one_each)))
}

impl Terminal {
    pub(super) async fn fix(&self, fix: Fix) -> Result<Exit> {
        let settings = &self.settings;
        let issue = fix.issue.map(|text| settings.endpoints.parse_issue(&text));
        let issue = issue.transpose().map_err(Refusal::misuse)?;
        let mut models = settings.models()?;
        let attempts = attempts_for(models.len(), fix.attempts)?;
        let model = models.remove(0);
        let repository = async {
            match &issue {
                Some(issue) if !fix.local => Ok(Repository::Github(issue.repo.clone())),
                _ => settings.git.repository(&std::env::current_dir()?).await,
            }
        };
        let (runner, repository, publish) =
            tokio::join!(self.runner(), repository, self.approval(fix.publishing));
        let runner = runner?;
        let sweeper = runner.clone();
        tokio::spawn(async move { sweeper.remove_orphans().await });

        let spec = RunSpec {
            issue,
            base: fix.base,
            task: fix.task,
            other_models: models.into_iter().map(|choice| choice.model).collect(),
            plan_first: fix.plan,
            uncommitted: fix.uncommitted,
            publish: publish?,
            overrides: RepoConfig {
                require: fix.require,
                attempts,
                ..fix.overrides.into()
            },
            ..runner.spec(Door::Terminal, repository?, Some(model), policy(fix.yes))
        };
        self.start(&runner, spec).await
    }

    pub(super) async fn review(&self, review: Review) -> Result<Exit> {
        let pull = self
            .settings
            .endpoints
            .parse_issue(&review.pull)
            .map_err(Refusal::misuse)?;
        let model = self.settings.model()?;
        let runner = self.runner().await?;
        let repository = Repository::Github(pull.repo.clone());
        let spec = RunSpec {
            issue: Some(pull),
            task: review.task,
            purpose: Purpose::Review,
            overrides: review.overrides.into(),
            ..runner.spec(Door::Terminal, repository, Some(model), policy(review.yes))
        };
        self.start(&runner, spec).await
    }

    pub(super) async fn update(&self, update: Update) -> Result<Exit> {
        let pull = self
            .settings
            .endpoints
            .parse_issue(&update.pull)
            .map_err(Refusal::misuse)?;
        let runner = self.runner().await?;
        let repository = Repository::Github(pull.repo.clone());
        // A merge with no conflict needs no model.
        let model = self.settings.usable_model(&runner).ok();
        let publishing = Publishing {
            signoff: update.signoff,
            ..Publishing::default()
        };
        let spec = RunSpec {
            issue: Some(pull),
            purpose: Purpose::Update,
            publish: self.approval(publishing).await?,
            overrides: update.overrides.into(),
            ..runner.spec(Door::Terminal, repository, model, policy(update.yes))
        };
        self.start(&runner, spec).await
    }

    pub(super) async fn init(&self, place: &str, publishing: Publishing) -> Result<Exit> {
        let runner = self.runner().await?;
        let repository = self.repository(place).await?;
        // Inference needs no model.
        let model = self.settings.usable_model(&runner).ok();
        let spec = RunSpec {
            purpose: Purpose::Init,
            publish: self.approval(publishing).await?,
            ..runner.spec(Door::Terminal, repository, model, policy(false))
        };
        self.start(&runner, spec).await
    }

    pub(super) async fn approve(
        &self,
        run: RunId,
        tree: Option<String>,
        attempt: Option<AttemptId>,
        publishing: Publishing,
    ) -> Result<Exit> {
        let shown = self.shown.last(&run);
        // Where the tree was shown here, its words must be the ones that were shown too.
        let seen = match tree {
            Some(id) if !shown.as_ref().is_some_and(|shown| shown.has_tree(&id)) => Seen::Tree(id),
            _ => Seen::LastShown(shown),
        };
        let runner = self.runner().await?;
        let approval = self.approval(publishing).await?;
        self.order(
            &runner,
            Action::Approve(run, approval.into(), seen, attempt),
        )
        .await
    }

    /// The terms of a revision, with what this command's flags say.
    pub(super) fn revision_order(&self, approved: bool) -> Order {
        Order {
            approved,
            limits: self.settings.limit_flags,
            sandbox: self.settings.sandbox_flag,
        }
    }

    /// Only a flag on this command replaces what the run was started with. The environment does not.
    pub(super) async fn resume(&self, run: RunId) -> Result<Exit> {
        let action = Action::Resume(run, self.settings.limit_flags, self.settings.sandbox_flag);
        self.order(&self.runner().await?, action).await
    }

    pub(super) async fn demo(&self) -> Result<Exit> {
        err(DEMO);
        let mut runner = self.runner().await?;
        let (DemoTask { repo_url, task }, model) = demo::stage(&self.settings, &mut runner).await?;
        let repository = self.settings.git.repository(repo_url.as_ref()).await?;
        let mut spec = runner.spec(Door::Terminal, repository, Some(model), policy(true));
        spec.task = Some(task);
        spec.publish.author = Some(Identity::ours());
        let exit = self.start(&runner, spec).await?;
        err(format_args!(
            "The demo's repository is {repo_url}. To work on your own, start with: pullwright doctor"
        ));
        Ok(exit)
    }

    pub(super) async fn start(&self, runner: &Runner, mut spec: RunSpec) -> Result<Exit> {
        spec.config_file = self.settings.named_file.clone();
        self.order(runner, Action::Start(spec.into())).await
    }

    async fn order(&self, runner: &Runner, action: Action) -> Result<Exit> {
        let id = runner.order(Actor::Operator, action).await?;
        self.attend(runner, &id).await
    }

    /// The flags for publishing, with the git identity of the current folder.
    pub(super) async fn approval(&self, flags: Publishing) -> Result<Approval> {
        let git = self.settings.git.at(&std::env::current_dir()?);
        let (author, signing) = tokio::join!(git.identity(), git.signing());
        Ok(Approval {
            branch: flags.branch,
            draft: (flags.draft || flags.no_draft).then_some(flags.draft),
            signoff: flags.signoff,
            author,
            signing,
            ..Approval::default()
        })
    }
}
