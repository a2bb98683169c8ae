//! Reviews, and the events that call for a run without a keyword.

use fake_github::{BOT, Delivery};
use pullwright_github::webhook::{Command, WebhookEvent};
use serde_json::json;

use crate::{start_app, trigger, widgets};

fn command(delivery: Delivery) -> Option<Command> {
    Some(trigger(&delivery)?.command)
}

#[tokio::test]
async fn review_is_an_order_on_a_pull_request_alone() {
    let (_fake, repo, _) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let issue = repo.issue(7, "alice", "Title", None);
    let pull = repo.pull(8, "alice", "/code review", "fix");
    let says = |text| command(pull.comment("alice", text).delivery()).unwrap();

    assert_eq!(says("/code Review."), Command::Review(None));
    assert_eq!(
        says("/code review: the locks<!-- x -->"),
        Command::Review(Some("the locks".into()))
    );
    for text in [
        "/code reviewers want tests",
        "/code review.rs is wrong",
        "/code fix the review",
    ] {
        assert!(matches!(says(text), Command::Work(_)), "{text}");
    }
    assert_eq!(command(pull.opened_delivery()), Some(Command::Review(None)));
    let on_issue = command(issue.comment("alice", "/code review").delivery());
    assert_eq!(on_issue, Some(Command::Work(Some("review".into()))));
}

#[tokio::test]
async fn requested_changes_are_a_follow_up_unless_they_ask_for_something() {
    let (_fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, BOT, "Title", "fix");
    let says = |author, state, text| command(pull.review(author, state, text).delivery());

    assert_eq!(
        says("bob", "CHANGES_REQUESTED", "Not yet"),
        Some(Command::FollowUp)
    );
    assert_eq!(
        says("bob", "CHANGES_REQUESTED", "/code"),
        Some(Command::Work(None))
    );
    assert_eq!(
        says("bob", "CHANGES_REQUESTED", "<!-- pullwright k -->"),
        None
    );
    assert_eq!(says("other[bot]", "CHANGES_REQUESTED", ""), None);
    assert_eq!(says("bob", "COMMENTED", ""), None);

    let review = pull.review("bob", "CHANGES_REQUESTED", "");
    github
        .react(&trigger(&review.delivery()).unwrap())
        .await
        .unwrap();
    assert!(review.reactions().is_empty());
}

#[tokio::test]
async fn a_persons_pull_request_is_offered_for_review_once_for_each_head() {
    let (_fake, repo, _) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, "alice", "Title", "fix");
    let opened = trigger(&pull.opened_delivery()).unwrap();
    assert_eq!(opened.command, Command::AutoReview);
    pull.make_draft();
    assert_eq!(command(pull.opened_delivery()), None);
    assert_eq!(trigger(&pull.ready("bob")).unwrap().key(), opened.key());
    repo.commit("fix", "More", &[("port.rs", "two\n")]);
    assert_ne!(trigger(&pull.ready("alice")).unwrap().key(), opened.key());

    pull.edit("<!-- pullwright -->");
    assert_eq!(command(pull.ready("alice")), None);
    assert_eq!(
        command(repo.pull(9, "other[bot]", "Bump", "fix").ready("alice")),
        None
    );
    assert_eq!(
        command(repo.pull(10, "alice", "/code", "fix").ready("alice")),
        None
    );
    assert_eq!(
        command(repo.issue(11, "alice", "Title", None).opened_delivery()),
        None
    );
}

#[tokio::test]
async fn the_failed_checks_of_a_head_are_one_repair() {
    let (_fake, repo, _) = start_app().await;
    let head = repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let check = |name| repo.check(&head, name);
    repo.pull(8, BOT, "Title", "fix");

    let failed = check("test").fail("").delivery();
    let repair = trigger(&failed).unwrap();
    assert_eq!(
        (&repair.command, &repair.place.issue.repo),
        (&Command::Repair, &widgets(8).repo)
    );
    assert_eq!(repair.head.as_ref().unwrap().as_str(), head);
    assert_eq!(
        trigger(&check("lint").conclude("timed_out").delivery())
            .unwrap()
            .key(),
        repair.key()
    );
    assert_eq!(
        serde_json::from_value::<WebhookEvent>(json!(repair)).unwrap(),
        repair
    );
    for check in [
        check("a"),
        check("b").pass(),
        check("c").conclude("cancelled"),
        check("Pullwright").fail(""),
    ] {
        assert_eq!(command(check.delivery()), None);
    }

    let next = repo.commit("fix", "More", &[("port.rs", "two\n")]);
    assert_ne!(
        trigger(&repo.check(&next, "test").fail("").delivery())
            .unwrap()
            .key(),
        repair.key()
    );
}
