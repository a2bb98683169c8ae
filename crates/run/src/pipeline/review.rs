//! A review has findings in place of a solution. They are approved like one, and then posted.

use anyhow::{Context, Result, bail};
use pullwright_agent::Outcome;
use pullwright_github::outbound;
use pullwright_protocol::{Approval, IssueRef, Repository, Review, Step};

use super::{Attempt, Bench, Ending};
use crate::{Order, run::Destination};

impl Attempt<'_> {
    pub(super) async fn offer_review(&self, bench: Bench, outcome: Outcome) -> Result<Ending> {
        let review = match outcome {
            Outcome::Reviewed(review) => review,
            // Words alone, after a request for changes, leave the findings as they were and approve nothing.
            Outcome::Replied(_) if matches!(self.run.order, Order::Revise { .. }) => {
                return Ok(waiting());
            }
            Outcome::Replied(summary) => Review {
                summary,
                findings: Vec::new(),
            },
            Outcome::Paused => return Ok(Ending::HandedBack),
            Outcome::Stopped(cause) => bail!(cause),
            Outcome::Submitted(_) => bail!("The model submitted a change in place of a review."),
        };
        self.status(Step::Proposing, "Gathering the findings")
            .await?;
        self.lease
            .propose_review(
                &bench.basis.commit,
                bench.basis.findings.without_repeats(review),
            )
            .await?;
        match self.approved_in_advance(Approval::default()).await? {
            Some(_) => self.post_review(Some(bench)).await,
            None => Ok(waiting()),
        }
    }

    /// It is tied to the commit that was read, wherever the head is by now.
    pub(super) async fn post_review(&self, bench: Option<Bench>) -> Result<Ending> {
        self.status(Step::Pushing, "Posting the review").await?;
        let Bench { basis, custody, .. } = self.bench_or_reopen(bench).await?;
        let review = self
            .runner
            .store
            .run(&self.run.id)
            .await?
            .review
            .context("There is no review.")?;
        let (Repository::Github(repo), Some(issue), Some(target), Destination::Review { url }) = (
            basis.repository,
            &self.run.request.issue,
            basis.target,
            basis.destination,
        ) else {
            bail!("The run is not on a pull request.");
        };
        // Without a diff, as where the histories are unrelated, every finding goes in the body.
        let lines = custody
            .mirror
            .diff_lines(&target.commit, &basis.commit)
            .await
            .unwrap_or_default();
        let model = outbound::markdown(&self.run.crew.model.model);
        let footer = format!("<sub>Reviewed by Pullwright with {}.</sub>", model.trim());
        let (pull, github) = (
            IssueRef {
                repo,
                number: issue.number,
            },
            self.github().await?,
        );
        let posted = github.post_review(
            &pull,
            self.run.id.as_str(),
            &basis.commit,
            &review,
            &lines,
            &footer,
        );
        Ok(Ending::Reviewed {
            review_url: posted.await.context("Posting the review failed")?,
            pr_url: url,
        })
    }
}

fn waiting() -> Ending {
    Ending::Waiting {
        reason: "Waiting for approval.".into(),
        is_finished: true,
    }
}
