//! The pictures that a thread shows.

mod hosts;
pub mod picture;

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::join_all;
use pulldown_cmark::{Event, Tag};
use pullwright_protocol::{Image, RepoName};
use serde_json::json;
use url::Url;

use self::hosts::{is_attachment, uuid};
use crate::{
    GitHub, Thread, Untrusted,
    failure::Failure,
    html::{self, Kind},
    sanitise::markdown::parse,
    transport::unreachable,
    waiting::Patience,
};

const MOST_IMAGES: usize = 8;

/// In base64 these make 5 MB and 20 MB, which model providers take for an image and for a request.
const IMAGE_BYTES: usize = 3_750_000;
const TOTAL_BYTES: usize = 15_000_000;

const DOWNLOAD_TIME: Duration = Duration::from_secs(20);

/// An image as a post shows it.
struct Shown<'a> {
    post: &'a str,
    source: String,
    url: Url,
}

impl GitHub {
    /// Those of the opening post come first, and then the newest. The notes say what was left out.
    pub async fn images(&self, thread: &Thread) -> (Vec<Image>, Vec<String>) {
        let (mut shown, mut seen) = (Vec::new(), HashSet::new());
        for (post, body) in thread.posts() {
            for source in sources(body)
                .into_iter()
                .filter(|source| seen.insert(source.clone()))
            {
                let url = Url::parse(&source).ok();
                let url = url.filter(|url| is_attachment(self.endpoints().server(), url));
                shown.extend(url.map(|url| Shown { post, source, url }));
            }
        }
        let (elsewhere, surplus) = (
            seen.len() - shown.len(),
            shown.len().saturating_sub(MOST_IMAGES),
        );
        shown.truncate(MOST_IMAGES);
        // The links of a public repository work unsigned.
        let signed = self
            .signed_links(&thread.issue.repo, &shown)
            .await
            .unwrap_or_default();
        let downloads = shown.iter().map(|Shown { url, .. }| {
            let url = signed
                .iter()
                .find(|link| uuid(link).is_some() && uuid(link) == uuid(url))
                .unwrap_or(url);
            Patience::BRIEF.retry(|| self.download_image(url))
        });
        let downloads = join_all(downloads).await;

        let (mut images, mut notes, mut room) = (Vec::new(), Vec::new(), TOTAL_BYTES);
        for (
            Shown {
                source, mut url, ..
            },
            bytes,
        ) in shown.into_iter().zip(downloads)
        {
            let image = bytes.and_then(|bytes| {
                let media_type = picture::media_type(&bytes)?.into();
                room = room
                    .checked_sub(bytes.len())
                    .context("the images are over 15 MB together")?;
                Ok(Image {
                    source,
                    media_type,
                    base64: BASE64_STANDARD.encode(bytes),
                })
            });
            url.set_query(None);
            url.set_fragment(None);
            match image {
                Ok(image) => images.push(image),
                Err(why) => notes.push(format!(
                    "The image {:.200} was left out: {why:#}.",
                    url.as_str()
                )),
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

    async fn signed_links(&self, repo: &RepoName, shown: &[Shown<'_>]) -> anyhow::Result<Vec<Url>> {
        let mut ids: Vec<_> = shown.iter().map(|it| it.post).collect();
        ids.dedup();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query = include_str!("../../queries/rendered.graphql");
        let reply = self.graphql(repo, query, &json!({ "ids": ids })).await?;
        let pages = reply["nodes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["bodyHTML"].as_str());
        let links = pages
            .flat_map(in_html)
            .filter_map(|link| Url::parse(&link).ok());
        Ok(links
            .filter(|link| is_attachment(self.endpoints().server(), link))
            .collect())
    }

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

/// The sanitiser has removed what is hidden, and spelt each URL as the model reads it.
fn sources(body: &Untrusted) -> Vec<String> {
    let mut sources = Vec::new();
    if body.contains("![") || body.contains("<") {
        for (event, _) in parse(&body.sanitise()) {
            match event {
                Event::Start(Tag::Image { dest_url, .. }) => sources.push(dest_url.into_string()),
                Event::Html(html) | Event::InlineHtml(html) => sources.extend(in_html(&html)),
                _ => {}
            }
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
