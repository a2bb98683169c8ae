//! `pullwright eval`.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_protocol::{Refusal, RepoConfig};
use pullwright_run::{
    Runner,
    eval::{Evaluation, Plan, Progress, Score, Summary, Tally},
};
use serde::Serialize;
use tokio::signal::ctrl_c;

use super::{
    Exit, Terminal,
    arguments::Eval,
    text::{err, one_line, out, printable},
    view::Format,
};

/// One line of `--json`.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    EvalTask(&'a Score),
    EvalSummary(&'a Summary),
}

impl Terminal {
    pub(super) async fn eval(&self, eval: Eval) -> Result<Exit> {
        let mut models = self.settings.models()?;
        let mut names = HashSet::new();
        models.retain(|choice| names.insert(choice.model.clone()));
        let runner = self.runner().await?;
        for model in &models {
            runner.engines.check(model).map_err(Refusal::misuse)?;
        }
        let plan = Plan {
            repository: self.repository(&eval.repo).await?,
            last: eval.last.into(),
            models,
            overrides: RepoConfig {
                attempts: eval.attempts,
                ..eval.overrides.into()
            },
            max_total_cost: eval.max_total_cost.map(|dollars| dollars.0),
            jobs: eval.jobs.into(),
            is_fresh: eval.fresh,
            config_file: self.settings.named_file.clone(),
        };
        err(format_args!(
            "This can spend at most ${:.2}, and ${:.2} on one task. Model calls that are under way at a limit are paid too.",
            plan.ceiling(&runner),
            Plan::cost_of_one(&runner)
        ));

        let format = self.format;
        let tell = |progress: Progress<'_>| show(progress, format);
        let measure = async {
            Evaluation::open(&runner, plan, &tell)
                .await?
                .measure()
                .await
        };
        let summary = tokio::select! {
            summary = Box::pin(measure) => summary?,
            () = interrupted_twice(&runner) => return Ok(Exit::Cancelled),
        };
        if runner.stopping.is_cancelled() {
            err("Stopped. The same command goes on from here.");
            return Ok(Exit::Cancelled);
        }
        match format {
            Format::Json => out(serde_json::to_string(&Line::EvalSummary(&summary))?),
            Format::Text => out(report(&summary)),
        }
        if summary.unmeasured > 0 {
            err(format_args!(
                "Not measured, for lack of money or of replies: {}. The same command goes on from here.",
                summary.unmeasured
            ));
        }
        Ok(if summary.tasks > 0 {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}

/// Asks the runs to pause at the first Ctrl-C, and returns at the second.
async fn interrupted_twice(runner: &Runner) {
    if ctrl_c().await.is_ok() {
        err("Stopping after this step. Ctrl-C again stops at once.");
        runner.stopping.cancel();
        if ctrl_c().await.is_ok() {
            return;
        }
    }
    std::future::pending().await
}

fn show(progress: Progress<'_>, format: Format) {
    match progress {
        Progress::Trying { commit, subject } => {
            err(format_args!("{commit:.10} proving: {}", printable(subject)))
        }
        Progress::Found { task, count } => err(format_args!("{:.10} is task {count}", task.commit)),
        Progress::SetupFailed { commit, cause } => err(format_args!(
            "{commit:.10} is counted apart. {}",
            one_line(cause)
        )),
        Progress::Working { task, model, run } => err(format_args!(
            "{:.10} {} works on it in run {run}: {}",
            task.commit,
            printable(model),
            printable(&task.subject)
        )),
        Progress::Unserved {
            task,
            cause,
            cost_usd,
        } => err(format_args!(
            "{:.10} is not counted, nor its cost ({}). {}",
            task.commit,
            dollars(cost_usd),
            one_line(cause)
        )),
        Progress::Scored(score) if format == Format::Json => {
            out(serde_json::to_string(&Line::EvalTask(score)).unwrap_or_default())
        }
        Progress::Scored(score) => out(score_line(score)),
    }
}

fn score_line(score: &Score) -> String {
    let solved = if score.solved { "solved" } else { "not solved" };
    let verdict = score
        .verdict
        .map_or("no change".into(), |verdict| verdict.to_string());
    format!(
        "{:.10} {solved:10}  {verdict:9}  {:>7}  {:>3} turns  {:>4.0} s  {}",
        score.commit,
        dollars(score.cost_usd),
        score.turns,
        score.seconds,
        printable(&score.model)
    )
}

fn report(summary: &Summary) -> String {
    let mut text = String::from_iter(
        summary
            .models
            .iter()
            .filter(|tally| tally.tasks > 0)
            .map(model_report),
    );
    if summary.setup_failed > 0 {
        text += &format!(
            "\nCommits whose set-up failed, which count neither way: {}\n",
            summary.setup_failed
        );
    }
    text.trim_end().into()
}

fn model_report(tally: &Tally) -> String {
    let Tally { tasks, solved, .. } = tally;
    let count = *tasks as f64;
    let [low, high] = tally.interval.map(|end| end * 100.0);
    let mut text = format!(
        "\n{}\n  Solved {solved} of {tasks}: {:.0}%, and {low:.0}% to {high:.0}% with 95% confidence\n",
        printable(&tally.model),
        *solved as f64 / count * 100.0
    );
    text += &format!(
        "  For a task: {}, {:.0} turns, {:.0} s. In all: {}\n",
        dollars(tally.cost_usd.map(|cost| cost / count)),
        f64::from(tally.turns) / count,
        tally.seconds / count,
        dollars(tally.cost_usd)
    );
    for (verdict, accuracy) in tally.verdicts.iter().rev() {
        text += &format!(
            "  The verdict {verdict} was right {} of {} times\n",
            accuracy.right, accuracy.given
        );
    }
    text
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |cost| format!("${cost:.2}"))
}
