use fake_github::{BOT, Delivery, Fault, LOGIN, Said, When};
use pullwright_github::{Place, is_lasting, webhook};

use crate::{start, start_app, trigger, widgets};

fn place(delivery: Delivery) -> Place {
    trigger(&delivery).unwrap().place
}

fn ours(text: &str, edits: usize) -> Said {
    Said {
        author: BOT.into(),
        body: format!("<!-- pullwright k -->\n{text}"),
        edits,
    }
}

#[tokio::test]
async fn a_comment_is_posted_once_whatever_becomes_of_the_request() {
    for fault in [Fault::LostReply, Fault::Status(500), Fault::RateLimit] {
        let (fake, repo, github) = start_app().await;
        let issue = repo.issue(7, "alice", "Title", None);
        let place = place(issue.comment("alice", "/code").delivery());
        issue.comment("mallory", &ours("Forged", 0).body);
        (0..120).for_each(|n| _ = issue.comment(BOT, &format!("<!-- pullwright k{n} -->")));
        fake.fail_next("POST", "/comments", fault);

        let posted = github.post_comment(&place, "k", "Working").await.unwrap();

        assert_eq!(
            github.post_comment(&place, "k", "Again").await.unwrap(),
            posted
        );
        assert_eq!(issue.comments()[122..], [ours("Working", 0)]);
    }
}

#[tokio::test]
async fn a_comment_is_edited_until_someone_deletes_it() {
    let (_fake, repo, github) = start_app().await;
    let issue = repo.issue(7, "alice", "Title", Some("/code"));
    let place = place(issue.opened_delivery());
    let posted = github
        .post_comment(&place, "k", &"é".repeat(65_536))
        .await
        .unwrap();
    assert!(issue.comments()[0].body.starts_with(&ours("ééé", 0).body));

    let edited = github
        .edit_comment(&place, posted.id, "k", "Done")
        .await
        .unwrap()
        .unwrap();
    assert!(edited.updated_at > posted.updated_at);
    assert_eq!(issue.comments(), [ours("Done", 1)]);

    issue.comment_at(0).delete();
    assert_eq!(
        github
            .edit_comment(&place, posted.id, "k", "More")
            .await
            .unwrap(),
        None
    );
}

#[tokio::test]
async fn a_review_comment_is_answered_in_its_thread() {
    let (fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\ntwo\n")]);
    let pull = repo.pull(8, "alice", "Title", "fix");
    let thread = pull.review_comment("bob", "port.rs", 2, "Odd");
    let place = place(thread.reply("alice", "/code").delivery());
    fake.fail_next("POST", "/replies", Fault::LostReply);

    let posted = github.post_comment(&place, "k", "Working").await.unwrap();
    github
        .edit_comment(&place, posted.id, "k", "Done")
        .await
        .unwrap();

    assert_eq!(thread.comments()[2..], [ours("Done", 1)]);
    assert_eq!(pull.comments(), []);
}

#[tokio::test]
async fn every_kind_of_trigger_gets_its_eyes_once() {
    let (_fake, repo, github) = start_app().await;
    repo.commit("fix", "Fix", &[("port.rs", "one\n")]);
    let pull = repo.pull(8, "alice", "/code", "fix");
    let react = async |delivery| {
        let event: webhook::WebhookEvent = trigger(&delivery).unwrap();
        tokio::try_join!(github.react(&event), github.react(&event)).unwrap();
    };

    for comment in [
        pull.comment("alice", "/code"),
        pull.review("alice", "COMMENTED", "/code"),
        pull.review_comment("alice", "port.rs", 1, "/code").first(),
    ] {
        react(comment.delivery()).await;
        assert_eq!(comment.reactions(), ["eyes"]);
    }
    react(pull.label("alice", "pullwright")).await;
    assert_eq!(pull.reactions(), ["eyes"]);
}

#[tokio::test]
async fn a_locked_or_missing_issue_is_a_lasting_failure() {
    let (_fake, repo, github) = start_app().await;
    let issue = repo.issue(7, "alice", "/code", None);
    let place = place(issue.opened_delivery());
    issue.lock();

    for (issue, words) in [
        (widgets(7), "issue is locked."),
        (widgets(9), "check the number"),
    ] {
        let error = github
            .post_comment(
                &Place {
                    issue,
                    ..place.clone()
                },
                "k",
                "Hello",
            )
            .await
            .unwrap_err();
        assert!(
            is_lasting(&error) && format!("{error:#}").ends_with(words),
            "{error:#}"
        );
    }
}

#[tokio::test]
async fn of_two_comments_posted_at_once_the_oldest_is_kept() {
    for ((fake, repo, github), us) in [(start_app().await, BOT), (start().await, LOGIN)] {
        let issue = repo.issue(7, "alice", "/code", None);
        let place = place(issue.opened_delivery());
        for stranger in ["mallory", "other[bot]"] {
            issue.comment(stranger, &ours("Forged", 0).body);
        }
        let gate = fake.hold_next("POST", "/comments", When::Before);

        let (slow, quick) = tokio::join!(github.post_comment(&place, "k", "Slow"), async {
            gate.reached().await;
            let quick = github.post_comment(&place, "k", "Quick").await;
            gate.open();
            quick
        });

        assert_eq!(slow.unwrap(), quick.unwrap());
        assert_eq!(
            issue.comments()[2..],
            [Said {
                author: us.into(),
                ..ours("Quick", 0)
            }]
        );
    }
}
