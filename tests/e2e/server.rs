//! A running `pullwright serve`.

use std::sync::{Arc, Mutex};

use fake_github::{BOT, Comment, Issue, Repo};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::world::*;

pub struct Server {
    pub url: String,
    pub child: Child,
    log: Arc<Mutex<Vec<Value>>>,
}

impl World {
    /// The App is set up in place of a person's token, and alice may write to `acme/widgets`.
    pub async fn with_app() -> (Self, Repo, Issue) {
        let mut world = Self::empty().await;
        world.env.remove("GITHUB_TOKEN");
        world.set("GITHUB_APP_ID", fake_github::APP_ID);
        world.set(
            "GITHUB_PRIVATE_KEY",
            fake_github::app_key().replace('\n', "\\n"),
        );
        world.set("GITHUB_WEBHOOK_SECRET", fake_github::WEBHOOK_SECRET);
        let (repo, issue) = world.widgets();
        repo.collaborator("alice", "write");
        (world, repo, issue)
    }

    pub async fn serve(&self) -> Server {
        self.serve_with(&["serve"]).await
    }

    /// With no workers of its own.
    pub async fn serve_alone(&self) -> Server {
        self.start(&["serve"], &[("PULLWRIGHT_WORKERS", "0")], "listening")
            .await
    }

    pub async fn serve_with(&self, args: &[&str]) -> Server {
        self.start(args, &[], "listening").await
    }

    /// As on a machine of its own.
    pub async fn worker(&self, number: usize) -> Server {
        let home = self.path("").with_file_name(format!("worker-{number}"));
        self.start(
            &["worker"],
            &[("PULLWRIGHT_HOME", home.to_str().unwrap())],
            "working",
        )
        .await
    }

    /// Returns once it has logged `greeting`.
    pub async fn start(&self, args: &[&str], env: &[(&str, &str)], greeting: &str) -> Server {
        Server::watch(
            self.command(binary()).args(args).envs(env.to_vec()),
            greeting,
        )
        .await
    }

    /// A server that may open only so many files.
    pub async fn serve_with_files(&self, files: u32) -> Server {
        let script = format!("ulimit -n {files}; exec \"$0\" serve");
        Server::watch(
            self.command("sh").args(["-c", &script, &binary()]),
            "listening",
        )
        .await
    }
}

impl Server {
    async fn watch(command: &mut Command, greeting: &str) -> Self {
        let mut child = command.env("PORT", "0").spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let log = Arc::<Mutex<Vec<Value>>>::default();
        let kept = log.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                eprintln!("{line}");
                kept.lock()
                    .unwrap()
                    .push(serde_json::from_str(&line).unwrap_or(line.into()));
            }
        });
        let mut server = Server {
            url: String::new(),
            child,
            log,
        };
        server.url = server.logs(greeting, 1).await[0]["url"]
            .as_str()
            .unwrap_or_default()
            .into();
        server
    }

    /// Waits for `count` lines with this message.
    pub async fn logs(&self, message: &str, count: usize) -> Vec<Value> {
        let lines = || {
            Vec::from_iter(
                self.log
                    .lock()
                    .unwrap()
                    .iter()
                    .filter(|it| it["message"] == message)
                    .cloned(),
            )
        };
        eventually(message, async || lines().len() >= count).await;
        lines()
    }

    /// Writes a comment, and delivers it.
    pub async fn hears(&self, issue: &Issue, author: &str, text: &str) -> Comment {
        let comment = issue.comment(author, text);
        assert_eq!(comment.delivery().send(&self.url).await, 202);
        comment
    }

    pub async fn stop(mut self) {
        self.ask_to_stop();
        assert!(self.child.wait().await.unwrap().success());
    }

    pub fn ask_to_stop(&self) {
        self.signal(Signal::TERM);
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(
            Pid::from_raw(self.child.id().unwrap() as i32).unwrap(),
            signal,
        )
        .unwrap();
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

pub fn replies(issue: &Issue) -> Vec<String> {
    issue
        .comments()
        .into_iter()
        .filter(|said| said.author == BOT)
        .map(|said| said.body)
        .collect()
}

/// Waits until the App's reply number `index` holds `part`, and returns it.
pub async fn reply(issue: &Issue, index: usize, part: &str) -> String {
    let what = format!("reply {index} says {part:?}");
    eventually(&what, async || {
        replies(issue)
            .get(index)
            .is_some_and(|body| body.contains(part))
    })
    .await;
    replies(issue).remove(index)
}
