//! What a run leaves for its workflow: outputs, the job's summary, and a patch of what was not published.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result};
use pullwright_protocol::{Event, RunId, State};
use pullwright_run::{ProofText, Runner, proof_markdown};

use crate::config::Workflow;

pub async fn write(runner: &Runner, workflow: &Workflow, id: &RunId) -> Result<()> {
    let store = &runner.store;
    let mut outputs = String::new();
    let mut last_proof = None;
    let mut events = store.follow(id, 0);
    while let Some(record) = events.next_stored().await? {
        match record.event {
            Event::Proof(proof) => last_proof = Some(proof),
            Event::Done {
                pr_url: Some(url), ..
            } => outputs += &output("pr_url", &url),
            _ => {}
        }
    }
    if let Some(proof) = last_proof {
        outputs += &output("verdict", &proof.verdict.to_string());
        append(
            workflow.summary.as_deref(),
            &(proof_markdown(&proof, ProofText::Whole)? + "\n"),
        )?;
    }
    let run = store.run(id).await?;
    if run.state() == State::Waiting && store.proposal(id).await?.is_some() {
        let mut patch = store.patch(id, run.chosen).await?;
        // Whoever can read the repository can download it.
        if !store.secrets().find_real(&patch).is_empty() {
            patch = store
                .secrets()
                .mask_diff(&String::from_utf8_lossy(&patch))
                .into();
        }
        let path = workflow.scratch.join("pullwright.patch");
        fs::write(&path, patch).with_context(|| format!("Cannot write {}", path.display()))?;
        outputs += &output("patch", &path.to_string_lossy());
    }
    append(workflow.outputs.as_deref(), &outputs)
}

fn output(name: &str, value: &str) -> String {
    format!("{name}={}\n", value.replace(['\r', '\n'], ""))
}

fn append(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else {
        return Ok(());
    };
    let file = fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("Cannot write {}", path.display()))
}
