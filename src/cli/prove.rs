//! `pullwright prove`.

use anyhow::{Context, Result};
use pullwright_protocol::{
    Door, Event, Policy, ProofSpec, Purpose, Refusal, RepoConfig, Repository, RunId, RunSpec,
    Verdict,
};
use pullwright_run::Runner;

use super::{Exit, Terminal, arguments::Prove, text::err};

impl Terminal {
    pub(super) async fn prove(&self, prove: Prove) -> Result<Exit> {
        let settings = &self.settings;
        let pull = prove.pull.map(|text| settings.endpoints.parse_issue(&text));
        let pull = pull.transpose().map_err(Refusal::misuse)?;
        let mut base = None;
        let repository = match &pull {
            Some(pull) => Repository::Github(pull.repo.clone()),
            None => {
                let folder = std::env::current_dir()?;
                let repository = settings.git.repository(&folder).await?;
                base = Some(
                    settings
                        .git
                        .at(&folder)
                        .base_branch(prove.base.as_deref())
                        .await?,
                );
                repository
            }
        };
        let runner = self.runner().await?;
        let spec = RunSpec {
            issue: pull,
            purpose: Purpose::Proof,
            proof: ProofSpec {
                base,
                command: prove.command.filter(|command| !command.trim().is_empty()),
                is_posted: prove.post,
            },
            overrides: RepoConfig {
                require: prove.require,
                ..prove.overrides.into()
            },
            ..runner.spec(Door::Terminal, repository, None, Policy::default())
        };
        self.start(&runner, spec).await
    }
}

/// The exit code for a run that has delivered its proof.
pub async fn exit_code(runner: &Runner, id: &RunId) -> Result<Exit> {
    let record = runner.store.last_proof(id).await?;
    let Some(Event::Proof(proof)) = record.map(|record| record.event) else {
        return Ok(Exit::Failed);
    };
    let base = runner
        .store
        .run(id)
        .await?
        .base
        .context("The run was never prepared.")?;
    if let Some(shortfall) = base
        .config
        .require
        .and_then(|required| proof.shortfall(required))
    {
        err(shortfall);
        return Ok(Exit::Failed);
    }
    Ok(if proof.verdict >= Verdict::Passing {
        Exit::Done
    } else {
        Exit::Failed
    })
}
