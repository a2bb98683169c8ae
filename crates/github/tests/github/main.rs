mod app;
mod automatic;
mod ci;
mod comment;
mod deliveries;
mod faults;
mod fence;
mod follow_up;
mod fork;
mod git;
mod images;
mod outbound;
mod pull;
mod review;
mod sanitise;
mod schema;
mod thread;
mod web;
mod webhook;

use fake_github::{APP_ID, Delivery, FakeGitHub, Repo, TOKEN, app_key};
use pullwright_github::{Endpoints, GitHub, NewPull, webhook::WebhookEvent};
use pullwright_protocol::{IssueRef, Oid};

/// A fake with `acme/widgets`, which has one commit on `trunk`, and a client for it.
async fn start() -> (FakeGitHub, Repo, GitHub) {
    let fake = FakeGitHub::start().await;
    let repo = fake.repo("acme/widgets", "trunk");
    repo.commit("trunk", "Start", &[("README.md", "Widgets\n")]);
    let github = client(&fake.url(), TOKEN);
    (fake, repo, github)
}

async fn start_app() -> (FakeGitHub, Repo, GitHub) {
    let (fake, repo, _) = start().await;
    let github = GitHub::as_app(endpoints(&fake.url()), APP_ID, app_key().into()).unwrap();
    (fake, repo, github)
}

fn client(server: &str, token: &str) -> GitHub {
    GitHub::with_token(endpoints(server), token.into()).unwrap()
}

fn endpoints(server: &str) -> Endpoints {
    Endpoints::new(server.parse().unwrap(), None, None)
}

fn trigger(delivery: &Delivery) -> Option<WebhookEvent> {
    pullwright_github::webhook::triggers(&delivery.event, &delivery.body, "/code")
        .unwrap()
        .into_iter()
        .find(|event| event.source != pullwright_github::webhook::Source::Push)
}

fn widgets(number: u32) -> IssueRef {
    IssueRef {
        repo: "acme/widgets".parse().unwrap(),
        number,
    }
}

#[track_caller]
fn assert_fails<T>(outcome: anyhow::Result<T>, words: &str) {
    let message = format!("{:#}", outcome.err().expect("it fails"));
    assert!(message.contains(words), "{message}");
}

/// Bits of syntax that change how their neighbours parse.
const SYNTAX: &[&str] = &[
    " ", " ", "\n", "\n", "\n\n", "\r\n", "\t", "    ", "> ", "- ", "1. ", "# ", "---", "`", "``",
    "```", "~~~", "*", "**", "_", "\\", "[", "]", "(", ")", "!", "<", ">", "/", "\"", "=", "&",
    ":", "|", "|-|", "<!--", "-->", "<div>", "</div>", "<b ", "<?", "[^1]", "[^1]: ", "[a]",
    "[a]: b", "- [x] ", "word", "é", "漢",
];

/// A text made of syntax and `pieces`, the same for the same seed.
fn jumble(seed: u64, pieces: &[&str]) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let length = random.usize(1..25);
    let mut piece = || {
        let from = if random.u8(..4) == 0 { pieces } else { SYNTAX };
        from[random.usize(..from.len())]
    };
    (0..length).map(|_| piece()).collect()
}

/// It is enough that this compiles: runs are tasks, which move between threads.
#[expect(dead_code)]
fn every_call_can_be_spawned(github: GitHub, event: WebhookEvent, commit: Oid, new: NewPull) {
    tokio::spawn(async move {
        let place = &event.place;
        let pull = &event.place.issue;
        github.post_comment(place, "", "").await?;
        github.remove_duplicates(place, "").await?;
        github.reply_in_threads(pull, place.since, "", &[]).await?;
        github
            .post_review(
                pull,
                "",
                &commit,
                &Default::default(),
                &Default::default(),
                "",
            )
            .await?;
        github
            .redeliver(github.missed_deliveries(place.since).await?[0].id)
            .await?;
        github
            .failure_report(&pull.repo, &github.checks(&pull.repo, &commit).await?[0])
            .await?;
        github
            .file(&pull.repo, &github.pull_facts(pull).await?.base, "a")
            .await?;
        github.is_ready(&github.fork(&pull.repo).await?).await?;
        github.find_open_pull(&pull.repo, "").await?;
        github.images(&github.thread(pull, None).await?).await;
        github.open_pull(&new).await
    });
}
