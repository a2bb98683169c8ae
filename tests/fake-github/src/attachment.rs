//! Uploaded images. Those of a private repository are served only through the rendered text's signed links.

use axum::{
    extract::{Path, RawQuery, State},
    http::HeaderMap,
    response::Response,
};

use crate::{
    Repo,
    auth::random,
    server::{NOT_FOUND, Refusal, found_at, refuse_tokens},
    state::{self, Shared},
};

pub struct Attachment {
    repo: usize,
    bytes: Vec<u8>,
    signature: String,
}

impl Repo {
    /// Uploads a file, and returns the URL that GitHub would paste into the text.
    pub fn attach(&self, bytes: impl Into<Vec<u8>>) -> String {
        let hex = random();
        let uuid = [0..8, 8..12, 12..16, 16..20, 20..32]
            .map(|part| &hex[part])
            .join("-");
        let mut state = self.state.lock();
        state.attachments.insert(
            uuid.clone(),
            Attachment {
                repo: self.id,
                bytes: bytes.into(),
                signature: random(),
            },
        );
        format!("{}/user-attachments/assets/{uuid}", state.url)
    }
}

fn signed(state: &state::State, uuid: &str) -> String {
    format!(
        "{}/storage/user/1/files/{uuid}?v=4&jwt={}",
        state.url, state.attachments[uuid].signature
    )
}

/// As much of a post's HTML as concerns its repository's attachments.
pub fn render(state: &state::State, post: usize) -> String {
    let post = &state.posts[post];
    let body = post.body.as_deref().unwrap_or_default();
    let shown = state
        .attachments
        .iter()
        .filter(|(uuid, it)| it.repo == post.repo && body.contains(*uuid));
    let links = shown.map(|(uuid, _)| signed(state, uuid).replace('&', "&amp;"));
    links
        .map(|link| format!(r#"<p><a href="{link}"><img alt="Image" src="{link}"></a></p>"#))
        .collect()
}

pub async fn redirect(
    State(state): State<Shared>,
    Path(uuid): Path<String>,
) -> Result<Response, Refusal> {
    let state = state.lock();
    state
        .attachments
        .get(&uuid)
        .filter(|it| !state.repos[it.repo].private)
        .ok_or(NOT_FOUND)?;
    Ok(found_at(signed(&state, &uuid)))
}

pub async fn serve(
    State(state): State<Shared>,
    Path(uuid): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Vec<u8>, Refusal> {
    refuse_tokens(&headers)?;
    let state = state.lock();
    let attachment = state
        .attachments
        .get(&uuid)
        .filter(|it| query == Some(format!("v=4&jwt={}", it.signature)));
    Ok(attachment.ok_or(NOT_FOUND)?.bytes.clone())
}

/// A black PNG, uncompressed: about a byte for each pixel.
pub fn png(width: u32, height: u32) -> Vec<u8> {
    let rows = vec![0; (width as usize + 1) * height as usize];
    let mut zlib = vec![0x78, 1];
    for block in rows.chunks(0xffff) {
        let size = block.len() as u16;
        zlib.extend([&[0][..], &size.to_le_bytes(), &(!size).to_le_bytes(), block].concat());
    }
    // An empty last block, and the Adler sum of so many zeros.
    zlib.extend([1, 0, 0, 0xff, 0xff]);
    zlib.extend((((rows.len() % 65_521) as u32) << 16 | 1).to_be_bytes());
    let chunk = |kind: &[u8], data: &[u8]| {
        let chunk = [kind, data].concat();
        [
            &(data.len() as u32).to_be_bytes()[..],
            &chunk,
            &crc32fast::hash(&chunk).to_be_bytes(),
        ]
        .concat()
    };
    let header = [
        &width.to_be_bytes()[..],
        &height.to_be_bytes(),
        &[8, 0, 0, 0, 0],
    ]
    .concat();
    [
        b"\x89PNG\r\n\x1a\n".to_vec(),
        chunk(b"IHDR", &header),
        chunk(b"IDAT", &zlib),
        chunk(b"IEND", b""),
    ]
    .concat()
}
