//! A fresh sandbox that holds one tree, set up for its tests.

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::Oid;
use pullwright_sandbox::{Command, Sandbox};

use crate::{
    Project,
    runners::{self, Limit},
    setup::{self, Occasion},
    trial::{End, Trial},
    workspace,
};

/// Writes a file. Python would keep its old bytecode, where the size and the second are the same.
const REPLACE: &str = r#"cat >"./$1"
    name=${1##*/}
    rm -f "$(dirname -- "./$1")/__pycache__/${name%.py}".*.pyc"#;

/// A sandbox that has seen nothing but one tree and its set-up.
pub struct Testbed<'a> {
    project: &'a Project,
    sandbox: Box<dyn Sandbox>,
    pub setup: setup::Report,
    /// Its tree as a person knows it, such as "with the change".
    side: &'static str,
}

impl<'a> Testbed<'a> {
    /// Starts a sandbox with `tree`, or else with the untouched base. The caller closes it.
    pub async fn open(
        project: &'a Project,
        tree: Option<&Oid>,
        side: &'static str,
    ) -> Result<Self> {
        let _step = project.activity.begin(format!("setting up, {side}"));
        let sandbox = project.start_sandbox().await?;
        let prepare = async {
            workspace::check_out(project, &*sandbox).await?;
            let setup = setup::set_up(project, &*sandbox, Occasion::Proof(tree)).await?;
            runners::install(&*sandbox).await?;
            anyhow::Ok(setup)
        };
        // Boxed, since a proof holds many of these at once, and they would not fit on a stack.
        match Box::pin(prepare).await {
            Ok(setup) => Ok(Self {
                project,
                sandbox,
                setup,
                side,
            }),
            Err(error) => {
                sandbox.close().await;
                Err(error)
            }
        }
    }

    pub async fn run(&self, command: &str, limit: Limit<'_>) -> Result<Trial> {
        let _step = self
            .project
            .activity
            .begin(format!("testing {}: {command}", self.side));
        let mut trial = Box::pin(runners::run(
            &*self.sandbox,
            &self.project.config,
            command,
            limit,
        ))
        .await?;
        trial.setup_failure = self.setup.failure();
        Ok(trial)
    }

    /// Runs the command of `trial` again, to tell what is flaky. A hang is not waited out twice.
    pub async fn repeat(&self, mut trial: Trial, time: Duration) -> Result<Trial> {
        if trial.end != End::TimedOut {
            trial.merge(self.run(&trial.command, time.into()).await?);
        }
        Ok(trial)
    }

    /// Whether the tests use the changed files as they are, and nothing that was built or started from them.
    pub fn is_live(&self) -> bool {
        !self.setup.has_run && self.project.config.services.is_none()
    }

    pub async fn replace(&self, path: &str, content: &[u8]) -> Result<()> {
        let replace = Command::bash(REPLACE).arg(path);
        self.sandbox.output(&replace, content, 0).await?;
        Ok(())
    }

    pub async fn close(self) {
        self.sandbox.close().await;
    }
}
