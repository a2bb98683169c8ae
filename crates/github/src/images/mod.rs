//! The pictures that a thread shows.

mod hosts;

use std::{collections::HashSet, time::Duration};

use anyhow::{bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::join_all;
use pulldown_cmark::{Event, Tag};
use pullwright_protocol::{Image, RepoName};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use self::hosts::{is_attachment, uuid};
use crate::{
    GitHub, Thread, Untrusted,
    failure::Failure,
    html::{self, Kind},
    sanitise::markdown,
    transport::{parse, unreachable},
    waiting::Patience,
};

const MOST_IMAGES: usize = 8;

/// The limits for one image and for all. In base64 they make 5 MB and 20 MB, which model providers take
/// for an image and for a request.
const IMAGE_BYTES: usize = pullwright_protocol::picture::MOST_BYTES;
const TOTAL_BYTES: usize = 15_000_000;

const DOWNLOAD_TIME: Duration = Duration::from_secs(20);

/// An image that a post shows, and that was uploaded to this GitHub.
struct Attachment<'a> {
    /// The post's node id.
    post: &'a str,
    /// The address as the model reads it.
    source: String,
    url: Url,
}

/// The reply to `rendered.graphql`.
#[derive(Deserialize)]
struct RenderedPosts {
    nodes: Vec<Option<RenderedPost>>,
}

#[derive(Deserialize)]
struct RenderedPost {
    #[serde(rename = "bodyHTML")]
    html: String,
}

impl GitHub {
    /// A thread's images, and notes on those that were left out. The opening post's come first, and then
    /// the newest.
    pub async fn images(&self, thread: &Thread) -> (Vec<Image>, Vec<String>) {
        let (mut attachments, elsewhere) = self.attachments(thread);
        let surplus = attachments.len().saturating_sub(MOST_IMAGES);
        attachments.truncate(MOST_IMAGES);
        let downloads = self.download_all(&thread.issue.repo, &attachments).await;

        let mut images = Vec::new();
        let mut notes = Vec::new();
        let mut room = TOTAL_BYTES;
        for (attachment, download) in attachments.iter().zip(downloads) {
            match download.and_then(|bytes| attachment.to_image(&bytes, &mut room)) {
                Ok(image) => images.push(image),
                Err(why) => notes.push(attachment.left_out_note(&why)),
            }
        }
        if surplus > 0 {
            notes.push(format!(
                "Images left out beyond the first {MOST_IMAGES}: {surplus}."
            ));
        }
        if elsewhere > 0 {
            notes.push(format!(
                "Images left out as they are not attachments on GitHub: {elsewhere}."
            ));
        }
        (images, notes)
    }

