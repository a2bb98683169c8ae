//! Screenshots in the thread.

use fake_github::{Issue, png};
use fake_model::say;

use crate::world::*;

/// An issue of a private repository, and the one image of it that a model should get.
pub fn illustrated(world: &World) -> (Issue, Vec<(String, Vec<u8>)>) {
    let repo = world.widgets().0;
    let picture = png(40, 30);
    repo.make_private();
    let issue = repo.issue(
        8,
        "alice",
        "It looks wrong",
        Some(&format!("![shot]({})", repo.attach(&*picture))),
    );
    (issue, vec![("image/png".into(), picture)])
}

#[tokio::test]
async fn an_image_reaches_the_model_on_each_protocol() {
    for provider in PROVIDERS {
        let world = World::with_provider(provider).await;
        let (issue, expected) = illustrated(&world);
        world
            .model
            .script([sh("echo 1 > port.txt"), submit(), say("As it is.")]);

        let id = world.json(&["fix", &issue.url()]).await.exits(3).id();
        world.json(&["revise", &id, "Look again"]).await.exits(3);

        let requests = world.model.requests();
        assert!(
            requests.iter().all(|request| request.images() == expected),
            "{provider}"
        );
        assert!(requests[2].extends(&requests[0]));
        world.model.assert_finished();
    }
}

#[tokio::test]
async fn an_image_that_cannot_be_used_gets_a_note_and_the_run_goes_on() {
    let world = World::new().await;
    let repo = world.widgets().0;
    let elsewhere = world.model.url() + "/user-attachments/assets/1";
    let urls = [
        repo.attach(&png(9, 9)[..40]),
        repo.attach(png(9000, 1)),
        elsewhere,
        repo.attach(png(9, 9)),
    ];
    let issue = repo.issue(
        8,
        "alice",
        "Look",
        Some(&String::from_iter(urls.map(|url| format!("![]({url})\n")))),
    );
    world.model.script([say("Seen."), say("Not seen.")]);

    let ran = world.json(&["fix", &issue.url()]).await.exits(0);
    assert_eq!(
        (
            ran.all("note").len(),
            world.model.requests()[0].images().len()
        ),
        (3, 1),
        "{}",
        ran.stdout()
    );

    world.model.blind();
    world
        .json(&["fix", &issue.url()])
        .await
        .exits(0)
        .says("goes on without them");
    world.model.assert_finished();
}
