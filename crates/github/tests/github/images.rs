use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use fake_github::{FakeGitHub, Fault, png};
use pullwright_github::GitHub;
use pullwright_protocol::Image;

use crate::{start, start_app, widgets};

const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
const JPEG: &[u8] =
    b"\xff\xd8\xff\xc0\0\x0b\x08\0\x01\0\x01\x01\x01\x11\0\xff\xda\0\x08\x01\x01\0\0?\0\x7f\xff\xd9";
const WEBP: &[u8] =
    b"RIFF\x1a\0\0\0WEBPVP8L\x0d\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0";

async fn images(github: &GitHub) -> (Vec<Image>, Vec<String>) {
    github
        .images(&github.thread(&widgets(7), None).await.unwrap())
        .await
}

fn shown(urls: &[String]) -> String {
    urls.iter().map(|url| format!("![a]({url})\n")).collect()
}

#[tokio::test]
async fn the_visible_images_of_a_private_repository_are_fetched() {
    let (_fake, repo, github) = start_app().await;
    repo.make_private();
    let [opening, tagged, in_review, unseen] = [1, 2, 3, 4].map(|width| repo.attach(png(width, 1)));
    repo.commit("fix", "Fix", &[("a", "1\n")]);
    let pull = repo.pull(7, "alice", "Title", "fix");
    pull.edit(&format!(
        "![a]({opening}) ![again]({opening}) <!-- ![]({unseen}) --> `![]({unseen})` [link]({unseen})"
    ));
    pull.review_comment("bob", "a", 1, &format!("![b][c]\n\n[c]: {in_review}"));
    pull.comment(
        "bob",
        &format!("<img width=\"9\" src=\"{tagged}\" />\n\n```\n<img src=\"{unseen}\">\n```"),
    );
    pull.comment("bob", &format!("![]({unseen})")).minimise();
    let frozen_at = Utc::now();
    pull.comment("mallory", &format!("![]({unseen})"));

    let found = github
        .images(&github.thread(&widgets(7), Some(frozen_at)).await.unwrap())
        .await;

    let image = |source, width| Image {
        source,
        media_type: "image/png".into(),
        base64: BASE64_STANDARD.encode(png(width, 1)),
    };
    assert_eq!(
        found,
        (
            vec![image(opening, 1), image(tagged, 2), image(in_review, 3)],
            vec![]
        )
    );
}

#[tokio::test]
async fn an_image_tag_is_read_as_a_browser_reads_it() {
    let (_fake, repo, github) = start_app().await;
    repo.make_private();
    let [unquoted, encoded, after_bracket, unseen] =
        [1, 2, 3, 4].map(|width| repo.attach(png(width, 1)));
    let body = format!(
        "<IMG SRC={unquoted}> <img src='{}'> <img alt=\">\" src=\"{after_bracket}\">\n\
         <img alt=' src=\"{unseen}\"'> <img data-src=\"{unseen}\">",
        encoded.replace('/', "&#47;")
    );
    repo.issue(7, "alice", "Title", Some(&body));

    let (images, notes) = images(&github).await;

    let sources: Vec<_> = images.into_iter().map(|image| image.source).collect();
    assert_eq!(sources, [unquoted, encoded, after_bracket]);
    assert_eq!(notes, [""; 0]);
}

#[tokio::test]
async fn nothing_but_the_servers_attachments_is_requested() {
    let (fake, repo, github) = start().await;
    let other = FakeGitHub::start().await;
    let foreign = other.repo("a/b", "main").attach(png(1, 1));
    let issue = repo.issue(
        7,
        "alice",
        "Title",
        Some(&shown(&[
            foreign.clone(),
            format!("{}/api/v3/user", fake.url()),
        ])),
    );
    assert_eq!(
        images(&github).await,
        (
            vec![],
            vec!["Images left out as they are not attachments on GitHub: 2.".into()]
        )
    );
    assert_eq!(fake.requests().len(), 1);

    let own = repo.attach(png(1, 1));
    issue.edit(&format!("![]({own})"));
    fake.fail_next("GET", &own[own.len() - 36..], Fault::Redirect(foreign));
    assert!(images(&github).await.1[0].ends_with("it leads away from GitHub's attachments."));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_public_image_needs_no_signed_link() {
    let (fake, repo, github) = start().await;
    repo.issue(
        7,
        "alice",
        "Title",
        Some(&shown(&[GIF, JPEG, WEBP].map(|bytes| repo.attach(bytes)))),
    );
    let thread = github.thread(&widgets(7), None).await.unwrap();
    fake.fail_next("POST", "/graphql", Fault::Status(403));

    let (images, notes) = github.images(&thread).await;

    assert_eq!(notes, [""; 0]);
    assert_eq!(
        Vec::from_iter(images.iter().map(|it| &it.media_type)),
        ["image/gif", "image/jpeg", "image/webp"]
    );
}

#[tokio::test]
async fn a_bad_image_gives_a_note() {
    let (_fake, repo, github) = start().await;
    let issue = repo.issue(7, "alice", "Title", None);
    let whole = png(9, 9);
    let mut flipped = whole.clone();
    flipped[60] ^= 1;
    let cut = [&whole[..], GIF, JPEG, WEBP]
        .map(|bytes| (bytes[..bytes.len() - 3].to_vec(), "broken or cut off"));
    let others = [
        (flipped, "broken or cut off"),
        (
            b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec(),
            "not a PNG",
        ),
        (vec![], "not a PNG"),
        (png(8_001, 1), "over 8000 pixels"),
        (png(2_000, 2_000), "over 3.75 MB"),
    ];
    for (bytes, why) in cut.into_iter().chain(others) {
        issue.edit(&shown(&[repo.attach(bytes), repo.attach(whole.clone())]));
        let (images, notes) = images(&github).await;
        assert!(
            images.len() == 1 && notes.len() == 1 && notes[0].contains(why),
            "{why}: {notes:?}"
        );
    }
}

#[tokio::test]
async fn images_are_capped_in_number_and_in_sum() {
    let (_fake, repo, github) = start().await;
    let urls: Vec<_> = (0..11)
        .map(|n| repo.attach(if n < 5 { png(1_900, 1_900) } else { png(1, 1) }))
        .collect();
    repo.issue(7, "alice", "Title", Some(&shown(&urls)));

    let (images, notes) = images(&github).await;

    assert_eq!(images.len(), 7);
    let over = format!(
        "The image {} was left out: the images are over 15 MB together.",
        urls[4]
    );
    assert_eq!(notes, [&over, "Images left out beyond the first 8: 3."]);
}
