use std::sync::{
    Arc,
    atomic::{AtomicI32, Ordering},
};

use fake_github::{BOT, Fault, When};
use pullwright_github::Fence;

use crate::{start_app, trigger};

#[derive(Debug, thiserror::Error)]
#[error("taken over")]
struct TakenOver;

/// Lets so many writes pass.
struct Allow(AtomicI32);

#[async_trait::async_trait]
impl Fence for Allow {
    async fn check(&self) -> anyhow::Result<()> {
        if self.0.fetch_sub(1, Ordering::SeqCst) > 0 {
            Ok(())
        } else {
            Err(TakenOver.into())
        }
    }
}

#[tokio::test]
async fn a_fence_is_asked_before_each_try_and_its_refusal_is_final() {
    let (fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, "alice", "Title", "fix");
    let review = pull.review("alice", "COMMENTED", "/code");
    let event = trigger(&review.delivery()).unwrap();
    let fence = Arc::new(Allow(1.into()));
    let github = github.fenced(fence.clone()).patient();
    fake.fail_next("POST", "/comments", Fault::Status(500));

    assert!(
        github
            .post_comment(&event.place, "k", "Hello")
            .await
            .unwrap_err()
            .is::<TakenOver>()
    );
    assert!(github.react(&event).await.unwrap_err().is::<TakenOver>());
    github.thread(&event.place.issue, None).await.unwrap();

    assert_eq!(fence.0.load(Ordering::SeqCst), -2);
    assert!(pull.comments().is_empty() && review.reactions().is_empty());
}

#[tokio::test]
async fn duplicates_are_removed_in_spite_of_the_fence() {
    let (fake, repo, github) = start_app().await;
    let issue = repo.issue(7, "alice", "/code", None);
    let place = trigger(&issue.opened_delivery()).unwrap().place;
    let gate = fake.hold_next("POST", "/comments", When::After);
    tokio::select! {
        _ = github.post_comment(&place, "k", "First") => panic!("the reply is withheld"),
        () = gate.reached() => {}
    }
    issue.comment(BOT, "<!-- pullwright k -->\nSecond");
    issue.comment("other[bot]", "<!-- pullwright k -->\nTheirs");
    fake.fail_next("DELETE", "", Fault::LostReply);

    github
        .fenced(Arc::new(Allow(0.into())))
        .remove_duplicates(&place, "k")
        .await
        .unwrap();

    let left: Vec<_> = issue.comments().into_iter().map(|said| said.body).collect();
    assert_eq!(
        left,
        [
            "<!-- pullwright k -->\nFirst",
            "<!-- pullwright k -->\nTheirs"
        ]
    );
}
