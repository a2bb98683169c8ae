//! Drops the check runs that a later one has replaced. GitHub does that only within one suite, and an edit or a
//! label starts another.

use std::collections::{HashMap, HashSet};

use pullwright_protocol::{Oid, RepoName};
use serde::Deserialize;

use super::RestCheckRun;
use crate::{GitHub, client::pages, is_lasting};

const MOST_WORKFLOW_RUNS: usize = 300;

/// A page of the workflows' runs on a commit.
#[derive(Deserialize)]
struct RestWorkflowRuns {
    workflow_runs: Vec<RestWorkflowRun>,
}

#[derive(Deserialize)]
struct RestWorkflowRun {
    check_suite_id: u64,
    workflow_id: u64,
}

/// What makes two runs one check: the App, the workflow, and the name.
type Identity = (Option<String>, Option<u64>, String);

impl GitHub {
    pub(super) async fn newest(
        &self,
        repo: &RepoName,
        commit: &Oid,
        mut runs: Vec<RestCheckRun>,
    ) -> anyhow::Result<Vec<RestCheckRun>> {
        let mut names = HashSet::new();
        if runs.iter().all(|run| names.insert(run.name.clone())) {
            return Ok(runs);
        }
        let workflows = self.workflows_by_suite(repo, commit).await?;
        let suite = |run: &RestCheckRun| run.check_suite.as_ref().map_or(run.id, |it| it.id);
        let identity = |run: &RestCheckRun| -> Identity {
            let app = run.app.as_ref().and_then(|app| app.slug.clone());
            (app, workflows.get(&suite(run)).copied(), run.name.clone())
        };
        // Ids grow with time. One suite may have several jobs of a name, and keeps them all.
        let mut by_age = Vec::from_iter(&runs);
        by_age.sort_by_key(|run| run.id);
        let newest =
            HashMap::<_, _>::from_iter(by_age.into_iter().map(|run| (identity(run), suite(run))));
        runs.retain(|run| newest.get(&identity(run)) == Some(&suite(run)));
        Ok(runs)
    }

    /// Empty where this token may not read Actions.
    async fn workflows_by_suite(
        &self,
        repo: &RepoName,
        commit: &Oid,
    ) -> anyhow::Result<HashMap<u64, u64>> {
        let get = |page| async move {
            let path = format!("/actions/runs?head_sha={commit}&{page}");
            let reply: RestWorkflowRuns = self.get(Some(repo), &path).await?;
            Ok(reply.workflow_runs)
        };
        match pages(MOST_WORKFLOW_RUNS, get).await {
            Ok(runs) => Ok(runs
                .iter()
                .map(|it| (it.check_suite_id, it.workflow_id))
                .collect()),
            Err(error) if is_lasting(&error) => Ok(HashMap::new()),
            Err(error) => Err(error),
        }
    }
}
