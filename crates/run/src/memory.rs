//! What earlier runs have said and were told, for a later one to read.

use anyhow::Result;
use pullwright_github::Thread;
use pullwright_protocol::{Event, Origin, Purpose, Repository, State};
use pullwright_sandbox::cut::shorten;
use pullwright_store::{Run, Store, StoreError};

/// How many earlier runs are read.
const MAX_RUNS: usize = 10;
const MAX_PART_BYTES: usize = 8000;

/// Adds to `thread` what the runs there before `run` have said.
pub async fn recall(store: &Store, run: &Run, thread: &mut Thread) -> Result<()> {
    let is_local = |run: &Run| matches!(run.spec.repository, Repository::Local { .. });
    // What was said of a person's own folder is not for a run that posts.
    let is_meant = |earlier: &Run| {
        earlier.created_at < run.created_at
            && !matches!(earlier.spec.purpose, Purpose::Proof | Purpose::Review)
            && (is_local(run) || !is_local(earlier))
    };
    let runs = store.runs_on(&thread.issue, 5 * MAX_RUNS as i64).await?;
    for earlier in runs.into_iter().filter(is_meant).take(MAX_RUNS) {
        let words = transcript(store, &earlier).await?;
        if !words.is_empty() {
            // Its end, or else its latest step: the thread's comments until then came before its words.
            thread.remember(earlier.id.as_str(), earlier.seen_at, words);
        }
    }
    Ok(())
}

/// What was said in the runs that `run` retries, the oldest first.
pub async fn of_retried(store: &Store, run: &Run) -> Result<Vec<String>> {
    let mut transcripts = Vec::new();
    let mut origin = run.spec.origin.clone();
    for _ in 0..MAX_RUNS {
        let Some(Origin::Retry(id)) = origin else {
            break;
        };
        let earlier = match store.run(&id).await {
            Err(StoreError::NoSuchRun(_)) => break,
            earlier => earlier?,
        };
        transcripts.insert(0, transcript(store, &earlier).await?);
        origin = earlier.spec.origin;
    }
    transcripts.retain(|words| !words.is_empty());
    Ok(transcripts)
}

/// A run's questions, what a person told it, its plan, and its answer or summary.
async fn transcript(store: &Store, run: &Run) -> Result<String> {
    let mut parts = Vec::new();
    let mut summary = None;
    let mut events = store.follow(&run.id, 0);
    while let Some(record) = events.next_stored().await? {
        if record.attempt.is_some_and(|attempt| attempt != run.chosen) {
            continue;
        }
        match record.event {
            Event::Question { content, .. } => parts.push(format!("I asked: {content}")),
            Event::Guidance { content } => parts.push(format!("A maintainer told me: {content}")),
            Event::Solution { data } => summary = Some(data.summary),
            Event::Done {
                answer: Some(answer),
                ..
            } => {
                summary = None;
                parts.push(format!("I answered: {answer}"));
            }
            _ => {}
        }
    }
    parts.dedup();
    if let Some(plan) = &run.plan {
        let fate = if run.is_plan_approved {
            "was approved"
        } else {
            "was not approved"
        };
        let steps = String::from_iter(plan.items.iter().map(|item| format!("\n- {}", item.text)));
        parts.push(format!("My plan, which {fate}: {}\n{steps}", plan.summary));
    }
    if let Some(summary) = summary {
        let fate = if run.state() == State::Done {
            "was published"
        } else {
            "is not published"
        };
        parts.push(format!("My change, which {fate}: {summary}"));
    }
    let parts = Vec::from_iter(
        parts
            .iter()
            .map(|part| shorten(part.trim(), MAX_PART_BYTES)),
    );
    Ok(parts.join("\n\n"))
}
