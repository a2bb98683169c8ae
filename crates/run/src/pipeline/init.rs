//! Init: a solution that is a `.pullwright.toml`, and whose proof is that its settings work in a fresh sandbox.

use anyhow::{Context, Result, bail, ensure};
use pullwright_proof::{Judgement, Project, Tryout, setup::Occasion, test_time};
use pullwright_protocol::{
    Base, Checkpoint, Oid, Proof, Refusal::Misuse, RepoConfig, Snapshot, Solution, Step, Verdict,
    decode,
};
use pullwright_store::{Proposal, Write};

use super::{Candidate, Report, Tenure, candidate::limits_under, proposal::offer};
use crate::{machine::Input, prompt, repository::configure, rules::HouseRules};

const TITLE: &str = "Add settings for Pullwright";

/// What came of the settings that need no model.
pub struct Attempt {
    /// The file that was tried, and what it showed, for a model that takes over.
    pub account: String,
    /// `None` where the model has to.
    pub report: Option<Report>,
}

/// Tries the repository's own settings, with inferred ones where it has none.
pub async fn infer(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    base: &Base,
    rules: &HouseRules,
) -> Result<Attempt> {
    tenure
        .status(Step::Cloning, "Trying the inferred settings")
        .await?;
    let (own, inferred) = (rules.config()?, &rules.inferred.config);
    let missing = RepoConfig {
        setup: inferred.setup.clone().filter(|_| own.setup.is_none()),
        test: inferred.test.clone().filter(|_| own.test.is_none()),
        test_report: inferred
            .test_report
            .clone()
            .filter(|_| own.test_report.is_none()),
        ..RepoConfig::default()
    };
    let added = toml::to_string(&missing)?;
    // Keys must come before any table.
    let file = format!("{added}{}", decode(rules.settings_file()));
    let project = project(tenure, base, rules, RepoConfig::read(file.as_bytes())?)?;
    let tryout = try_out(tenure, &project, Occasion::Work).await?;
    let Judgement {
        proof,
        needs_repair,
    } = tryout.judge(&project).await?;
    let account = prompt::attempt(&file, &proof)?;

    let has_model = tenure.spec().model.is_some();
    if let Some(fault) = tryout.fault().filter(|_| !has_model) {
        let output = Vec::from_iter(proof.after.map(|suite| suite.output));
        let details = [output, proof.warnings, proof.notes].concat().join("\n");
        bail!(Misuse(format!(
            "With the inferred settings, {fault} A model can work out better ones: set its key, and run `init` again.\n{details}"
        )));
    }
    let report = if needs_repair && has_model {
        tenure
            .note(format!(
                "The inferred settings are not enough. {}",
                proof.headline()
            ))
            .await?;
        None
    } else if added.is_empty() {
        let counts = tryout.counts();
        let answer = format!(
            "{} works as it is: in a fresh sandbox, {counts}.",
            RepoConfig::FILE
        );
        Some(Report::of(Input::Needless(answer)))
    } else {
        Some(propose(tenure, candidate, &project, file, proof).await?)
    };
    Ok(Attempt { account, report })
}

/// Offers `file` as the run's solution.
async fn propose(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    project: &Project,
    file: String,
    proof: Proof,
) -> Result<Report> {
    let Project {
        custody, commit, ..
    } = project;
    let tree = custody
        .rewrite(commit, &[(RepoConfig::FILE, file.into_bytes())])
        .await?;
    let diff = custody.diff(commit, &tree).await?;
    let checkpoint = Checkpoint {
        pack: custody.pack(&tree, [commit]).await?,
        snapshot: Snapshot::of(tree.clone(), None),
    };
    let solution = Solution {
        title: TITLE.into(),
        summary: format!(
            "`{}` says how to install and test this repository. Its commands were inferred from the repository's own files.",
            RepoConfig::FILE
        ),
        commit_message: TITLE.into(),
        base: commit.clone(),
        merges_into: None,
        tree,
        changes: diff.changes,
        left_out: Vec::new(),
        diff: diff.shown,
        test_command: None,
        unfinished: None,
        interdiff: None,
        proof,
    };
    let proposal = Proposal {
        solution,
        submission: None,
    };
    candidate.reset().await;
    let report = offer(tenure, candidate, Input::Proposed, proposal).await?;
    Ok(report.with(Write::Rebased(candidate.id, checkpoint)))
}

/// Tries the settings that a model has written into `tree`.
pub async fn measure(tenure: &Tenure<'_>, tree: &Oid) -> Result<Judgement> {
    let base = tenure.base()?;
    let custody = tenure.custody()?;
    let files = custody.files(tree, &[RepoConfig::FILE]).await?;
    let rules = HouseRules::read(&custody.mirror.git, &base.commit).await?;
    let config = match written_settings(files.get(RepoConfig::FILE), base) {
        Ok(config) => config,
        Err(mistake) => {
            let proof = Proof {
                verdict: Verdict::Failing,
                reason: "the settings cannot be used.".into(),
                warnings: vec![format!("{mistake:#}")],
                ..Proof::default()
            };
            return Ok(Judgement {
                proof,
                needs_repair: true,
            });
        }
    };
    let project = project(tenure, base, &rules, config)?;
    let tryout = try_out(tenure, &project, Occasion::Proof(Some(tree))).await?;
    let mut judgement = tryout.judge(&project).await?;
    if custody.diff(&base.commit, tree).await?.changes.len() > 1 {
        let warning = format!("It changes more than {}.", RepoConfig::FILE);
        judgement.proof.warnings.push(warning);
    }
    Ok(judgement)
}

fn written_settings(file: Option<&Vec<u8>>, base: &Base) -> Result<RepoConfig> {
    let config =
        RepoConfig::read(file.with_context(|| format!("There is no {}.", RepoConfig::FILE))?)?;
    // The engine pulls an image outside the network policy, so a model may not choose the registry.
    let is_official =
        |image: &String| !image.contains('/') || base.config.image.as_ref() == Some(image);
    ensure!(
        config.image.as_ref().is_none_or(is_official),
        "`image` must be one of Docker's official images, such as python:3.12."
    );
    Ok(config)
}

/// The base under `file`. The operator's own commands are left aside, since it is the file that has to work.
fn project(
    tenure: &Tenure<'_>,
    base: &Base,
    rules: &HouseRules,
    file: RepoConfig,
) -> Result<Project> {
    let operators = RepoConfig {
        setup: None,
        test: None,
        test_report: None,
        ..tenure.spec().overrides.clone()
    };
    Ok(Project {
        config: configure(operators.or(file), &rules.inferred, tenure.sandboxes()?),
        ..tenure.project(base)?
    })
}

async fn try_out(tenure: &Tenure<'_>, project: &Project, occasion: Occasion<'_>) -> Result<Tryout> {
    let time = test_time(
        &project.config,
        limits_under(tenure, &project.config).minutes,
    );
    let sandbox = project.start_sandbox().await?;
    let tryout = Box::pin(Tryout::run(project, &*sandbox, occasion, time, |_| ())).await;
    sandbox.close().await;
    tryout
}
