//! Prepare: read the thread and the repository, start a sandbox on a checkout, and write the prompt.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;
use pullwright_github::Thread;
use pullwright_protocol::{Image, Purpose, Repository, Step};
use pullwright_sandbox::Backend;

use super::{Attempt, Bench, Prepared};
use crate::{
    Misuse,
    git::{Custody, Remote},
    prompt::{Brief, HouseRules, Opening},
    run::{Basis, Destination},
    runner::headline,
    workspace,
};

/// All that needs no sandbox.
struct Study {
    thread: Option<Thread>,
    basis: Basis,
    rules: HouseRules,
    top: String,
    brief: Brief,
    images: Vec<Image>,
}

impl Attempt<'_> {
    pub(super) async fn prepare(&self) -> Result<Prepared> {
        let (request, sandboxes) = (&self.run.request, &self.runner.sandboxes);
        let custody = self.custody().await?;
        let mirror = &custody.mirror;
        // A container waits for the repository's image, and E2B would be paid for during the clone.
        let starts_early = matches!(sandboxes.backend, Backend::Local(_));
        let start = async |image| {
            self.start_sandbox(mirror, image).await?;
            workspace::tools(&*self.sandbox().await?).await
        };
        let start_early = async {
            if starts_early {
                start(None).await.map(Some)
            } else {
                Ok(None)
            }
        };
        // The first status is stored even where the rest fails at once.
        let (announced, begun) = tokio::join!(self.announce(), async {
            tokio::try_join!(start_early, self.study(&custody))
        });
        let (tools, study) = announced.and(begun)?;
        let Study {
            thread,
            basis,
            rules,
            top,
            brief,
            images,
        } = match study {
            Continue(study) => study,
            Break(reason) => return Ok(Prepared::Needless(reason)),
        };
        let tools = match tools {
            Some(tools) => tools,
            None => start(basis.config.image.as_deref()).await?,
        };
        tokio::try_join!(
            self.begin_checkout(mirror, &basis),
            self.lease.set_basis(&basis),
            self.note_limits(&basis, &rules)
        )?;

        let bench = Bench {
            basis,
            custody,
            snapshots: Vec::new(),
        };
        let opening = Opening {
            request,
            thread: thread.as_ref(),
            basis: &bench.basis,
            rules: &rules,
            top: &top,
            tools: &tools,
            setup: &self.set_up(&bench, Step::Cloning).await?,
            brief: &brief,
            images,
            context_tokens: self.runner.engines.context_tokens(&self.run.crew.model),
        };
        let instruction = opening.instruction()?;
        Ok(Prepared::Ready(bench.into(), instruction))
    }

    /// It breaks off, with the reason, where there is nothing to do.
    async fn study(&self, custody: &Custody) -> Result<ControlFlow<String, Study>> {
        let (mirror, request, thread) = (
            &custody.mirror,
            &self.run.request,
            self.read_thread().await?,
        );
        if let Some(reason) = self.needless(thread.as_ref())? {
            return Ok(Break(reason));
        }
        let basis = self.locate(mirror, thread.as_ref()).await?;
        let git = self.runner.reader(mirror, &basis.repository);
        // A pull request must not write its own rules.
        let rules_from = basis
            .target
            .as_ref()
            .map_or(&basis.commit, |target| &target.commit);
        let ((), rules, top, brief, images) = tokio::try_join!(
            self.check_chosen_branch(custody, &basis),
            HouseRules::read(&git, rules_from),
            git.top(&basis.commit),
            self.brief(mirror, &basis, thread.as_ref()),
            self.images(thread.as_ref())
        )?;
        if request.purpose == Purpose::Repair && brief.failed_checks.is_empty() {
            return Ok(Break(
                "No check of this pull request's own fails any more.".into(),
            ));
        }
        let basis = self
            .runner
            .configure(basis, request.issue.as_ref(), &rules)
            .await?;
        Ok(Continue(Study {
            thread,
            basis,
            rules,
            top,
            brief,
            images,
        }))
    }

    async fn note_limits(&self, basis: &Basis, rules: &HouseRules) -> Result<()> {
        if let Some(repo) = self.needs_fork(basis).await? {
            self.note(format!(
                "You cannot push to {repo}, so approval pushes to your fork of it."
            ))
            .await?;
        }
        if rules.uses_lfs() {
            self.note("Git LFS files stay pointers in the sandbox.")
                .await?;
        }
        Ok(())
    }

    async fn read_thread(&self) -> Result<Option<Thread>> {
        let Some(issue) = &self.run.request.issue else {
            return Ok(None);
        };
        let thread = self
            .github()
            .await?
            .thread(issue, self.run.request.frozen_at)
            .await?;
        self.lease
            .set_title(&headline(&thread.title.sanitise_line()))
            .await?;
        Ok(Some(thread))
    }

    async fn images(&self, thread: Option<&Thread>) -> Result<Vec<Image>> {
        let Some(thread) = thread else {
            return Ok(Vec::new());
        };
        let (images, notes) = self.github().await?.images(thread).await;
        for note in notes {
            self.note(note).await?;
        }
        Ok(images)
    }

    /// Says so before any money is spent. The push checks again.
    async fn check_chosen_branch(&self, custody: &Custody, basis: &Basis) -> Result<()> {
        let Some(branch) = &self.run.request.publish.branch else {
            return Ok(());
        };
        let exists = async || match self.remote(&basis.repository).await? {
            Remote::Folder(path) => Ok(self.runner.git.at(&path).has_branch(branch).await),
            remote => custody.tip(&remote, branch).await.map(|tip| tip.is_some()),
        };
        let misuse = if let Destination::Pull { url, .. } = &basis.destination {
            format!("The commit goes on the branch of {url}. Leave out --branch.")
        } else if exists().await? {
            format!("The branch {branch} exists already. Choose another name with --branch.")
        } else {
            return Ok(());
        };
        Err(Misuse(misuse).into())
    }

    /// With what the person may not expect of a run on their own repository.
    async fn announce(&self) -> Result<()> {
        self.status(
            Step::Cloning,
            format!("Preparing {}", self.run.request.repository),
        )
        .await?;
        let Repository::Local { path, .. } = &self.run.request.repository else {
            return Ok(());
        };
        let git = self.runner.git.at(path);
        if git.has_uncommitted_work().await {
            self.note("Your uncommitted work is left out: the run starts from HEAD.")
                .await?;
        }
        if let Some(issue) = &self.run.request.issue
            && let Some(origin) = git.origin().await
            && !origin.name().eq_ignore_ascii_case(issue.repo.name())
        {
            self.note(format!(
                "The issue is in {}, but this repository's origin is {origin}.",
                issue.repo
            ))
            .await?;
        }
        Ok(())
    }
}