    /// The attachments that a thread shows, each once, and the number of its images that are elsewhere.
    fn attachments<'a>(&self, thread: &'a Thread) -> (Vec<Attachment<'a>>, usize) {
        let mut attachments = Vec::new();
        let mut elsewhere = 0;
        let mut seen = HashSet::new();
        for (post, body) in thread.posts() {
            for source in sources(body) {
                if !seen.insert(source.clone()) {
                    continue;
                }
                match self.attachment_url(&source) {
                    Some(url) => attachments.push(Attachment { post, source, url }),
                    None => elsewhere += 1,
                }
            }
        }
        (attachments, elsewhere)
    }

    /// `address` as a URL, if it is that of an attachment on this GitHub.
    fn attachment_url(&self, address: &str) -> Option<Url> {
        let url = Url::parse(address).ok()?;
        if !is_attachment(self.endpoints().server(), &url) {
            return None;
        }
        Some(url)
    }

    /// The bytes of each attachment, in order.
    async fn download_all(
        &self,
        repo: &RepoName,
        attachments: &[Attachment<'_>],
    ) -> Vec<anyhow::Result<Vec<u8>>> {
        // The links of a public repository work unsigned.
        let signed = self
            .signed_links(repo, attachments)
            .await
            .unwrap_or_default();
        let mut downloads = Vec::new();
        for attachment in attachments {
            let url = attachment.link_among(&signed);
            downloads.push(Patience::BRIEF.retry(|| self.download_image(url)));
        }
        join_all(downloads).await
    }

    /// The links in the attachments' posts as GitHub renders them. Only those work in a private repository.
    async fn signed_links(
        &self,
        repo: &RepoName,
        attachments: &[Attachment<'_>],
    ) -> anyhow::Result<Vec<Url>> {
        let mut ids: Vec<_> = attachments
            .iter()
            .map(|attachment| attachment.post)
            .collect();
        ids.dedup();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query = include_str!("../../queries/rendered.graphql");
        let reply = self.graphql(repo, query, &json!({ "ids": ids })).await?;
        let posts: RenderedPosts = parse(reply)?;
        let links = posts
            .nodes
            .iter()
            .flatten()
            .flat_map(|post| in_html(&post.html))
            .filter_map(|link| self.attachment_url(&link));
        Ok(links.collect())
    }

    /// Downloads an image in one try, without a token.
    async fn download_image(&self, url: &Url) -> anyhow::Result<Vec<u8>> {
        let may_follow = |to: &Url| is_attachment(self.endpoints().server(), to);
        let mut reply = self
            .transport
            .download(None, url.clone(), DOWNLOAD_TIME, may_follow)
            .await?;
        match reply.status().as_u16() {
            200 => {}
            300..400 => bail!("it leads away from GitHub's attachments"),
            500.. => bail!(Failure::Unavailable(reply.status().to_string())),
            _ => bail!("GitHub answered {}", reply.status()),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = reply
            .chunk()
            .await
            .map_err(|error| unreachable(url, &error))?
        {
            ensure!(
                bytes.len() + chunk.len() <= IMAGE_BYTES,
                "it is over 3.75 MB"
            );
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

impl Attachment<'_> {
    /// Its link among the `signed` ones, or else its own.
    fn link_among<'a>(&'a self, signed: &'a [Url]) -> &'a Url {
        let Some(id) = uuid(&self.url) else {
            return &self.url;
        };
        let link = signed.iter().find(|link| uuid(link) == Some(id));
        link.unwrap_or(&self.url)
    }

    /// Its `bytes` as an image for the model, if they are a picture that fits. They are taken off `room`.
    fn to_image(&self, bytes: &[u8], room: &mut usize) -> anyhow::Result<Image> {
        let media_type = pullwright_protocol::picture::media_type(bytes)?;
        ensure!(bytes.len() <= *room, "the images are over 15 MB together");
        *room -= bytes.len();
        Ok(Image {
            source: self.source.clone(),
            media_type: media_type.into(),
            base64: BASE64_STANDARD.encode(bytes),
        })
    }

    /// The note that says why it was left out. The URL's query is dropped, since it may be a signature.
    fn left_out_note(&self, why: &anyhow::Error) -> String {
        let mut url = self.url.clone();
        url.set_query(None);
        url.set_fragment(None);
        format!("The image {:.200} was left out: {why:#}.", url.as_str())
    }
}

/// The address of each image that a post shows. They are read from the sanitised text, which lacks what
/// is hidden, and spells each as the model reads it.
fn sources(body: &Untrusted) -> Vec<String> {
    if !body.contains("![") && !body.contains("<") {
        return Vec::new();
    }
    let mut sources = Vec::new();
    for (event, _) in markdown::parse(&body.sanitise()) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => sources.push(dest_url.into_string()),
            Event::Html(html) | Event::InlineHtml(html) => sources.extend(in_html(&html)),
            _ => {}
        }
    }
    sources
}

/// The decoded `src` of each `<img>` in `html`.
fn in_html(html: &str) -> Vec<String> {
    let mut sources = Vec::new();
    for token in html::tokens(html) {
        if let Kind::Tag(tag) = token.kind
            && tag.name == "img"
            && let Some(source) = tag.attribute("src")
        {
            sources.push(source.to_owned());
        }
    }
    sources
}
