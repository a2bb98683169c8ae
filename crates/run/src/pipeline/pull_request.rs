//! The pull request that a pushed commit belongs to.

use anyhow::{Result, bail};
use minijinja::context;
use pullwright_github::{NewPull, NoDrafts, outbound};
use pullwright_protocol::{
    Approval, Destination, Published, PullWords, Purpose, Pushed, RepoName, Repository, Solution,
    Usage,
};
use pullwright_store::Write;

use super::{Report, Tenure};
use crate::{ProofText, machine::Input, proof_markdown, render};

/// Sees to it that `pushed` has its pull request, and that one of ours describes `solution`, in its very words.
pub async fn make_ready(
    tenure: &Tenure<'_>,
    pushed: &Pushed,
    solution: &Solution,
    approval: &Approval,
) -> Result<Report> {
    let base = tenure.base()?;
    let mut words = None;
    let url = match (&base.destination, &base.repository) {
        (Destination::Pull { url, .. }, _) => {
            if base.mends_title {
                retitle(tenure, &solution.title).await?;
            }
            url.clone()
        }
        (Destination::NewPull { base, .. }, Repository::Github(repo)) => {
            let (url, opened_with) = open(tenure, repo, base, pushed, solution, approval).await?;
            words = Some(opened_with);
            url
        }
        _ => bail!("The run has no pull request."),
    };
    let mut report = Report::of(Input::PullReady(url.clone()));
    if let Ok(pull) = tenure.runner.endpoints.parse_issue(&url) {
        report = report.with(Write::Pull(pull, pushed.commit.clone()));
    }
    if let Some(so_far) = tenure.run.published.clone() {
        let published = Published {
            pull: words,
            ..so_far
        };
        report = report.with(Write::Published(published.into()));
    }
    Ok(report)
}

/// Gives the pull request the title of a repair that changes no file. Returns a sentence to add to the run's answer.
pub async fn mend_title_alone(tenure: &Tenure<'_>, title: &str) -> Result<String> {
    if !tenure.base()?.mends_title || title == tenure.run.title {
        return Ok(String::new());
    }
    if !tenure.order().approved {
        return Ok(format!("\n\nGive the pull request this title: {title}"));
    }
    retitle(tenure, title).await?;
    Ok(format!("\n\nThe title is now: {title}"))
}

async fn retitle(tenure: &Tenure<'_>, title: &str) -> Result<()> {
    match &tenure.spec().issue {
        Some(pull) => tenure.github().await?.retitle(pull, title).await,
        None => Ok(()),
    }
}

/// Opens the run's pull request, or brings the one that it has opened up to date. Returns its URL and its words.
async fn open(
    tenure: &Tenure<'_>,
    repo: &RepoName,
    base_branch: &str,
    pushed: &Pushed,
    solution: &Solution,
    approval: &Approval,
) -> Result<(String, PullWords)> {
    let closes = tenure.base()?.closes(tenure.spec().subject());
    let mut pull = NewPull {
        key: tenure.run.id.to_string(),
        repo: repo.clone(),
        head_repo: pushed.fork.clone(),
        head: pushed.branch.clone(),
        base: base_branch.into(),
        title: solution.title.clone(),
        body: body(tenure, solution, closes)?,
        draft: approval.draft.unwrap_or(solution.proof.is_unsound()),
    };
    let github = tenure.github().await?;
    let opened = match github.open_pull(&pull).await {
        // Nobody asked for a draft, and the body says that it fails.
        Err(error) if approval.draft.is_none() && error.is::<NoDrafts>() => {
            pull.draft = false;
            github.open_pull(&pull).await?
        }
        opened => opened?,
    };
    if !opened.is_open {
        tenure
            .note(
                "Someone has closed or merged the pull request meanwhile, and no other is opened.",
            )
            .await?;
    }
    let words = PullWords {
        title: pull.title,
        summary: solution.summary.clone(),
        draft: pull.draft,
    };
    Ok((opened.url, words))
}

fn body(tenure: &Tenure<'_>, solution: &Solution, closes: Option<u32>) -> Result<String> {
    let spec = tenure.spec();
    let has_written = spec.purpose != Purpose::Init || tenure.run.usage != Usage::default();
    let model = tenure.model().ok().filter(|_| has_written);
    let values = context!(
        summary => solution.summary,
        proof => proof_markdown(&solution.proof, ProofText::Whole)?,
        is_unsound => solution.proof.is_unsound(),
        unfinished => solution.unfinished.is_some(),
        closes,
        continues => spec.subject().map(|issue| issue.number),
        model => model.map(|it| outbound::markdown(&it.model).trim().to_owned()),
    );
    render(include_str!("../../prompts/pull-request.md"), values)
}
