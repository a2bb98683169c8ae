//! Whether bytes are a picture that a model takes. One that it refuses would fail the whole request.

use anyhow::{Context, bail, ensure};
use imagesize::ImageType;

const MOST_PIXELS: usize = 8_000;

pub fn media_type(bytes: &[u8]) -> anyhow::Result<&'static str> {
    const BROKEN: &str = "it is broken or cut off";
    let last = |marker: [u8; 2]| bytes.windows(2).rposition(|pair| pair == marker);
    let (media_type, is_whole) = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => ("image/png", png_end(bytes).is_some()),
        // The end marker follows the last scan. An embedded thumbnail has both too.
        Ok(ImageType::Jpeg) => ("image/jpeg", last([0xff, 0xd9]) > last([0xff, 0xda])),
        Ok(ImageType::Gif) => ("image/gif", bytes.ends_with(b"\0;")),
        Ok(ImageType::Webp) => {
            let size = bytes
                .get(4..)
                .and_then(<[u8]>::first_chunk)
                .map(|size| u32::from_le_bytes(*size));
            (
                "image/webp",
                size.is_some_and(|size| size as usize <= bytes.len() - 8),
            )
        }
        _ => bail!("it is not a PNG, JPEG, GIF or WebP"),
    };
    let size = imagesize::blob_size(bytes)
        .ok()
        .filter(|it| is_whole && it.width > 0 && it.height > 0);
    let size = size.context(BROKEN)?;
    ensure!(
        size.width.max(size.height) <= MOST_PIXELS,
        "it is over {MOST_PIXELS} pixels wide or high"
    );
    Ok(media_type)
}

/// Walks the chunks to the last one, and checks the sum of each.
fn png_end(bytes: &[u8]) -> Option<()> {
    let mut rest = bytes.get(8..)?;
    loop {
        let (length, after) = rest.split_first_chunk()?;
        let (chunk, after) =
            after.split_at_checked((u32::from_be_bytes(*length) as usize).checked_add(4)?)?;
        let (sum, after) = after.split_first_chunk()?;
        (crc32fast::hash(chunk) == u32::from_be_bytes(*sum)).then_some(())?;
        if chunk == b"IEND" {
            return Some(());
        }
        rest = after;
    }
}
